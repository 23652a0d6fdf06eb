package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.kafka.link.ConnectorLoader;
import io.flinkgpu.operators.runtime.UnbatchingOperator;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.serialization.SerializerConfigImpl;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.SinkTransformation;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Moves the encoding of a {@code KafkaSink} that has been added to a job onto the GPU. */
@Internal
public final class GpuEncoding {
    /** What SQL puts before a sink. None of them keeps a row, or changes a field in place. */
    private static final Set<String> HARMLESS =
            Set.of("ConstraintEnforcer", "StreamRecordTimestampInserter", "RowKindSetter");

    private GpuEncoding() {}

    /**
     * The sink's record serializer holds Flink's serializers as {@code keySerialization} and {@code
     * valueSerialization}.
     *
     * @param keyColumns which column of the sink's input each field of the key is
     * @param isShared whether an operator has more than one consumer
     * @return why the sink still encodes row by row, if it does
     */
    public static Optional<String> attach(
            SinkTransformation<?, ?> sink,
            List<Integer> keyColumns,
            List<Integer> valueColumns,
            Predicate<Transformation<?>> isShared,
            JobOptions options) {
        Class<?> connector = sink.getSink().getClass();
        if (!connector.getSimpleName().equals("KafkaSink")) {
            return Optional.of("it buffers its rows");
        }
        List<OneInputTransformation<?, ?>> chain = chainBefore(sink, isShared);
        if (chain.isEmpty()
                || !(operatorOf(chain.get(0)) instanceof UnbatchingOperator<?> toRows)) {
            return Optional.of("its rows do not come straight from the GPU, and to it alone");
        }
        Object records = PrivateFields.read(sink.getSink(), "recordSerializer", Object.class);
        MessagePart key = part(records, "keySerialization", keyColumns).orElse(null);
        MessagePart value = part(records, "valueSerialization", valueColumns).orElseThrow();
        RowType schema = toRows.schema();
        if (value.writerFor(schema).isEmpty() && (key == null || key.writerFor(schema).isEmpty())) {
            return Optional.of(
                    "the GPU encodes only json, csv, and binary avro and avro-confluent, without an"
                            + " INTERVAL or a MULTISET");
        }
        toRows.makeRowsWith(new TableEncoder(options, schema, key, value));
        chain.forEach(GpuEncoding::passRowsOn);
        PrivateFields.write(
                sink.getSink(),
                "recordSerializer",
                ConnectorLoader.create(
                        connector,
                        "io.flinkgpu.kafka.writer.PreparedRecords",
                        records,
                        key == null ? null : prepare(records, "keySerialization", key, schema),
                        prepare(records, "valueSerialization", value, schema)));
        return Optional.empty();
    }

    /** The harmless operators that are chained before the sink, behind the first that is not. */
    private static List<OneInputTransformation<?, ?>> chainBefore(
            Transformation<?> sink, Predicate<Transformation<?>> isShared) {
        List<OneInputTransformation<?, ?>> chain = new ArrayList<>();
        Transformation<?> next = sink.getInputs().get(0);
        while (next instanceof OneInputTransformation<?, ?> step
                && step.getParallelism() == sink.getParallelism()
                && !isShared.test(step)) {
            chain.add(0, step);
            if (!HARMLESS.contains(operatorOf(step).getClass().getSimpleName())) {
                break;
            }
            next = step.getInputs().get(0);
        }
        return chain;
    }

    /** Or else its factory. */
    private static Object operatorOf(OneInputTransformation<?, ?> step) {
        return step.getOperatorFactory() instanceof SimpleOperatorFactory<?> simple
                ? simple.getOperator()
                : step.getOperatorFactory();
    }

    /** Flink would copy each row between two operators, and leave its messages behind. */
    @SuppressWarnings("unchecked") // The operator gives rows.
    private static void passRowsOn(Transformation<?> step) {
        TypeSerializer<RowData> plain =
                (TypeSerializer<RowData>)
                        step.getOutputType().createSerializer(new SerializerConfigImpl());
        PrivateFields.write(
                step,
                "outputType",
                new BorrowedTypeInfo<>(RowData.class, new EncodedRowSerializer(plain)));
    }

    @SuppressWarnings("unchecked") // The connector declares it so.
    private static Optional<MessagePart> part(Object records, String field, List<Integer> columns) {
        return PrivateFields.find(records, field, SerializationSchema.class)
                .map(format -> new MessagePart((SerializationSchema<RowData>) format, columns));
    }

    private static PreparedSerializer prepare(
            Object records, String field, MessagePart part, RowType schema) {
        PreparedSerializer prepared = new PreparedSerializer(part, schema);
        PrivateFields.write(records, field, prepared);
        return prepared;
    }
}
