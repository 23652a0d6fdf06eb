package io.flinkgpu.benchmarks.jobs;

import java.util.SplittableRandom;
import java.util.UUID;

/**
 * Generates events with random UUID keys, so that no part of the state is cold. Three events in
 * four have a new key, and the fourth repeats a random earlier one.
 */
final class UuidEvents {
    static final String COLUMNS = "id STRING, amount BIGINT, note STRING";

    private static final int NOTE_LETTERS = 250;

    private UuidEvents() {}

    static String event(long number) {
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
}
