package io.flinkgpu.core.engine.fused;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The expression kernel, on the GPU or in its host build, against the cpu engine. */
class ExpressionKernelTest {
    private final KernelDevice device = HostKernels.underTest();
    private final FusedEvaluator kernel = new FusedEvaluator(device, TestEngine.get());

    private static List<String> outcome(Supplier<GpuTable> evaluation) {
        try (GpuTable result = evaluation.get()) {
            return RowText.of(result);
        } catch (ArithmeticException e) {
            return List.of("division failed");
        }
    }

    private void assertAgrees(HostTable table, List<Expr> expressions) {
        List<String> expected = outcome(() -> Engines.cpu().evaluate(table, expressions));
        List<String> actual = outcome(() -> kernel.evaluate(table, expressions));
        for (int row = 0; row < expected.size(); row++) {
            int index = row;
            assertThat(actual.get(row))
                    .as(
                            () ->
                                    expressions
                                            + " of "
                                            + RowText.of(table).get(index)
                                            + " in "
                                            + table.schema())
                    .isEqualTo(expected.get(row));
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void randomExpressionsAgree(long seed) {
        RandomData data = new RandomData(seed);
        HostTable table = data.table(RandomData.ALL_TYPES, 150);
        RandomExpressions expressions = new RandomExpressions(data, table.schema());
        for (int round = 0; round < 250; round++) {
            assertAgrees(table, List.of(expressions.next(3), expressions.next(1)));
        }
    }

    @Test
    void decimalsOfEveryPrecisionAgree() {
        RandomData data = new RandomData(5);
        for (int round = 0; round < 200; round++) {
            HostTable table = data.table(RowType.of(data.decimalType(), data.decimalType()), 100);
            Expr left = Exprs.column(table.schema(), 0);
            Expr right = Exprs.column(table.schema(), 1);
            Expr nonZero =
                    Exprs.ifElse(
                            Exprs.compare(Op.EQUAL, right, Exprs.literal(0)),
                            Exprs.nullOf(right.type()),
                            right);
            for (Op op : List.of(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO)) {
                assertAgrees(table, List.of(Exprs.arithmetic(op, left, nonZero)));
            }
            assertAgrees(
                    table,
                    List.of(
                            Exprs.compare(Op.LESS, left, right),
                            Exprs.cast(left, Exprs.DOUBLE),
                            Exprs.cast(left, right.type())));
        }
    }

    @Test
    void divisionByZeroFailsUnlessItIsGuarded() {
        HostTable table = HostTable.of(HostColumn.ofInts(new int[] {5, 0}));
        Expr x = Exprs.column(table.schema(), 0);
        Expr quotient = Exprs.arithmetic(Op.DIVIDE, Exprs.literal(10), x);
        Expr nonZero = Exprs.compare(Op.NOT_EQUAL, x, Exprs.literal(0));
        List<Expr> guarded =
                List.of(
                        Exprs.ifElse(nonZero, quotient, Exprs.literal(-1)),
                        Exprs.logic(
                                Op.AND,
                                nonZero,
                                Exprs.compare(Op.GREATER, quotient, Exprs.literal(1))));

        assertThat(outcome(() -> kernel.evaluate(table, guarded)))
                .containsExactly("(2, true)", "(-1, false)");
        assertThatThrownBy(() -> kernel.evaluate(table, List.of(quotient)))
                .isInstanceOf(ArithmeticException.class)
                .hasMessage("Division by zero in (10 / `f0`).");
    }

    /** Checkpoints depend on these key groups. A change needs a new {@link KeyHash#VERSION}. */
    @Test
    void keyGroupsArePinned() {
        HostTable table = HostTable.of(HostColumn.ofInts(new int[] {0}));
        List<Expr> keys =
                Stream.<Object>of(
                                true,
                                -1,
                                1L << 40,
                                "",
                                "more than eight bytes",
                                new BigDecimal("-12345678901234567890.5"),
                                Instant.ofEpochSecond(-1, 5))
                        .map(Exprs::literal)
                        .toList();
        List<Expr> groups =
                new ArrayList<>(
                        keys.stream().map(key -> KeyHash.keyGroup(List.of(key), 32_768)).toList());
        groups.add(KeyHash.keyGroup(List.of(Exprs.nullOf(Exprs.INT)), 32_768));
        groups.add(KeyHash.keyGroup(keys, 32_768));

        assertThat(outcome(() -> kernel.evaluate(table, groups)))
                .isEqualTo(outcome(() -> Engines.cpu().evaluate(table, groups)))
                .containsExactly("(24862, 31030, 15012, 19887, 10103, 1265, 26351, 11296, 28359)");
    }
}
