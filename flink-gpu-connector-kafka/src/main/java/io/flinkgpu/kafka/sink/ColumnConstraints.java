package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TextExprs;
import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.data.utils.JoinedRowData;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.RowType;

/**
 * Checks the constraints of Flink's {@code ConstraintEnforcer} on whole columns, not row by row.
 */
final class ColumnConstraints {
    private final List<Integer> notNull = new ArrayList<>();

    /** Each is TRUE for a row with a text of the wrong length. */
    private final List<Expr> wrongLengths = new ArrayList<>();

    private record ByteLength(int column, int length, boolean isFixed) {}

    private final List<ByteLength> byteLengths = new ArrayList<>();

    /** For each column with a length constraint, a length that satisfies it. */
    private final Map<Integer, Integer> fittingLengths = new HashMap<>();

    /** Whether there are constraints on nested fields, which only Flink checks. */
    private boolean hasNestedConstraints;

    /**
     * Reads the enforcer's constraints. Their classes are not public, so they are matched by name.
     */
    ColumnConstraints(RowType schema, List<Object> constraints) {
        for (Object constraint : constraints) {
            switch (constraint.getClass().getSimpleName()) {
                case "NotNullConstraint" ->
                        Arrays.stream(RuntimeMembers.NOT_NULL_COLUMNS.read(constraint))
                                .forEach(notNull::add);
                case "CharLengthConstraint", "BinaryLengthConstraint" ->
                        addLengths(schema, constraint);
                default -> hasNestedConstraints = true;
            }
        }
    }

    private void addLengths(RowType schema, Object constraint) {
        int[] columns = RuntimeMembers.LIMITED_COLUMNS.read(constraint);
        int[] lengths = RuntimeMembers.COLUMN_LENGTHS.read(constraint);
        BitSet fixed = RuntimeMembers.PADDED_COLUMNS.read(constraint);
        for (int index = 0; index < columns.length; index++) {
            fittingLengths.put(columns[index], fixed.get(index) ? lengths[index] : 0);
            if (schema.getTypeAt(columns[index]).is(LogicalTypeFamily.BINARY_STRING)) {
                byteLengths.add(new ByteLength(columns[index], lengths[index], fixed.get(index)));
            } else {
                wrongLengths.add(
                        Exprs.compare(
                                fixed.get(index) ? Op.NOT_EQUAL : Op.GREATER,
                                TextExprs.length(Exprs.column(schema, columns[index])),
                                Exprs.literal(lengths[index])));
            }
        }
    }

    private static boolean holds(ByteLength rule, HostColumn values) {
        for (int row = 0; row < values.rows(); row++) {
            int length = values.offset(row + 1) - values.offset(row);
            if (!values.isNull(row)
                    && (rule.isFixed() ? length != rule.length() : length > rule.length())) {
                return false;
            }
        }
        return true;
    }

    /**
     * Returns the row as Flink's enforcer should see it. The enforcer reads a field's length
     * without testing for NULL, and would fail on a NULL that {@link #holdFor} lets pass. In the
     * returned row such a field is still NULL, but reading it gives a value of a valid length.
     */
    RowData withHarmlessNulls(RowData row) {
        if (fittingLengths.keySet().stream().noneMatch(row::isNullAt)) {
            return row;
        }
        return new JoinedRowData(row.getRowKind(), row, new GenericRowData(0)) {
            @Override
            public StringData getString(int column) {
                return isNullAt(column)
                        ? BinaryStringData.blankString(fittingLengths.getOrDefault(column, 0))
                        : super.getString(column);
            }

            @Override
            public byte[] getBinary(int column) {
                return isNullAt(column)
                        ? new byte[fittingLengths.getOrDefault(column, 0)]
                        : super.getBinary(column);
            }
        };
    }

    /** Returns whether Flink's enforcer is sure to leave every row of the table as it is. */
    boolean holdFor(GpuTable table, Engine engine) {
        if (hasNestedConstraints
                || notNull.stream().anyMatch(column -> table.nullCount(column) > 0)
                || !byteLengths.stream()
                        .allMatch(rule -> holds(rule, engine.download(table, rule.column())))) {
            return false;
        } else if (wrongLengths.isEmpty()) {
            return true;
        }
        try (GpuTable wrong = engine.filter(table, Exprs.balancedLogic(Op.OR, wrongLengths))) {
            return wrong.rowCount() == 0;
        }
    }
}
