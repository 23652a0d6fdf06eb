package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.call;
import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static org.apache.flink.util.Preconditions.checkState;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.OrderByArg;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.process.Await;
import java.util.Collections;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.flink.table.functions.FunctionContext;
import org.junit.jupiter.api.Test;

/** Functions over cuDF's columns and Arrow's vectors, in a {@link GpuStream}. */
class JavaFunctionTest {
    private static final Expression N = col("n");
    private static final Queue<String> EVENTS = new ConcurrentLinkedQueue<>();
    private static final boolean ON_GPU = TestEngine.get().kernels().isPresent();

    private static class Doubling extends CudfScalarFunction {
        Doubling() {
            super("n BIGINT", "BIGINT");
        }

        @Override
        public void open(FunctionContext context) {
            EVENTS.add("open");
        }

        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            EVENTS.addAll(Collections.nCopies((int) arguments[0].getRowCount(), "on the device"));
            return arguments[0].add(arguments[0]);
        }

        @SuppressWarnings({"unused", "EffectivelyPrivate"}) // The row form.
        public Long eval(Long n) {
            EVENTS.add("by row");
            return n == null ? null : 2 * n;
        }

        @Override
        public void close() {
            EVENTS.add("close");
        }
    }

    private static final class Descending extends CudfTableFunction {
        Descending() {
            super("n BIGINT", "sorted BIGINT");
        }

        @Override
        public Table apply(Table input) {
            return input.orderBy(OrderByArg.desc(0));
        }
    }

    /** Returns {@code extraValues} more values than there are rows, or fails if that is zero. */
    private static final class Miscounting extends ArrowScalarFunction {
        private final int extraValues;

        Miscounting(int extraValues) {
            super("n BIGINT", "STRING");
            this.extraValues = extraValues;
        }

        @Override
        public void evaluate(VectorSchemaRoot arguments, FieldVector result) {
            checkState(extraValues != 0, "no thanks");
            result.setValueCount(arguments.getRowCount() + extraValues);
        }
    }

    @Test
    void aFunctionIsOpenedOnceAndCalledOnceForEachRowThatReachesIt() throws Exception {
        EVENTS.clear();
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "10");
        Expression doubled = call(new Doubling(), N);
        GpuStream results =
                jobs.sequence(100)
                        .filter(N.isGreater(50).and(doubled.isGreater(196)))
                        .select(doubled, doubled.plus(1));
        Random random = new Random(1);

        try (Resource failures =
                TestEngine.get().memory().guard().injectFailures(() -> random.nextInt(4) == 0)) {
            assertThat(jobs.run(results)).containsExactly("+I[198, 199]", "+I[200, 201]");
        }

        Await.until("it is closed", () -> EVENTS.contains("close"));
        assertThat(EVENTS)
                .hasSize(52)
                .containsOnly("open", ON_GPU ? "on the device" : "by row", "close");
    }

    private static final class Counting extends ArrowScalarFunction {
        private static final AtomicLong CALLS = new AtomicLong();

        Counting() {
            super("n BIGINT", "BIGINT");
        }

        @Override
        public void evaluate(VectorSchemaRoot arguments, FieldVector result) {
            for (int row = 0; row < arguments.getRowCount(); row++) {
                ((BigIntVector) result).set(row, CALLS.incrementAndGet());
            }
        }

        @Override
        public boolean isDeterministic() {
            return false;
        }
    }

    @Test
    void eachCallThatIsNotDeterministicIsMadeOnceForAllItsConsumers() throws Exception {
        Counting.CALLS.set(0);
        UdfTestJob jobs = new UdfTestJob(1);
        Expression next = call(new Counting(), N);
        GpuStream pairs =
                jobs.sequence(20).filter(next.isGreater(0)).select(next.as("a"), next.as("b"));
        Collected equal = Collected.from(pairs.filter(col("a").isEqual(col("b"))).toDataStream());

        assertThat(jobs.run(pairs.filter(col("a").isNotEqual(col("b"))))).hasSize(20);
        assertThat(equal.rows()).isEmpty();
        assertThat(Counting.CALLS).hasValue(60);
    }

    @Test
    void aJoinsConditionMayCallOne() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1);
        GpuStream left = jobs.numbers(1L, 2L).select(lit(0).as("k"), N);
        GpuStream right = jobs.numbers(4L, 5L).select(lit(0).as("j"), N.as("m"));

        assertThat(
                        jobs.run(
                                left.keyBy("k")
                                        .join(right.keyBy("j"))
                                        .where(call(new Doubling(), N).isEqual(col("m")))
                                        .inner()))
                .containsExactly("+I[0, 2, 0, 4]");
    }

    @Test
    void aMapHasTheCudfTableOrSaysThatItNeedsOne() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.linger", "1min");
        GpuStream sorted = jobs.numbers(2L, 3L, 1L).map(new Descending());

        if (ON_GPU) {
            assertThat(jobs.run(sorted)).containsExactly("+I[3]", "+I[2]", "+I[1]");
        } else {
            assertThatThrownBy(() -> jobs.run(sorted))
                    .hasStackTraceContaining("Function Descending has no apply over Arrow vectors");
        }
    }

    private static void fails(GpuScalarFunction function, String message) {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.linger", "1min");
        assertThatThrownBy(() -> jobs.run(jobs.sequence(3).select(call(function, N))))
                .hasStackTraceContaining(message);
    }

    private static final class Narrowing extends Doubling {
        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            return arguments[0].castTo(DType.INT32);
        }
    }

    private static final class Shortening extends Doubling {
        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            return arguments[0].subVector(1);
        }
    }

    private static final class Greedy extends Doubling {
        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            try (DeviceMemoryBuffer all = DeviceMemoryBuffer.allocate(1L << 40)) {
                return arguments[0].incRefCount();
            }
        }
    }

    private static final class Unboxed extends CudfScalarFunction {
        Unboxed() {
            super("n BIGINT", "BIGINT");
        }

        @Override
        public ColumnVector evaluate(ColumnVector... arguments) {
            return arguments[0].incRefCount();
        }

        @SuppressWarnings({"unused", "EffectivelyPrivate"}) // The row form.
        public Long eval(long n) {
            return n;
        }
    }

    private static final class Miswriting extends ArrowScalarFunction {
        Miswriting() {
            super("n BIGINT", "ROW<total BIGINT>");
        }

        @Override
        public void evaluate(VectorSchemaRoot arguments, FieldVector result) {
            ((StructVector) result).getWriter().bigInt("totl").writeBigInt(1);
        }
    }

    private static final class Uncounted extends ArrowTableFunction {
        Uncounted() {
            super("n BIGINT", "n BIGINT");
        }

        @Override
        public void apply(VectorSchemaRoot input, VectorSchemaRoot output) {
            ((BigIntVector) output.getVector(0)).setSafe(0, 1);
        }
    }

    @Test
    void rowsThatAreNeverCountedAreNotLostInSilence() {
        UdfTestJob jobs = new UdfTestJob(1);

        assertThatThrownBy(() -> jobs.run(jobs.sequence(1).map(new Uncounted())))
                .hasStackTraceContaining("It set values in column `n`, but its output has no rows");
    }

    @Test
    void aFailureNamesTheCall() {
        fails(new Miswriting(), "totl: Int(64, true)> where it declares ");
        fails(
                new Miscounting(0),
                "Cannot compute Miscounting(`n`): java.lang.IllegalStateException: no thanks");
        fails(
                new Miscounting(-1),
                "Cannot compute Miscounting(`n`): it returned 2 values for 3 rows");
        fails(new Miscounting(1), "it returned 4 values for 3 rows");
        if (ON_GPU) {
            fails(
                    new Narrowing(),
                    "It returned INT32 where it declares BIGINT, which is INT64 in cuDF");
            fails(
                    new Shortening(),
                    "Cannot compute Shortening(`n`): it returned 2 values for 3 rows");
            fails(new Greedy(), "The device is full, and a function is never called again");
        }
        assertThatThrownBy(() -> call(new Unboxed(), N))
                .hasMessage(
                        "The eval method of function Unboxed(n BIGINT) uses long for the"
                                + " nullable type BIGINT. Use java.lang.Long.");
    }
}
