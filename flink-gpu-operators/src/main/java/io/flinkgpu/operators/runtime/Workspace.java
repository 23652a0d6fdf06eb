package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.Schemas;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * The engine, for one step of an operator. It owns each table that it returns, and spares the
 * engine the calls that would change nothing.
 *
 * <p>Operators keep rows on the device, and bring only indexes, times and marks to the host, where
 * a linear pass over them decides which rows to gather.
 */
@Internal
public final class Workspace implements Resource {
    private final Engine engine;
    private final BatchLimits limits;
    private final OpenFunctions functions;
    private final long now;
    private final Scope scope = new Scope();
    private final List<GpuTable> ownedTables = new ArrayList<>();

    /** {@code now} is the processing time of its expressions. */
    public Workspace(Engine engine, BatchLimits limits, long now) {
        this(engine, limits, new OpenFunctions(), now);
    }

    Workspace(Engine engine, BatchLimits limits, OpenFunctions functions, long now) {
        this.functions = functions;
        this.engine = engine;
        this.limits = limits;
        this.now = now;
    }

    /** Another one, for a part of the step whose tables should go sooner. */
    public Workspace inner() {
        return new Workspace(engine, limits, functions, now);
    }

    public Engine engine() {
        return engine;
    }

    public BatchLimits limits() {
        return limits;
    }

    /** Each result of the engine passes here, so this is where a step notices a cancel. */
    public <T extends Resource> T own(T resource) {
        T owned = scope.own(resource);
        if (resource instanceof GpuTable table) {
            ownedTables.add(table);
        }
        Cancellation.check();
        return owned;
    }

    /** The size of the largest table that it owns, for a {@link Slicer}. */
    public long largestTable() {
        return ownedTables.stream().mapToLong(GpuTable::sizeInBytes).max().orElse(0);
    }

    public GpuTable load(GpuTable table) {
        return table.rowCount() == 0 ? table : own(engine.load(table));
    }

    /** The operator has opened any function that the expressions call. */
    public GpuTable evaluate(GpuTable table, List<Expr> expressions) {
        if (table.rowCount() == 0) {
            return empty(ExprTrees.types(expressions));
        }
        try (Calculation calculation =
                new Calculation(engine, functions, null, table, expressions, now)) {
            return own(calculation.finish());
        }
    }

    /** The results of a user's aggregate, which the operator has opened, for so many groups. */
    public GpuTable aggregate(DeclaredFunction function, GpuTable arguments, int groups) {
        try (OpenFunctions.Call call =
                functions.call(function, function.signature().name(), arguments)) {
            return own(call.result(groups, "groups"));
        }
    }

    /** Lends a table of any size to the consumer, a batch at a time. */
    public void inBatches(GpuTable table, Consumer<GpuTable> consumer) {
        int count = table.rowCount();
        long bytes = table.sizeInBytes();
        int most =
                bytes <= 2L * limits.maxBytes()
                        ? limits.maxRows()
                        : limits.rowsOfSize((double) bytes / count);
        for (int from = 0, to; from < count; from = to) {
            to = from + Math.min(most, count - from);
            try (Workspace part = inner()) {
                consumer.accept(
                        to - from == count ? table : part.gather(table, Indexes.range(from, to)));
            }
        }
    }

    private static HostTable empty(List<LogicalType> types) {
        return HostTable.of(Schemas.of(types), List.of());
    }

    /** The columns from {@code from} up to {@code to}. */
    public GpuTable columns(GpuTable table, int from, int to) {
        return own(engine.select(table, IntStream.range(from, to).mapToObj(List::of).toList()));
    }

    public GpuTable zip(GpuTable... tables) {
        return own(engine.zip(List.of(tables)));
    }

    /** The table with one more column. */
    public GpuTable append(GpuTable table, HostColumn column) {
        return zip(table, HostTable.of(column));
    }

    /** The table with other values in one BIGINT column. */
    public GpuTable with(GpuTable table, int column, long[] values) {
        GpuTable wider = append(table, HostColumn.ofLongs(values));
        int width = table.schema().getFieldCount();
        return own(
                engine.select(
                        wider,
                        IntStream.range(0, width)
                                .mapToObj(at -> List.of(at == column ? width : at))
                                .toList()));
    }

    public GpuTable concatenate(List<? extends GpuTable> tables) {
        List<? extends GpuTable> filled =
                tables.stream().filter(table -> table.rowCount() > 0).toList();
        return switch (filled.size()) {
            case 0 -> tables.get(0);
            case 1 -> load(filled.get(0));
            default -> own(engine.concatenate(filled));
        };
    }

    /** A negative index gives a row of NULLs. */
    public GpuTable gather(GpuTable table, int[] rows) {
        return gather(List.of(table), rows);
    }

    /** The same from tables whose rows are counted one after another. */
    public GpuTable gather(List<GpuTable> tables, int[] rows) {
        return rows.length == 0
                ? empty(tables.get(0).schema().getChildren())
                : own(engine.gather(tables, rows));
    }

    /** The wanted rows, in order. */
    public GpuTable only(GpuTable table, BitSet wanted) {
        return wanted.cardinality() == table.rowCount() ? table : gather(table, Indexes.of(wanted));
    }

    public GpuTable filter(GpuTable table, Expr condition) {
        return only(table, where(table, condition));
    }

    public GpuTable aggregate(GpuTable table, List<Reduction> reductions) {
        return table.rowCount() < 2 ? table : own(engine.aggregate(table, reductions));
    }

    /** The rows for which a condition is TRUE. */
    public BitSet where(GpuTable table, Expr condition) {
        return whereEach(table, List.of(condition)).get(0);
    }

    public List<BitSet> whereEach(GpuTable table, List<Expr> conditions) {
        try (Scope lent = new Scope()) {
            return evaluate(table, conditions).lend(lent).columns().stream()
                    .map(HostColumn::trueRows)
                    .toList();
        }
    }

    /** Those of so many rows that pass a test. */
    public static BitSet rows(int count, IntPredicate test) {
        long[] words = new long[(count + Long.SIZE - 1) / Long.SIZE];
        for (int row = 0; row < count; row++) {
            words[row / Long.SIZE] |= test.test(row) ? 1L << row : 0;
        }
        return BitSet.valueOf(words);
    }

    /** The values of a BIGINT that is never NULL. */
    public long[] longs(GpuTable table, Expr value) {
        return longs(evaluate(table, List.of(value)), 0);
    }

    public long[] longs(GpuTable table, int column) {
        return table.rowCount() == 0 ? new long[0] : engine.longs(table, column);
    }

    public int[] ints(GpuTable table, int column) {
        return table.rowCount() == 0 ? new int[0] : engine.ints(table, column);
    }

    /** Compares the rows by one or more keys, none of them floating-point. */
    public Groups groups(GpuTable table, List<Expr> keys) {
        return groups(List.of(evaluate(table, keys)));
    }

    /** Compares the rows of tables, one after another, by all their columns. */
    public Groups groups(List<GpuTable> tables) {
        GpuTable all = concatenate(tables);
        if (all.rowCount() < 2) {
            return new Groups(new int[all.rowCount()], all.rowCount());
        }
        int[] ids = ints(own(engine.groups(all)), 0);
        return new Groups(ids, Indexes.max(ids) + 1);
    }

    /**
     * The rows' indexes in the order of keys, none of them floating-point. Equal rows come in any
     * order.
     */
    public int[] order(GpuTable table, List<SortKey> keys) {
        if (table.rowCount() < 2) {
            return new int[table.rowCount()];
        }
        GpuTable values = evaluate(table, keys.stream().map(SortKey::value).toList());
        return ints(
                own(engine.sortOrder(values, keys.stream().map(SortKey::direction).toList())), 0);
    }

    /** The rows key by key, and those of each in order. */
    public Grouping arrange(GpuTable table, List<Expr> keys, List<SortKey> order) {
        return groups(table, keys).arrange(order(table, order));
    }

    @Override
    public void close() {
        scope.close();
    }
}
