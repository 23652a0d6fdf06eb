package io.flinkgpu.kafka.sink;

import java.util.Optional;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.lineage.TypeDatasetFacet;
import org.apache.flink.connector.kafka.lineage.TypeDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.table.data.RowData;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/** Offers the serializers within a sink's record serializer what an {@link EncodedRow} carries. */
final class PreparedRecords
        implements KafkaRecordSerializationSchema<RowData>,
                KafkaDatasetFacetProvider,
                TypeDatasetFacetProvider {
    private static final long serialVersionUID = 1L;

    private final KafkaRecordSerializationSchema<RowData> records;
    private final @Nullable PreparedSerializer key;
    private final PreparedSerializer value;
    private transient Counter onGpu = new SimpleCounter();

    PreparedRecords(
            KafkaRecordSerializationSchema<RowData> records,
            @Nullable PreparedSerializer key,
            PreparedSerializer value) {
        this.records = records;
        this.key = key;
        this.value = value;
    }

    @Override
    public void open(
            SerializationSchema.InitializationContext context, KafkaSinkContext sinkContext)
            throws Exception {
        records.open(context, sinkContext);
        onGpu = context.getMetricGroup().counter("numRowsEncodedOnGpu");
    }

    @Override
    public @Nullable ProducerRecord<byte[], byte[]> serialize(
            RowData row, KafkaSinkContext context, Long timestamp) {
        EncodedRow encoded = row instanceof EncodedRow found ? found : null;
        if (key != null) {
            key.offer(encoded == null ? null : encoded.key());
        }
        value.offer(encoded == null ? null : encoded.value());
        ProducerRecord<byte[], byte[]> record = records.serialize(row, context, timestamp);
        if (value.usedOffer() || (key != null && key.usedOffer())) {
            onGpu.inc();
        }
        return record;
    }

    /** A sink that pools its transactions finds its topics here. */
    @Override
    public Optional<KafkaDatasetFacet> getKafkaDatasetFacet() {
        return records instanceof KafkaDatasetFacetProvider provider
                ? provider.getKafkaDatasetFacet()
                : Optional.empty();
    }

    @Override
    public Optional<TypeDatasetFacet> getTypeDatasetFacet() {
        return records instanceof TypeDatasetFacetProvider provider
                ? provider.getTypeDatasetFacet()
                : Optional.empty();
    }
}
