package io.flinkgpu.kafka.writer;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.kafka.link.LinkedForm;
import io.flinkgpu.kafka.sink.EncodedRow;
import io.flinkgpu.kafka.sink.PreparedSerializer;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.lineage.TypeDatasetFacet;
import org.apache.flink.connector.kafka.lineage.TypeDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.metrics.Counter;
import org.apache.flink.table.data.RowData;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/** Offers the serializers within a sink's record serializer what an {@link EncodedRow} carries. */
@Internal
public final class PreparedRecords
        implements KafkaRecordSerializationSchema<RowData>,
                KafkaDatasetFacetProvider,
                TypeDatasetFacetProvider {
    private static final long serialVersionUID = 1L;

    private final KafkaRecordSerializationSchema<RowData> records;
    private final @Nullable PreparedSerializer key;
    private final PreparedSerializer value;
    private transient @Nullable Counter onGpu;

    public PreparedRecords(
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
        // An exactly-once writer opens this twice, and a group keeps only the first of a name.
        if (onGpu == null) {
            onGpu = context.getMetricGroup().counter("numRowsEncodedOnGpu");
        }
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
            requireNonNull(onGpu).inc();
        }
        return record;
    }

    private Object writeReplace() {
        return new LinkedForm(KafkaSink.class, getClass(), records, key, value);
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
