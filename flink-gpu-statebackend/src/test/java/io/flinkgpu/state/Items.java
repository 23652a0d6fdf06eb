package io.flinkgpu.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Int128;
import io.flinkgpu.state.table.FoundRows;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.KeySet;
import io.flinkgpu.state.table.TableStateSpec;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RowText;
import java.util.Collection;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;

/** Builds and reads an {@link IndexedState} whose rows have two BIGINT keys and a value. */
public record Items(RowType schema) {
    public record Key(long first, long second) {
        public static Key of(long id) {
            return new Key(id, 0);
        }

        public long hash() {
            return KeyHash.of(KeyHash.of(0, Int128.ofValue(first)), Int128.ofValue(second));
        }

        public int group() {
            return Math.floorMod(hash(), Subtask.KEY_GROUPS);
        }
    }

    public static final Items TEXTS = of(new VarCharType(VarCharType.MAX_LENGTH));

    private static final RowType KEYS = RowType.of(Exprs.BIGINT, Exprs.BIGINT);

    private static final List<Expr> STORED_KEYS = Exprs.columns(TEXTS.schema).subList(3, 5);

    public static Items of(LogicalType value) {
        return new Items(
                RowType.of(
                        Exprs.INT, Exprs.BIGINT, Exprs.BIGINT, Exprs.BIGINT, Exprs.BIGINT, value));
    }

    public IndexedState open(StateContext context) throws Exception {
        return IndexedState.open(TableStateSpec.of("items", schema, List.of(), "items"), context);
    }

    public static RowData row(Key key, long time, Object value) {
        return GenericRowData.of(key.group(), time, key.hash(), key.first(), key.second(), value);
    }

    public static List<Key> keys(int from, int to) {
        return IntStream.range(from, to).mapToObj(Key::of).toList();
    }

    /**
     * Returns a row of {@link #TEXTS} for each key. Its text is derived from the key, and hardly
     * compresses.
     */
    public static HostTable texts(List<Key> keys, int length) {
        return HostTable.of(
                TEXTS.schema, keys.stream().map(key -> row(key, 1, text(key, length))).toList());
    }

    private static StringData text(Key key, int length) {
        return StringData.fromString(
                new String(new Random(key.hash()).ints(length, '0', 'z').toArray(), 0, length));
    }

    public static List<String> find(IndexedState state, Collection<Key> keys) {
        return find(state, keys, false);
    }

    /** Returns the keys' rows, and removes them. */
    public static List<String> take(IndexedState state, Collection<Key> keys) {
        return find(state, keys, true);
    }

    private static List<String> find(IndexedState state, Collection<Key> keys, boolean remove) {
        try (KeySet wanted = keySet(keys);
                FoundRows match = state.find(wanted, STORED_KEYS)) {
            if (remove) {
                match.remove();
            }
            return RowText.of(match.rows());
        }
    }

    public static void remove(IndexedState state, Collection<Key> keys) {
        try (KeySet wanted = keySet(keys)) {
            state.remove(wanted, STORED_KEYS);
        }
    }

    private static KeySet keySet(Collection<Key> keys) {
        return KeySet.of(
                TestEngine.get(),
                HostTable.of(
                        KEYS,
                        keys.stream()
                                .map(key -> GenericRowData.of(key.first(), key.second()))
                                .toList()),
                Exprs.columns(KEYS));
    }

    public static void assertHolds(IndexedState state, List<Key> keys, int length) {
        assertThat(sorted(find(state, keys))).isEqualTo(sorted(RowText.of(texts(keys, length))));
    }

    public static List<String> sorted(List<String> rows) {
        return rows.stream().sorted().toList();
    }
}
