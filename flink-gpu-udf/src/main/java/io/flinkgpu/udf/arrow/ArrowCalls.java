package io.flinkgpu.udf.arrow;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/**
 * Calls a user's Java function with a batch as Arrow vectors, and converts its result back. Each
 * call has its own Arrow allocator, which is closed before the call returns.
 */
@Internal
public final class ArrowCalls {
    private ArrowCalls() {}

    /** A user's code, which reads the input and fills the output. It closes neither. */
    public interface Body {
        void apply(VectorSchemaRoot input, VectorSchemaRoot output) throws Exception;
    }

    /**
     * Calls the body with a copy of the arguments, and returns its output as a table on the heap.
     * The arguments are borrowed, and have the columns of {@code inputs}.
     */
    public static HostTable call(GpuTable arguments, RowType inputs, RowType results, Body body)
            throws Exception {
        // Closing the allocator fails if the body has leaked memory from it.
        try (BufferAllocator allocator = new RootAllocator();
                VectorSchemaRoot input =
                        VectorSchemaRoot.create(ArrowTypes.schemaOf(inputs), allocator);
                VectorSchemaRoot output =
                        VectorSchemaRoot.create(ArrowTypes.schemaOf(results), allocator)) {
            try (Scope scope = new Scope();
                    ArrowRecordBatch batch =
                            TableToArrow.copy(arguments.viewOnHost(scope), inputs, allocator)) {
                new VectorLoader(input).load(batch);
            }
            body.apply(input, output);
            checkFilled(output, ArrowTypes.schemaOf(results).getFields());
            try (ArrowRecordBatch batch = new VectorUnloader(output).getRecordBatch()) {
                return ArrowToTable.table(batch, results);
            }
        }
    }

    private static void checkFilled(VectorSchemaRoot output, List<Field> declared) {
        int rows = output.getRowCount();
        for (int column = 0; column < declared.size(); column++) {
            FieldVector vector = output.getVector(column);
            checkState(
                    hasType(vector.getField(), declared.get(column)),
                    "It returned %s where it declares %s.",
                    vector.getField(),
                    declared.get(column));
            checkState(
                    vector.getValueCount() == rows,
                    "Its column `%s` has %s values, but its output has %s rows. Call setRowCount"
                            + " last.",
                    vector.getName(),
                    vector.getValueCount(),
                    rows);
            checkState(
                    rows > 0
                            || IntStream.range(0, vector.getValueCapacity())
                                    .allMatch(vector::isNull),
                    "It set values in column `%s`, but its output has no rows. Call setRowCount"
                            + " last.",
                    vector.getName());
        }
    }

    /**
     * Returns whether a vector still has its declared type. Arrow's writers change a vector's type
     * to fit the values that they are given.
     */
    private static boolean hasType(Field given, Field declared) {
        List<Field> parts = declared.getChildren();
        return given.getType().equals(declared.getType())
                && given.getChildren().size() == parts.size()
                && IntStream.range(0, parts.size())
                        .allMatch(part -> hasType(given.getChildren().get(part), parts.get(part)));
    }
}
