package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.table.Schemas;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.StateMigrationException;
import org.jspecify.annotations.Nullable;

/**
 * Describes a table state. Its first two columns are a row's key group and its time. In a {@link
 * MergingState}, rows that agree in all but the last {@code reductions.size()} columns may be
 * merged at any moment.
 *
 * @param name distinguishes the states of one operator in a checkpoint
 * @param title the state's name in error messages
 * @param signature describes what the rows mean, and their types. It is stored, and a restore fails
 *     if it has changed.
 * @param narrower the layout of an earlier release, which a restore also accepts
 * @param keepsHorizon whether the time up to which rows were removed still holds after a restore
 */
@Internal
public record TableStateSpec(
        String name,
        String title,
        RowType schema,
        List<Reduction> reductions,
        String signature,
        @Nullable NarrowerLayout narrower,
        boolean keepsHorizon)
        implements Serializable {
    /** The index of the INT column that holds a row's key group. */
    public static final int KEY_GROUP = 0;

    /** The index of the BIGINT column that holds a row's time, which is never NULL. */
    public static final int TIME = 1;

    /** Describes a state that keeps its horizon through a restore. */
    public TableStateSpec(
            String name,
            String title,
            RowType schema,
            List<Reduction> reductions,
            String signature) {
        this(name, title, schema, reductions, signature, null, true);
    }

    /**
     * Returns this spec for an operator whose event time starts afresh after a restore, as Flink's
     * timers do. Rows that were removed stay removed, but new rows with their times are accepted.
     */
    public TableStateSpec forgettingHorizon() {
        return new TableStateSpec(name, title, schema, reductions, signature, narrower, false);
    }

    /** Fails a restore of rows that were stored with another signature. */
    void checkSignature(String stored) throws StateMigrationException {
        if (!stored.equals(signature)) {
            throw new StateMigrationException(
                    String.format(
                            "Table state `%s` holds %s, but the job now needs %s. Undo the change,"
                                    + " or give the operator a new uid to start it without state.",
                            title, stored, signature));
        }
    }

    /**
     * An earlier layout that lacks some columns. Its rows are restored with NULL in those.
     *
     * @param columns the indexes, in the current schema, of the columns that it has
     */
    public record NarrowerLayout(String signature, List<Integer> columns) implements Serializable {}

    /**
     * Describes a state that may also be restored from a layout without some of its columns.
     *
     * @param optional for each of the schema's last columns, whether that layout lacks it
     */
    public static TableStateSpec of(
            String name,
            RowType schema,
            List<Reduction> reductions,
            String meaning,
            List<Boolean> optional) {
        int width = schema.getFieldCount();
        int firstOptional = width - optional.size();
        int firstReduced = width - reductions.size();
        List<Integer> kept =
                IntStream.range(0, width)
                        .filter(at -> at < firstOptional || !optional.get(at - firstOptional))
                        .boxed()
                        .toList();
        TableStateSpec narrow =
                of(
                        name,
                        Schemas.of(kept.stream().map(schema::getTypeAt).toList()),
                        kept.stream()
                                .filter(at -> at >= firstReduced)
                                .map(at -> reductions.get(at - firstReduced))
                                .toList(),
                        meaning);
        return new TableStateSpec(
                name,
                name,
                schema,
                reductions,
                of(name, schema, reductions, meaning).signature,
                kept.size() == width ? null : new NarrowerLayout(narrow.signature, kept),
                true);
    }

    /** Describes a state whose rows are not merged by reductions. */
    public static TableStateSpec of(String name, RowType schema, String meaning) {
        return of(name, schema, List.of(), meaning);
    }

    /** Describes a state whose signature consists of this meaning, the types and the reductions. */
    public static TableStateSpec of(
            String name, RowType schema, List<Reduction> reductions, String meaning) {
        List<String> types =
                schema.getChildren().stream().map(LogicalType::asSerializableString).toList();
        return new TableStateSpec(
                name,
                name,
                schema,
                reductions,
                meaning + ", stored as " + types + " merged by " + reductions);
    }
}
