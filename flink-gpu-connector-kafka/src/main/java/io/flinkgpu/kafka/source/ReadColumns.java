package io.flinkgpu.kafka.source;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.kafka.format.Decoded;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The columns that a job reads, parted into those of the payload and those of the metadata. */
final class ReadColumns {
    private final RowType payloadSchema;
    private final List<List<Integer>> payloadPaths = new ArrayList<>();
    private final List<Metadata> metadata = new ArrayList<>();
    private final List<LogicalType> metadataTypes = new ArrayList<>();

    /** Each column's place among those of the payload and then of the metadata. */
    private final List<List<Integer>> order = new ArrayList<>();

    /** The last columns of the schema are the declared metadata. */
    ReadColumns(RowType schema, List<Metadata> declared, List<List<Integer>> paths) {
        int fields = schema.getFieldCount() - declared.size();
        payloadSchema = new RowType(schema.getFields().subList(0, fields));
        int ofPayload = (int) paths.stream().filter(path -> path.get(0) < fields).count();
        for (List<Integer> path : paths) {
            if (path.get(0) < fields) {
                order.add(List.of(payloadPaths.size()));
                payloadPaths.add(path);
            } else {
                order.add(List.of(ofPayload + metadata.size()));
                metadata.add(declared.get(path.get(0) - fields));
                metadataTypes.add(schema.getTypeAt(path.get(0)));
            }
        }
    }

    RowType payloadSchema() {
        return payloadSchema;
    }

    List<List<Integer>> payloadPaths() {
        return payloadPaths;
    }

    /** The metadata of one batch's messages. */
    final class Values {
        private final List<ColumnBuilder> columns =
                metadataTypes.stream().map(ColumnBuilder::new).toList();

        void add(ConsumerRecord<?, ?> record) {
            for (int index = 0; index < columns.size(); index++) {
                columns.get(index).append(metadata.get(index).read(record));
            }
        }

        long sizeInBytes() {
            long size = 0;
            for (int index = 0; index < columns.size(); index++) {
                size += columns.get(index).sizeInBytes();
            }
            return size;
        }

        /** All columns in the job's order. Each row has the metadata of its message. */
        GpuTable join(Engine engine, Decoded decoded) {
            if (columns.isEmpty()) {
                return decoded.table().retain();
            }
            int[] messages =
                    IntStream.range(0, decoded.table().rowCount())
                            .map(decoded.messageOfRow())
                            .toArray();
            HostTable values =
                    HostTable.of(
                            columns.get(0).rows(),
                            columns.stream().map(ColumnBuilder::build).toList());
            try (GpuTable both = engine.zip(List.of(decoded.table(), values.gather(messages)))) {
                return engine.select(both, order);
            }
        }
    }
}
