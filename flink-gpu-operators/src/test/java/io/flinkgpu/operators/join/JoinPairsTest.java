package io.flinkgpu.operators.join;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowGroups;
import io.flinkgpu.testing.TestEngine;
import java.time.Duration;
import java.util.BitSet;
import java.util.Collections;
import java.util.stream.IntStream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;

class JoinPairsTest {
    private static final int MAX_BYTES = 8 << 20;

    /**
     * On a GPU the pairs of this one key take 8 GiB, which is more than a column of strings can
     * hold. The cpu engine gets fewer rows.
     */
    @Test
    void aHotKeyComesInPiecesOfBoundedSize() {
        Engine engine = TestEngine.get();
        int rows = engine.kernels().isPresent() ? 2000 : 300;
        HostTable side =
                HostTable.of(
                        RowType.of(Exprs.STRING),
                        Collections.nCopies(
                                rows, GenericRowData.of(StringData.fromString("x".repeat(1024)))));
        BitSet seen = new BitSet();
        try (BatchScope work =
                new BatchScope(engine, new BatchLimits(1 << 20, MAX_BYTES, Duration.ZERO), 0)) {
            JoinCandidates all =
                    JoinCandidates.byKey(
                            new RowGroups(new int[2 * rows], 1),
                            rows,
                            IntStream.range(0, rows).toArray());
            JoinPairs pairs = new JoinPairs(work, 0, work.load(side), work.load(side), all, null);

            pairs.forEach(
                    (piece, own, theirs) -> {
                        assertThat(pairs.gatherResults(piece, own, theirs).sizeInBytes())
                                .isLessThan(MAX_BYTES + MAX_BYTES / 50);
                        IntStream.range(0, own.length)
                                .forEach(pair -> seen.flip(own[pair] * rows + theirs[pair]));
                    });
        }

        assertThat(seen.cardinality()).isEqualTo(rows * rows);
    }
}
