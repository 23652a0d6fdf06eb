package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.call;
import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.core.api.Expressions.nullOf;
import static io.flinkgpu.core.api.Expressions.when;
import static io.flinkgpu.udf.UdfTestJob.py;
import static io.flinkgpu.udf.UdfTestJob.python;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.types.Row;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Scalar and table functions in Python, in a {@link GpuStream}. */
class PythonFunctionTest {
    private static final Expression N = col("n");

    @Test
    void thePackagePassesItsOwnTests() {
        Toolchain.Result result = TestPython.run(TestPython.file("test_package.py"));

        assertThat(result.status()).as(result.output()).isZero();
        assertThat(result.output()).containsPattern("Ran [1-9]\\d* tests");
    }

    @Test
    void callsNestAndMixWithExpressions() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1);
        GpuStream results =
                jobs.numbers(1L, null, 3L, 9007199254740993L)
                        .filter(py("or_minus_one", N).isNotEqual(3))
                        .select(
                                py("plus_two", N),
                                py("twice", py("plus_two", N.minus(1))).plus(1),
                                py("scale", 1.5f, N.mod(5)),
                                py("or_minus_one", N),
                                py(
                                        "parts",
                                        when(N.isEqual(1), "été")
                                                .otherwise(nullOf(DataTypes.STRING()))),
                                py("library", N));

        String library = TestEngine.get().kernels().isPresent() ? "cupy" : "numpy";
        assertThat(jobs.run(results))
                .containsExactly(
                        "+I[3, 5, 1.5, 1, +I[é, 3], " + library + "]",
                        "+I[null, null, null, -1, +I[null, null], null]",
                        "+I[9007199254740995, 18014398509481989, 4.5, 9007199254740993, +I[null,"
                                + " null], "
                                + library
                                + "]");
    }

    @Test
    void aClassIsMadeOnceAndSeesEachRowThatReachesItOnceAndInOrder() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "7");
        GpuStream results =
                jobs.sequence(300)
                        .filter(N.isLess(100).or(py("twice", N).isGreater(400)))
                        .select(N, when(N.mod(2).isEqual(0), py("Numbered", N)).otherwise(0L));
        Random random = new Random(1);
        MemoryGuard guard = TestEngine.get().memory().guard();
        long before = guard.outOfMemoryCount();

        try (Resource failures = guard.injectFailures(() -> random.nextInt(4) == 0)) {
            assertThat(jobs.run(results))
                    .isEqualTo(
                            LongStream.rangeClosed(1, 300)
                                    .filter(n -> n < 100 || n > 200)
                                    .mapToObj(
                                            n ->
                                                    Row.of(
                                                                    n,
                                                                    n % 2 == 1
                                                                            ? 0
                                                                            : n < 100
                                                                                    ? n / 2
                                                                                    : n / 2 - 51)
                                                            .toString())
                                    .toList());
        }
        assertThat(guard.outOfMemoryCount()).isGreaterThan(before);
    }

    @Test
    void aFunctionMayKeepItsArgumentsAndPrintAnything() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "1");

        assertThat(jobs.run(jobs.sequence(6).select(py("noisy", N), py("Previous", N))))
                .containsExactly(
                        "+I[1, null]", "+I[2, 1]", "+I[3, 2]", "+I[4, 3]", "+I[5, 4]", "+I[6, 5]");
    }

    @Test
    void aTableFunctionGivesAnyNumberOfRows() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "2");
        GpuStream numbers = jobs.numbers(2L, 1L, null, 0L, 4L);
        Collected timed =
                Collected.from(
                        numbers.map(python().table("copies"), col("copy").times(10L))
                                .toDataStream());

        assertThat(
                        jobs.run(
                                numbers.select(lit(0), N, lit("x").as("s"))
                                        .map(python().table("even"))))
                .containsExactly("+I[2, x]", "+I[0, x]", "+I[4, x]");
        assertThat(timed.events())
                .startsWith(
                        "+I[2, 1]@10",
                        "+I[2, 2]@20",
                        "+I[1, 1]@10",
                        "+I[4, 1]@10",
                        "+I[4, 2]@20",
                        "+I[4, 3]@30",
                        "+I[4, 4]@40");
    }

    @Test
    void batchesAndResultsMayBeLargerThanAPipeOrASlot() throws Exception {
        UdfTestJob jobs =
                new UdfTestJob(1, "gpu.batch.max-rows", "300000", "gpu.batch.linger", "1min");
        GpuStream results =
                jobs.numbers(1L, 2L, 3L, 4L)
                        .map(python().table("spread"))
                        .select(py("twice", N).as("n"))
                        .keyBy(new Expression[0])
                        .aggregate(Aggregates.count(), Aggregates.sum(N));
        Collected totals = Collected.from(results.toChangelogStream());

        TestPython.assertUsedEngineMemory(RunningJob.run(jobs.env));

        assertThat(totals.rows()).last().asString().endsWith("[400000, 2000000]");
    }

    @Test
    void aFunctionMayReuseTheMemoryOfItsResult() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "1");

        assertThat(jobs.run(jobs.sequence(4).select(py("last_element", py("Reusing", N)))))
                .containsExactly("+I[1]", "+I[2]", "+I[3]", "+I[4]");
    }

    @Test
    void picklesCarryTheirClosuresAndOneNameMayStandForTwoOfThem(@TempDir Path folder)
            throws Exception {
        assertThat(TestPython.run(TestPython.file("make_pickles.py"), folder.toString()))
                .isEqualTo(new Toolchain.Result(0, ""));
        PythonFunctions seven = UdfTestJob.load(folder + "/seven.pkl");
        PythonFunctions nine = UdfTestJob.load(folder + "/nine.pkl");
        GpuScalarFunction old = UdfTestJob.load(folder + "/old.pkl").scalar("add");
        FileUtils.cleanDirectory(folder.toFile());
        UdfTestJob jobs = new UdfTestJob(1, "gpu.python.executable", withOnlyPyarrow(folder));

        assertThat(
                        jobs.run(
                                jobs.numbers(1L)
                                        .select(
                                                call(seven.scalar("add"), N),
                                                call(seven.scalar("add_seven_twice"), N),
                                                call(nine.scalar("add"), N))))
                .containsExactly("+I[8, 15, 10]");
        assertThatThrownBy(() -> jobs.run(jobs.numbers(1L).select(call(old, N))))
                .hasStackTraceContaining(
                        "Python function add cannot be unpickled: it was pickled by Python 3.7, but"
                                + " ")
                .hasStackTraceContaining("Traceback");
    }

    /**
     * Returns a script that runs Python with NumPy, pandas and cloudpickle hidden. It also prints
     * at start-up, as a virtual environment's wrapper may.
     */
    private static String withOnlyPyarrow(Path folder) throws IOException {
        Files.writeString(
                folder.resolve("sitecustomize.py"),
                """
                import sys
                from importlib.machinery import PathFinder
                class Hiding(PathFinder):
                    @classmethod
                    def find_spec(cls, name, path=None, target=None):
                        spec = PathFinder.find_spec(name, path, target)
                        hidden = name in ("numpy", "pandas", "cloudpickle")
                        return None if spec and hidden and ".zip" not in spec.origin else spec
                sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
                """);
        Path wrapper =
                Files.writeString(
                        folder.resolve("python"),
                        "#!/bin/sh\nprintf activated\nPYTHONPATH='%s' '%s' \"$@\"\n"
                                .formatted(folder, TestPython.executable()));
        assertThat(wrapper.toFile().setExecutable(true)).isTrue();
        return wrapper.toString();
    }

    @Test
    void filesAsPeopleWriteThemTravelWithTheirModulesAndData(@TempDir Path parent)
            throws Exception {
        List<Expression> calls = new ArrayList<>();
        for (int amount : List.of(10, 20)) {
            Path folder =
                    Files.createDirectories(parent.resolve("my functions " + amount + "/lib"))
                            .getParent();
            Files.writeString(folder.resolve("lib/rates.py"), "RATE = " + amount);
            Files.writeString(folder.resolve("model.pkl"), "1" + amount);
            Files.writeString(
                    folder.resolve("json.py"),
                    """
                    \uFEFFimport json, pathlib
                    from flink_gpu import udf
                    @udf(inputs=[" bigint not null "], returns="varchar(9) -- größe")
                    def Größe(n):
                    \tfrom lib import rates
                    \tmodel = pathlib.Path(__file__).with_name("model.pkl").read_text()
                    \treturn [json.dumps(rates.RATE + each) + model for each in n.to_pylist()]
                    if __name__ == "__main__":
                    \traise SystemExit("run as a script")
                    """
                            .replace("\n", "\r\n"));
            calls.add(
                    call(
                            UdfTestJob.load(
                                            folder + "/json.py",
                                            folder + "/lib/",
                                            "file:" + folder + "/model.pkl")
                                    .scalar("größe"),
                            N));
        }
        FileUtils.cleanDirectory(parent.toFile());
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "1");

        assertThat(jobs.run(jobs.sequence(2).select(calls.toArray(Expression[]::new))))
                .containsExactly("+I[11110, 21120]", "+I[12110, 22120]");
    }
}
