package io.flinkgpu.tools.bench;

import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.LongFunction;
import org.apache.flink.table.api.TableEnvironment;
import picocli.CommandLine;

/**
 * A GROUP BY over random UUIDs, whose state has no cold part: three events in four bring a new key,
 * and the fourth repeats any earlier one.
 */
@CommandLine.Command(
        name = "uuid",
        description = "Times a GROUP BY over random UUID keys on the GPU against stock Flink.")
final class UuidBench extends SqlBench {
    private static final int NOTE_LETTERS = 250;

    private enum Totals implements Query {
        BY_ID;

        @Override
        public String sql() {
            return "SELECT id, COUNT(*) AS events, SUM(amount) AS total, MAX(note) AS note FROM"
                    + " events GROUP BY id";
        }

        @Override
        public String toString() {
            return "uuid";
        }
    }

    private static String event(long number) {
        SplittableRandom random = new SplittableRandom(number);
        long key =
                number % 4 < 3 ? number : random.nextLong(number / 4 + 1) * 4 + random.nextInt(3);
        SplittableRandom bits = new SplittableRandom(~key);
        return "{\"id\":\""
                + new UUID(bits.nextLong(), bits.nextLong())
                + "\",\"amount\":"
                + random.nextInt(1_000_000)
                + ",\"note\":\""
                + NexmarkEvents.letters(random, NOTE_LETTERS)
                + "\"}";
    }

    @Override
    String columns() {
        return "id STRING, amount BIGINT, note STRING";
    }

    @Override
    LongFunction<String> generator() {
        return UuidBench::event;
    }

    @Override
    void declare(TableEnvironment tables, Map<String, String> source) {
        NexmarkTables.useMiniBatches(tables);
        tables.createTemporaryTable(
                "events", NexmarkTables.source(NexmarkTables.schema(columns()), source));
    }

    @Override
    List<Query> queries(Part part) {
        return List.of(Totals.BY_ID);
    }
}
