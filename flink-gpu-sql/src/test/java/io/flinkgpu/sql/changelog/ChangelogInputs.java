package io.flinkgpu.sql.changelog;

import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Seeded streams with NULL and skewed keys, whose rows are out of order but never late. Stored
 * savepoints depend on them.
 */
public final class ChangelogInputs {
    /**
     * The streams' names. A new stream must go last, so that the others keep their random rows.
     *
     * <p>{@code events} and {@code others} only insert. {@code changes} and {@code edits} may
     * retract any row. {@code recent} retracts only rows that are not yet late. {@code upserts} has
     * upserts by id. {@code unmatched} and {@code recent_unmatched} also retract rows that they
     * never inserted, and the latter's retractions are never late.
     */
    static final List<String> NAMES =
            List.of(
                    "events",
                    "others",
                    "changes",
                    "edits",
                    "recent",
                    "upserts",
                    "unmatched",
                    "recent_unmatched");

    static final TypeInformation<Row> TYPE =
            Types.ROW_NAMED(
                    new String[] {"id", "k", "s", "v", "d", "tags", "ts"},
                    Types.INT,
                    Types.INT,
                    Types.STRING,
                    Types.LONG,
                    Types.DOUBLE,
                    Types.OBJECT_ARRAY(Types.STRING),
                    Types.LOCAL_DATE_TIME);

    private static final long START = 1_700_000_000_000L;
    private static final long STEP_MILLIS = 100;
    private static final int DISORDER_MILLIS = 2000;
    private static final List<String> WORDS =
            List.of("", "a", "b", "ab", "zebra", "Äpfel", "\uD83D\uDE00", "\uFFFD");

    private final Random random;

    /** For each stream and each step, its rows: mostly one, or the two halves of an update. */
    private final Map<String, List<List<Row>>> steps = new HashMap<>();

    public ChangelogInputs(long seed, int count) {
        random = new Random(seed);
        for (String name : NAMES) {
            List<Row> alive = new ArrayList<>();
            steps.put(
                    name,
                    IntStream.range(0, count).mapToObj(step -> step(name, step, alive)).toList());
        }
    }

    List<Row> rows(String name, int from, int to) {
        return steps.get(name).subList(from, to).stream()
                .flatMap(List::stream)
                .map(Row::copy)
                .toList();
    }

    /** Returns a watermark that makes no row of this step or a later one late. */
    static long watermarkBefore(int step) {
        return START + step * STEP_MILLIS - DISORDER_MILLIS - 2;
    }

    /** Returns a row for a test that makes its own input. Its column {@code v} equals its id. */
    static Row of(RowKind kind, int id, int key, long millis) {
        return Row.ofKind(
                kind,
                id,
                key,
                "row " + id,
                (long) id,
                0.0,
                null,
                LocalDateTime.ofInstant(Instant.ofEpochMilli(millis), ZoneOffset.UTC));
    }

    static long timeOf(Row row) {
        return row.<LocalDateTime>getFieldAs(6).toInstant(ZoneOffset.UTC).toEpochMilli();
    }

    private List<Row> step(String name, int step, List<Row> alive) {
        Row fresh = row(step, step);
        if (name.equals("upserts")) {
            fresh.setField(0, key());
            return List.of(
                    random.nextInt(5) == 0
                            ? as(RowKind.DELETE, fresh)
                            : as(RowKind.UPDATE_AFTER, fresh));
        } else if (name.equals("events") || name.equals("others")) {
            return List.of(fresh);
        }
        if (name.startsWith("recent")) {
            alive.removeIf(row -> timeOf(row) <= watermarkBefore(step) + 2);
        }
        if (name.endsWith("unmatched")) {
            // Use few values, so that a retraction often has the value of another row.
            fresh.setField(3, orNull((long) random.nextInt(-2, 6)));
            if (random.nextInt(4) == 0) {
                return unmatched(fresh, alive);
            }
        }
        int dice = alive.isEmpty() ? 0 : random.nextInt(10);
        if (dice < 6) {
            // A table may have the same row twice.
            boolean twin = dice == 5;
            alive.add(twin ? alive.get(random.nextInt(alive.size())) : fresh);
            return List.of(alive.get(alive.size() - 1));
        }
        Row old = alive.remove(random.nextInt(alive.size()));
        if (dice < 8) {
            return List.of(as(RowKind.DELETE, old));
        }
        fresh.setField(0, old.getField(0));
        alive.add(fresh);
        return List.of(as(RowKind.UPDATE_BEFORE, old), as(RowKind.UPDATE_AFTER, fresh));
    }

    /**
     * Returns changes with an unmatched retraction, as in a change stream that is read from its
     * middle or that delivers a change twice.
     */
    private List<Row> unmatched(Row fresh, List<Row> alive) {
        Row delete = as(RowKind.DELETE, fresh);
        return switch (random.nextInt(4)) {
            case 0 -> List.of(delete);
            case 1 -> List.of(fresh, delete, delete);
            case 2 -> {
                alive.add(fresh);
                yield List.of(delete, fresh);
            }
            default -> {
                Row updated = as(RowKind.INSERT, fresh);
                updated.setField(3, (long) random.nextInt(-2, 6));
                alive.add(updated);
                yield List.of(as(RowKind.UPDATE_BEFORE, fresh), as(RowKind.UPDATE_AFTER, updated));
            }
        };
    }

    private static Row as(RowKind kind, Row row) {
        Row copy = Row.copy(row);
        copy.setKind(kind);
        return copy;
    }

    /**
     * Returns a random row. Its DOUBLE is a multiple of 0.25, so that sums are exact in any order.
     * Times are coarse, so that some are equal.
     */
    private Row row(int id, int step) {
        long time = START + step * STEP_MILLIS - random.nextInt(DISORDER_MILLIS / 200 + 1) * 200L;
        return Row.of(
                id,
                orNull(key()),
                orNull(WORDS.get(random.nextInt(WORDS.size()))),
                orNull((long) random.nextInt(-10, 40)),
                orNull(random.nextInt(-400, 400) / 4.0),
                orNull(WORDS.subList(0, random.nextInt(3)).toArray(String[]::new)),
                LocalDateTime.ofInstant(Instant.ofEpochMilli(time), ZoneOffset.UTC));
    }

    private int key() {
        return random.nextInt(4) == 0 ? 0 : random.nextInt(1 + random.nextInt(40));
    }

    private <T> T orNull(T value) {
        return random.nextInt(10) == 0 ? null : value;
    }
}
