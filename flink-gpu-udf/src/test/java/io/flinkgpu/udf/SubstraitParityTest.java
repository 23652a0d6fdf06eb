package io.flinkgpu.udf;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.util.JsonFormat;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import io.flinkgpu.testing.process.Toolchain;
import io.flinkgpu.udf.arrow.ArrowToTable;
import io.flinkgpu.udf.arrow.ArrowTypes;
import io.substrait.proto.Plan;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs plans from pyarrow and Isthmus, and compares their rows with those of pyarrow's engine. The
 * cases are in {@code substrait_cases.py}.
 */
class SubstraitParityTest {
    private static final RowType INPUT =
            Schemas.parse(
                    "k STRING, s STRING, i INT, l BIGINT, d DOUBLE, b BOOLEAN, n DECIMAL(10, 2), dt"
                        + " DATE, ts TIMESTAMP(6), z TIMESTAMP_LTZ(3), f FLOAT, r ROW<x BIGINT, y"
                        + " STRING>, a ARRAY<INT>");

    @TempDir static Path folder;

    private static String python(String... arguments) {
        Toolchain.Result result =
                TestPython.run(
                        Stream.concat(
                                        Stream.of(TestPython.file("substrait_cases.py")),
                                        Stream.of(arguments))
                                .toArray(String[]::new));
        assertThat(result.status()).as(result.output()).isZero();
        return result.output();
    }

    @TestFactory
    List<DynamicTest> aPlanGivesTheRowsOfPyarrowsEngine() throws Exception {
        List<String> queries = python("queries").lines().toList();
        for (String line : queries.subList(1, queries.size())) {
            String[] query = line.split(" ", 2);
            Files.write(
                    folder.resolve("isthmus_" + query[0] + ".plan"),
                    Isthmus.plan(queries.get(0), query[1]));
        }
        python("answers", folder.toString());

        UdfTestJob jobs = new UdfTestJob(2);
        GpuStream input = jobs.tableAtOneTime(read("input", INPUT));
        List<DynamicTest> tests = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file :
                    files.filter(each -> each.toString().endsWith(".plan")).sorted().toList()) {
                String name = file.getFileName().toString().replace(".plan", "");
                tests.add(check(name, name, SubstraitPlan.read(file), input));
                if (name.matches("isthmus_(having|calendar)")) {
                    String json =
                            JsonFormat.printer().print(Plan.parseFrom(Files.readAllBytes(file)));
                    tests.add(check(name + " as JSON", name, SubstraitPlan.parse(json), input));
                }
            }
        }
        RunningJob.run(jobs.env);
        assertThat(tests).hasSizeGreaterThan(25);
        return tests;
    }

    private static DynamicTest check(
            String title, String name, SubstraitPlan plan, GpuStream input) {
        GpuStream all =
                input.apply(
                        name.startsWith("filter_")
                                ? plan.asFilter()
                                : plan.withWindow(keyed -> keyed.tumble(Duration.ofDays(1))));
        GpuStream result =
                all.select(
                        all.schema().getFieldNames().stream()
                                .filter(column -> !column.startsWith("window_"))
                                .map(Expressions::col)
                                .toArray(io.flinkgpu.core.api.Expression[]::new));
        Collected rows = Collected.from(result.toDataStream());
        return DynamicTest.dynamicTest(
                title,
                () -> {
                    HostTable expected = read(name, result.schema());
                    var converter =
                            DataStructureConverters.getConverter(DataTypes.of(result.schema()));
                    assertThat(rounded(rows.rows().stream()))
                            .isNotEmpty()
                            .containsExactlyElementsOf(
                                    rounded(
                                            IntStream.range(0, expected.rowCount())
                                                    .mapToObj(
                                                            row ->
                                                                    converter
                                                                            .toExternal(
                                                                                    expected.row(
                                                                                            row))
                                                                            .toString())));
                });
    }

    /** Rounds and sorts the rows, since libraries differ in the last digits of a DOUBLE. */
    private static List<String> rounded(Stream<String> rows) {
        Pattern number = Pattern.compile("\\d+\\.\\d{10,}(E-?\\d+)?");
        return rows.map(
                        row ->
                                number.matcher(row)
                                        .replaceAll(
                                                found ->
                                                        String.format(
                                                                "%.10e",
                                                                Double.parseDouble(found.group()))))
                .sorted()
                .toList();
    }

    /**
     * Reads a table that pyarrow has written, and asserts that it has these types, except for a
     * decimal's precision.
     */
    private static HostTable read(String name, RowType schema) throws IOException {
        try (BufferAllocator allocator = new RootAllocator();
                ArrowStreamReader reader =
                        new ArrowStreamReader(
                                Files.newInputStream(folder.resolve(name + ".arrows")),
                                allocator)) {
            assertThat(typesOf(ArrowTypes.schemaOf(schema)))
                    .isEqualTo(typesOf(reader.getVectorSchemaRoot().getSchema()));
            assertThat(reader.loadNextBatch()).isTrue();
            try (ArrowRecordBatch batch =
                    new VectorUnloader(reader.getVectorSchemaRoot()).getRecordBatch()) {
                return ArrowToTable.table(batch, schema);
            }
        }
    }

    private static List<String> typesOf(org.apache.arrow.vector.types.pojo.Schema schema) {
        return schema.getFields().stream()
                .map(
                        field ->
                                field.getType()
                                        .toString()
                                        .replaceFirst("^Decimal\\(\\d+", "Decimal("))
                .toList();
    }
}
