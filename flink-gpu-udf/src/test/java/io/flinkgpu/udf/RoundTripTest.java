package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.call;
import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuTableFunction;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.utils.JoinedRowData;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Passes every column type through an identity function of every kind. */
class RoundTripTest {
    /** A separate column, because 64-bit nanoseconds reach only from 1677 to 2262. */
    private static final String NANOS = "fine TIMESTAMP(9)";

    private static final RowType RANDOM =
            Schemas.parse(
                    RandomData.ALL_TYPES.getFields().stream()
                                    .map(
                                            field ->
                                                    field.asSerializableString()
                                                            .replace(
                                                                    "TIMESTAMP(9)", "TIMESTAMP(6)"))
                                    .collect(Collectors.joining(", "))
                            + ", times ROW<ok BOOLEAN, at TIMESTAMP(3), days ARRAY<DATE>>, seen"
                            + " MAP<INT, TIMESTAMP_LTZ(6)>");
    private static final HostTable ROWS = rows();
    private static final String COLUMNS = columns(ROWS.schema());

    private static String columns(RowType schema) {
        return schema.getFields().stream()
                .map(RowType.RowField::asSerializableString)
                .collect(Collectors.joining(", "));
    }

    private static HostTable rows() {
        RandomData data = new RandomData(7);
        List<RowData> rows = new ArrayList<>();
        for (int row = 0; row < 150; row++) {
            long millis = data.random().nextLong(-9_000_000_000_000L, 9_000_000_000_000L);
            rows.add(
                    new JoinedRowData(
                            data.row(RANDOM),
                            GenericRowData.of(
                                    data.oneIn(8)
                                            ? null
                                            : TimestampData.fromEpochMillis(
                                                    millis, data.random().nextInt(1_000_000)))));
        }
        return HostTable.of(Schemas.parse(columns(RANDOM) + ", " + NANOS), rows);
    }

    private static final class SameVector extends ArrowScalarFunction {
        SameVector(String type) {
            super("x " + type, type);
        }

        @Override
        public void evaluate(VectorSchemaRoot arguments, FieldVector result) {
            arguments.getVector(0).makeTransferPair(result).transfer();
        }
    }

    private static final class SameColumn extends CudfScalarFunction {
        SameColumn(String type) {
            super("x " + type, type);
        }

        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            return arguments[0].incRefCount();
        }
    }

    private static final class SameTable extends CudfTableFunction {
        SameTable() {
            super(COLUMNS, COLUMNS);
        }

        @Override
        public Table apply(Table input) {
            return input;
        }

        @Override
        public void apply(VectorSchemaRoot input, VectorSchemaRoot output) {
            try (ArrowRecordBatch batch = new VectorUnloader(input).getRecordBatch()) {
                new VectorLoader(output).load(batch);
            }
        }
    }

    /**
     * Asserts that the functions return their input unchanged. The last batch is one row of NULLs.
     */
    private static JobID check(
            Function<RowType.RowField, GpuScalarFunction> scalars, GpuTableFunction table)
            throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "75", "gpu.batch.linger", "1min");
        GpuStream input =
                jobs.table(HostTable.concatenate(List.of(ROWS, HostTable.nulls(ROWS.schema()))));
        Expression[] calls =
                ROWS.schema().getFields().stream()
                        .map(
                                field ->
                                        call(scalars.apply(field), col(field.getName()))
                                                .as(field.getName()))
                        .toArray(Expression[]::new);
        List<Collected> results =
                Stream.of(input, input.select(calls), input.map(table))
                        .map(
                                stream ->
                                        Collected.from(
                                                stream.toRowData()
                                                        .map(
                                                                row ->
                                                                        RowText.of(
                                                                                row, ROWS.schema()),
                                                                Types.STRING)))
                        .toList();
        JobID job = RunningJob.run(jobs.env);
        assertThat(results.get(0).rows()).hasSize(ROWS.rowCount() + 1);
        assertThat(results.get(1).rows())
                .as("by scalar functions")
                .isEqualTo(results.get(0).rows());
        assertThat(results.get(2).rows())
                .as("by a table function")
                .isEqualTo(results.get(0).rows());
        return job;
    }

    @ParameterizedTest
    @CsvSource({"arrow, False", "pandas, False", "pandas, True", "cupy, False", "cupy, True"})
    void python(String arrays, String skipsNulls, @TempDir Path folder) throws Exception {
        StringBuilder code = new StringBuilder("from flink_gpu import udf\n");
        String declaration =
                "%1$s_ = udf(name='%1$s', arrays='"
                        + arrays
                        + "', inputs='%2$s', returns='%2$s', %3$s)(lambda x: x)%n";
        for (RowType.RowField field : ROWS.schema().getFields()) {
            // The NaN of a plain float is NULL to pandas.
            boolean plain =
                    !arrays.equals("pandas")
                            || !field.getType().is(LogicalTypeFamily.APPROXIMATE_NUMERIC);
            code.append(
                    declaration.formatted(
                            field.getName(),
                            field.getType().asSerializableString(),
                            "skip_nulls=" + (plain ? skipsNulls : "False")));
        }
        code.append(declaration.formatted("all", COLUMNS, "kind='table'"));
        PythonFunctions python =
                UdfTestJob.load(Files.writeString(folder.resolve("same.py"), code).toString());

        JobID job = check(field -> python.scalar(field.getName()), python.table("all"));

        if (arrays.equals("cupy")) {
            TestPython.assertUsedEngineMemory(job);
        }
    }

    @Test
    void arrowVectors() throws Exception {
        check(field -> new SameVector(field.getType().asSerializableString()), new SameTable());
    }

    /** The cpu engine has no cuDF column. */
    @Test
    void cudfColumns() throws Exception {
        if (TestEngine.get().kernels().isPresent()) {
            check(field -> new SameColumn(field.getType().asSerializableString()), new SameTable());
        } else {
            UdfTestJob jobs = new UdfTestJob(1);
            assertThatThrownBy(
                            () ->
                                    jobs.run(
                                            jobs.numbers(1L)
                                                    .select(
                                                            call(
                                                                    new SameColumn("BIGINT"),
                                                                    col("n")))))
                    .hasStackTraceContaining(
                            "Function SameColumn has no row form (eval), so it runs only in a GPU"
                                    + " operator on the cudf engine");
        }
    }

    @Test
    void aTimestampIsCutToTheDeclaredDigits() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1);
        Expression late = lit(LocalDateTime.of(9999, 12, 31, 0, 0, 1, 123_456_789));

        assertThat(jobs.run(jobs.numbers(1L).select(call(new SameVector("TIMESTAMP(6)"), late))))
                .containsExactly("+I[9999-12-31T00:00:01.123456]");
    }

    @Test
    void aTimestampThatNanosecondsCannotCountIsRefused() {
        boolean onGpu = TestEngine.get().kernels().isPresent();
        for (GpuScalarFunction function :
                List.of(
                        new SameVector("TIMESTAMP(9)"),
                        onGpu ? new SameColumn("TIMESTAMP(9)") : new SameVector("TIMESTAMP(7)"))) {
            UdfTestJob jobs = new UdfTestJob(1);
            GpuStream stream =
                    jobs.numbers(1L)
                            .select(call(function, lit(LocalDateTime.of(9999, 12, 31, 0, 0))));
            assertThatThrownBy(() -> jobs.run(stream))
                    .hasStackTraceContaining(
                            "The timestamp 9999-12-31T00:00:00Z is outside the range of 64-bit"
                                    + " nanoseconds");
        }
    }
}
