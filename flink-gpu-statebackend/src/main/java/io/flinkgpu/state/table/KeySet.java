package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.RowData;

/** The distinct keys of a batch. */
@Internal
public final class KeySet implements Resource {
    private final Engine engine;

    /** The hash, and then the keys. */
    private final GpuTable distinct;

    private KeySet(Engine engine, GpuTable distinct) {
        this.engine = engine;
        this.distinct = distinct;
    }

    /** The keys are expressions over the rows. None is nested or floating-point. */
    public static KeySet of(Engine engine, GpuTable rows, List<Expr> keys) {
        try (GpuTable all = engine.evaluate(rows, withHash(keys))) {
            return new KeySet(engine, engine.aggregate(all, List.of()));
        }
    }

    private static List<Expr> withHash(List<Expr> keys) {
        return Stream.concat(Stream.of(KeyHash.of(keys)), keys.stream()).toList();
    }

    long[] hashes() {
        return engine.download(distinct, 0).toLongs();
    }

    /** The rows whose keys are not in this set. Finding that there are none takes no copy. */
    public BitSet strangers(GpuTable rows, List<Expr> keys) {
        BitSet strangers = new BitSet();
        try (GpuTable theirs = engine.evaluate(rows, withHash(keys));
                GpuTable both = engine.concatenate(List.of(distinct, theirs));
                GpuTable union = engine.aggregate(both, List.of())) {
            if (union.rowCount() > distinct.rowCount()) {
                HostTable own = distinct.toHost();
                HostTable others = theirs.toHost();
                Set<RowData> known =
                        IntStream.range(0, own.rowCount())
                                .mapToObj(own::row)
                                .collect(Collectors.toSet());
                IntStream.range(0, others.rowCount())
                        .filter(row -> !known.contains(others.row(row)))
                        .forEach(strangers::set);
            }
        }
        return strangers;
    }

    @Override
    public void close() {
        distinct.close();
    }
}
