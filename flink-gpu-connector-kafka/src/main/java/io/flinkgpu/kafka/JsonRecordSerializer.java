package io.flinkgpu.kafka;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.json.FlinkJson;
import java.util.List;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.utils.ProjectedRowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Makes a row's message. Kafka stamps it: an old event time could get it deleted at once. */
final class JsonRecordSerializer implements KafkaRecordSerializationSchema<RowData> {
    private static final long serialVersionUID = 1L;

    private final String topic;
    private final int[] keyFields;
    private final SerializationSchema<RowData> keys;
    private final SerializationSchema<RowData> values;

    JsonRecordSerializer(
            String topic, RowType schema, List<String> keyColumns, ReadableConfig format) {
        List<Expr> columns = keyColumns.stream().map(name -> Exprs.column(schema, name)).toList();
        this.topic = topic;
        this.keyFields = keyColumns.stream().mapToInt(schema::getFieldIndex).toArray();
        this.keys = FlinkJson.serializer(Schemas.of(keyColumns, ExprTrees.types(columns)), format);
        this.values = FlinkJson.serializer(schema, format);
    }

    @Override
    public void open(
            SerializationSchema.InitializationContext context, KafkaSinkContext sinkContext)
            throws Exception {
        keys.open(context);
        values.open(context);
    }

    @Override
    public ProducerRecord<byte[], byte[]> serialize(
            RowData row, KafkaSinkContext context, Long eventTime) {
        byte[] key =
                keyFields.length == 0
                        ? null
                        : keys.serialize(ProjectedRowData.from(keyFields).replaceRow(row));
        return new ProducerRecord<>(topic, key, values.serialize(row));
    }
}
