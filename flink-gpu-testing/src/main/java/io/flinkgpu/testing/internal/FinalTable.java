package io.flinkgpu.testing.internal;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.jspecify.annotations.Nullable;

/** The table that a query's changelog ends in, gathered from a job within this process. */
@Internal
public final class FinalTable {
    // Static, because the function that runs is a copy.
    private static final Map<UUID, FinalTable> GATHERING = new ConcurrentHashMap<>();

    /** A sum of floating-point numbers depends on their order. These are relative. */
    private static final double DOUBLE_TOLERANCE = 1e-9;

    private static final double FLOAT_TOLERANCE = 1e-4;

    private final UUID id = UUID.randomUUID();
    private final Map<Row, Long> counts = new HashMap<>();

    /** The columns by which a row replaces or deletes an earlier one. None for a full changelog. */
    private final List<Integer> key;

    private final Map<Row, Row> latestByKey = new HashMap<>();

    /** An empty table, which takes what is {@linkplain #gather gathered} under its id. */
    public FinalTable(List<Integer> key) {
        this.key = key;
        GATHERING.put(id, this);
    }

    /** Adds the query to the environment's next job, on the GPU or on stock Flink. */
    public static FinalTable of(StreamTableEnvironment tables, Table query, boolean gpu) {
        Configuration session = tables.getConfig().getConfiguration();
        boolean enabled = tables.getConfig().get(GpuOptions.ENABLED);
        ExecutionConfigOptions.RowtimeInserter inserter =
                tables.getConfig().get(ExecutionConfigOptions.TABLE_EXEC_SINK_ROWTIME_INSERTER);
        try {
            // The inserter would refuse a query with two time attributes.
            session.set(GpuOptions.ENABLED, gpu)
                    .set(
                            ExecutionConfigOptions.TABLE_EXEC_SINK_ROWTIME_INSERTER,
                            ExecutionConfigOptions.RowtimeInserter.DISABLED);
            FinalTable result = new FinalTable(List.of());
            DataStream<Row> changes =
                    tables.toChangelogStream(
                            query, Schema.newBuilder().build(), ChangelogMode.all());
            UUID id = result.id;
            changes.filter(row -> gather(id, row))
                    .setParallelism(changes.getParallelism())
                    .sinkTo(new DiscardingSink<>());
            return result;
        } finally {
            session.set(GpuOptions.ENABLED, enabled)
                    .set(ExecutionConfigOptions.TABLE_EXEC_SINK_ROWTIME_INSERTER, inserter);
        }
    }

    public UUID id() {
        return id;
    }

    public boolean isKeyed() {
        return !key.isEmpty();
    }

    /** Applies a change to the table with this id. Returns false, so that it serves as a filter. */
    public static boolean gather(UUID id, Row change) {
        requireNonNull(GATHERING.get(id)).apply(change);
        return false;
    }

    private synchronized void apply(Row change) {
        Row row = Row.copy(change);
        row.setKind(RowKind.INSERT);
        boolean adds =
                change.getKind() == RowKind.INSERT || change.getKind() == RowKind.UPDATE_AFTER;
        if (!isKeyed()) {
            count(row, adds ? 1 : -1);
            return;
        }
        Row rowKey = Row.of(key.stream().map(row::getField).toArray());
        Row replaced = adds ? latestByKey.put(rowKey, row) : latestByKey.remove(rowKey);
        if (replaced != null) {
            count(replaced, -1);
        }
        if (adds) {
            count(row, 1);
        }
    }

    private void count(Row row, long change) {
        counts.merge(row, change, (one, other) -> one + other == 0 ? null : one + other);
    }

    /** Lets go of the table, once its job has ended. */
    public synchronized void stopGathering() {
        GATHERING.remove(id);
    }

    /**
     * The rows in no order, once the job has ended.
     *
     * @throws IllegalStateException if the changelog was not valid
     */
    public List<Row> rows() {
        stopGathering();
        List<Row> unseen = takenBackUnseen().without(Map.of());
        checkState(unseen.isEmpty(), "The query took back rows that it never gave: %s", unseen);
        return without(Map.of());
    }

    public long size() {
        return counts.values().stream().mapToLong(count -> Math.max(0, count)).sum();
    }

    /** The rows that the changelog took back more often than it gave them. */
    public FinalTable takenBackUnseen() {
        FinalTable unseen = new FinalTable(List.of());
        unseen.stopGathering();
        counts.forEach(
                (row, count) -> {
                    if (count < 0) {
                        unseen.count(row, -count);
                    }
                });
        return unseen;
    }

    private List<Row> without(Map<Row, Long> others) {
        return counts.entrySet().stream()
                .flatMap(
                        entry ->
                                Stream.generate(entry::getKey)
                                        .limit(
                                                Math.max(
                                                        0,
                                                        entry.getValue()
                                                                - Math.max(
                                                                        0,
                                                                        others.getOrDefault(
                                                                                entry.getKey(),
                                                                                0L)))))
                .toList();
    }

    /**
     * The rows that the other lacks. Floating-point numbers count as the same if they are close.
     */
    public List<Row> missingFrom(FinalTable other) {
        Map<Object, Deque<Shape>> candidates =
                other.without(counts).stream()
                        .map(Shape::of)
                        .sorted()
                        .collect(
                                Collectors.groupingBy(
                                        Shape::rest, Collectors.toCollection(ArrayDeque::new)));
        List<Row> missing = new ArrayList<>();
        for (Shape shape : without(other.counts).stream().map(Shape::of).sorted().toList()) {
            Deque<Shape> alike = candidates.getOrDefault(shape.rest, new ArrayDeque<>());
            alike.stream()
                    .filter(shape::isCloseTo)
                    .findFirst()
                    .ifPresentOrElse(alike::remove, () -> missing.add(shape.row));
        }
        return missing;
    }

    /** A row, parted into its floating-point numbers and the rest. */
    private record Shape(Row row, Object rest, List<Number> numbers) implements Comparable<Shape> {
        static Shape of(Row row) {
            List<Number> numbers = new ArrayList<>();
            return new Shape(row, rest(row, numbers), numbers);
        }

        private static Object rest(@Nullable Object value, List<Number> numbers) {
            if (value instanceof Double || value instanceof Float) {
                numbers.add((Number) value);
                return value.getClass();
            } else if (value instanceof Row row) {
                return IntStream.range(0, row.getArity())
                        .mapToObj(field -> rest(row.getField(field), numbers))
                        .toList();
            } else if (value instanceof Object[] elements) {
                return Arrays.stream(elements).map(element -> rest(element, numbers)).toList();
            }
            // A row compares bytes and maps by their content.
            return Row.of(value);
        }

        boolean isCloseTo(Shape other) {
            return IntStream.range(0, numbers.size())
                    .allMatch(
                            at -> {
                                double one = numbers.get(at).doubleValue();
                                double two = other.numbers.get(at).doubleValue();
                                double tolerance =
                                        numbers.get(at) instanceof Float
                                                ? FLOAT_TOLERANCE
                                                : DOUBLE_TOLERANCE;
                                return Double.compare(one, two) == 0
                                        || (Double.isFinite(one - two)
                                                && one != two
                                                && Math.abs(one - two)
                                                        <= tolerance * Math.max(1, Math.abs(one)));
                            });
        }

        @Override
        public int compareTo(Shape other) {
            return Arrays.compare(
                    numbers.stream().mapToDouble(Number::doubleValue).toArray(),
                    other.numbers.stream().mapToDouble(Number::doubleValue).toArray());
        }
    }
}
