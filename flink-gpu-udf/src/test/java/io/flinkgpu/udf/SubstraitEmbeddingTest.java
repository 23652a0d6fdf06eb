package io.flinkgpu.udf;

import static io.flinkgpu.udf.JsonPlans.I64;
import static io.flinkgpu.udf.JsonPlans.STRING;
import static io.flinkgpu.udf.JsonPlans.TABLE;
import static io.flinkgpu.udf.JsonPlans.aggregate;
import static io.flinkgpu.udf.JsonPlans.call;
import static io.flinkgpu.udf.JsonPlans.column;
import static io.flinkgpu.udf.JsonPlans.input;
import static io.flinkgpu.udf.JsonPlans.plan;
import static io.flinkgpu.udf.JsonPlans.project;
import static io.flinkgpu.udf.JsonPlans.select;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.util.function.FunctionUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests the Python functions that are embedded in a plan. */
class SubstraitEmbeddingTest {
    private static final String N = column(1);

    @TempDir Path folder;

    private final UdfTestJob jobs = new UdfTestJob(1);

    /**
     * Runs {@code embed.py} to embed these functions in each plan. The function {@code shift} adds
     * 1 in the first plan, 2 in the second, and so on.
     */
    private List<byte[]> embed(String functions, byte[]... plans) throws IOException {
        List<String> arguments = new ArrayList<>(List.of(TestPython.file("embed.py"), functions));
        for (byte[] plan : plans) {
            arguments.add(Files.write(folder.resolve("plan" + arguments.size()), plan).toString());
        }
        Toolchain.Result result = TestPython.run(arguments.toArray(String[]::new));
        assertThat(result.status()).as(result.output()).isZero();
        return arguments.stream()
                .skip(2)
                .map(Path::of)
                .map(FunctionUtils.uncheckedFunction(Files::readAllBytes))
                .toList();
    }

    @Test
    void twoPlansWithDifferentFunctionsOfOneNameRunInOneJob() throws Exception {
        List<byte[]> plans =
                embed(
                        "shift,spread,negate",
                        Isthmus.plan(
                                "CREATE TABLE t (n BIGINT)",
                                "SELECT shift(n) FROM t WHERE shift(n) > 2"),
                        plan(
                                        project(
                                                TABLE,
                                                2,
                                                call("own.shift", I64, column(1)),
                                                call("negate", I64, N),
                                                call("own.negate", I64, N)),
                                        "x",
                                        "y",
                                        "z")
                                .getBytes(UTF_8),
                        plan(
                                        aggregate(
                                                TABLE,
                                                column(0),
                                                call("own.spread", I64, call("own.shift", I64, N)),
                                                call("max", I64, N)),
                                        "k",
                                        "spread",
                                        "most")
                                .getBytes(UTF_8));
        GpuStream input = input(jobs, 1L, 2L, 5L);
        List<Collected> results =
                plans.stream()
                        .map(
                                plan ->
                                        SubstraitPlan.parse(plan)
                                                .allowEmbeddedCode()
                                                .withWindow(
                                                        keyed -> keyed.tumble(Duration.ofDays(1))))
                        .map(plan -> Collected.from(input.apply(plan).toDataStream()))
                        .toList();
        TestPython.assertUsedEngineMemory(RunningJob.run(jobs.env));

        assertThat(results.get(0).rows()).containsExactly("+I[3]", "+I[6]");
        assertThat(results.get(1).rows())
                .containsExactly("+I[3, -1, 0]", "+I[4, -2, 0]", "+I[7, -5, 0]");
        assertThat(results.get(2).rows())
                .containsExactlyInAnyOrder(
                        "+I[odd, 4, 5, 1970-01-01T00:00, 1970-01-02T00:00]",
                        "+I[even, 0, 2, 1970-01-01T00:00, 1970-01-02T00:00]");
        // Embedded functions are not visible to any other plan.
        assertThatThrownBy(
                        () ->
                                input.apply(
                                        SubstraitPlan.parse(select(call("own.shift", I64, N)))
                                                .allowEmbeddedCode()))
                .hasMessageContaining("`shift` of urn:example:own is not among");
    }

    @Test
    void embeddedCodeRunsOnlyIfTheCallerAllowsIt() throws Exception {
        Path trace = folder.resolve("trace");
        // A pickle that calls os.mkdir as it is loaded.
        byte[] pickle = ("cos\nmkdir\n(V" + trace + "\ntR.").getBytes(UTF_8);
        String functions =
                String.format(
                        "{'@type': 'type.googleapis.com/flinkgpu.v1.PythonFunctions', 'functions':"
                                + " [{'name': '../f', 'inputs': 'n BIGINT', 'returns': 'BIGINT',"
                                + " 'pickle': '%s', 'sha256': '%s'}]}",
                        Base64.getEncoder().encodeToString(pickle),
                        HexFormat.of()
                                .formatHex(MessageDigest.getInstance("SHA-256").digest(pickle)));
        SubstraitPlan plan =
                SubstraitPlan.parse(
                        select(N)
                                .replace(
                                        "\"relations\"",
                                        ("'advancedExtensions': {'enhancement': "
                                                        + functions
                                                        + "}, 'relations'")
                                                .replace('\'', '"')));

        assertThatThrownBy(() -> input(jobs, 1L).apply(plan))
                .hasMessageContainingAll("Python functions [../f]", "allowEmbeddedCode()");
        assertThat(trace).doesNotExist();
        TestPython.executable();
        assertThatThrownBy(() -> input(jobs, 1L).apply(plan.allowEmbeddedCode()))
                .hasMessageContaining(
                        "does not hold a scalar or an aggregate function ../f(n BIGINT)");
        assertThat(trace).exists();
    }

    @Test
    void aCallThatDoesNotFitItsFunctionOrDamagedCodeIsRefused() throws Exception {
        List<byte[]> plans =
                embed(
                        "shift,spread",
                        Stream.of(
                                        call("own.shift", STRING, N),
                                        call("own.shift", I64, column(0)),
                                        call("own.spread", I64, N),
                                        N)
                                .map(call -> select(call).getBytes(UTF_8))
                                .toArray(byte[][]::new));
        System.arraycopy(
                "AAAAAAAA".getBytes(UTF_8),
                0,
                plans.get(3),
                new String(plans.get(3), UTF_8).indexOf("\"pickle\"") + 200,
                8);
        List<String> messages =
                List.of(
                        "declares STRING for shift(`n`), but the embedded function returns BIGINT",
                        "needs BIGINT for `n`, but `k` is STRING",
                        "spread is of the kind aggregate",
                        "embedded function spread is damaged");
        for (int index = 0; index < plans.size(); index++) {
            byte[] plan = plans.get(index);
            assertThatThrownBy(
                            () ->
                                    input(jobs, 1L)
                                            .apply(SubstraitPlan.parse(plan).allowEmbeddedCode()))
                    .isInstanceOf(ValidationException.class)
                    .hasMessageContaining(messages.get(index));
        }
    }
}
