package io.flinkgpu.benchmarks.jobs;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.time.Duration;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;

/**
 * Generates Nexmark's people, auctions and bids as JSON. An event depends only on its number, so
 * each thread can generate any event with an instance of its own. An instance is not thread-safe.
 */
@Internal
public final class NexmarkEvents {
    public static final String COLUMNS =
            """
            event_type INT,
            person ROW<id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING,
                state STRING, `dateTime` TIMESTAMP(3), extra STRING>,
            auction ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT,
                reserve BIGINT, `dateTime` TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT,
                category BIGINT, extra STRING>,
            bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
                `dateTime` TIMESTAMP(3), extra STRING>\
            """;

    /** Events come in rounds of this many: one person, then the auctions, and then bids. */
    private static final int ROUND = 50;

    private static final int AUCTIONS_PER_ROUND = 3;
    private static final int EVENTS_PER_MILLI = 500;
    private static final int FIRST_ID = 1000;
    private static final LocalDateTime START = LocalDateTime.of(2025, 1, 1, 0, 0);
    private static final DateTimeFormatter TIME =
            DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss.SSS");

    private static final List<String> STATES = List.of("AZ", "CA", "ID", "OR", "WA", "WY");
    private static final List<String> CITIES =
            List.of("Phoenix", "Fresno", "Boise", "Portland", "Seattle", "Cheyenne");
    private static final List<String> CHANNELS = List.of("Google", "Facebook", "Baidu", "Apple");

    private final StringBuilder json = new StringBuilder();
    private SplittableRandom random = new SplittableRandom(0);

    /**
     * The size in bytes of the current event's values so far. A number or a timestamp counts as 8.
     */
    private int payloadBytes;

    private long formattedMillis = -1;
    private String formattedTime = "";

    /** Formats the timestamp that is {@code millis} after that of the first event. */
    static String timeAt(long millis) {
        return TIME.format(START.plus(Duration.ofMillis(millis)));
    }

    /** Parses an event's timestamp, and returns the milliseconds since that of the first event. */
    static long millisOf(String time) {
        return Duration.between(START, LocalDateTime.parse(time.replace(' ', 'T'))).toMillis();
    }

    static boolean isBid(long number) {
        return number % ROUND > AUCTIONS_PER_ROUND;
    }

    /** Returns the number of bids among the first {@code events} events. */
    static long bidsAmong(long events) {
        int others = 1 + AUCTIONS_PER_ROUND;
        return events / ROUND * (ROUND - others) + Math.max(0, events % ROUND - others);
    }

    static LongFunction<String> generator() {
        return new NexmarkEvents()::event;
    }

    public String event(long number) {
        random = new SplittableRandom(number);
        json.setLength(0);
        payloadBytes = 0;
        long person = number / ROUND;
        int place = (int) (number % ROUND);
        long auction = person * AUCTIONS_PER_ROUND + Math.min(place, AUCTIONS_PER_ROUND) - 1;
        long millis = number / EVENTS_PER_MILLI;
        if (place == 0) {
            json.append("{\"event_type\":0,\"person\":{");
            person(person, millis);
            json.append("},\"auction\":null,\"bid\":null}");
        } else if (place <= AUCTIONS_PER_ROUND) {
            json.append("{\"event_type\":1,\"person\":null,\"auction\":{");
            auction(auction, person, millis);
            json.append("},\"bid\":null}");
        } else {
            json.append("{\"event_type\":2,\"person\":null,\"auction\":null,\"bid\":{");
            bid(auction, person, millis);
            json.append("}}");
        }
        return json.toString();
    }

    private void person(long id, long millis) {
        int state = random.nextInt(STATES.size());
        number("id", FIRST_ID + id);
        text("name", letters(5) + " " + letters(7));
        text("emailAddress", letters(7) + "@" + letters(5) + ".example");
        text(
                "creditCard",
                random.ints(4, 1000, 10_000)
                        .mapToObj(Integer::toString)
                        .collect(Collectors.joining(" ")));
        text("city", CITIES.get(state));
        text("state", STATES.get(state));
        time("dateTime", millis);
        padTo(200);
    }

    private void auction(long id, long latestPerson, long millis) {
        long initialBid = price();
        int hundredAuctionsMillis = 100 * ROUND / AUCTIONS_PER_ROUND / EVENTS_PER_MILLI;
        number("id", FIRST_ID + id);
        text("itemName", letters(random.nextInt(3, 20)));
        text("description", letters(random.nextInt(3, 100)));
        number("initialBid", initialBid);
        number("reserve", initialBid + price());
        time("dateTime", millis);
        time("expires", millis + 1 + random.nextInt(2 * hundredAuctionsMillis));
        number("seller", somePerson(latestPerson, 0));
        number("category", 10 + random.nextInt(5));
        padTo(500);
    }

    private void bid(long latestAuction, long latestPerson, long millis) {
        number(
                "auction",
                FIRST_ID
                        + (random.nextBoolean()
                                ? latestAuction / 100 * 100
                                : amongLatest(latestAuction, 100)));
        number("bidder", somePerson(latestPerson, 1));
        number("price", price());
        int withoutChannel = payloadBytes;
        int channel = random.nextBoolean() ? -1 : random.nextInt(10_000);
        text(
                "channel",
                channel < 0 ? CHANNELS.get(random.nextInt(CHANNELS.size())) : "channel-" + channel);
        text(
                "url",
                "https://shop.example/"
                        + letters(5)
                        + "/"
                        + letters(5)
                        + "/"
                        + letters(5)
                        + "/item.htm?query=1"
                        + (channel >= 0 && channel % 10 != 0 ? "&channel_id=" + channel : ""));
        payloadBytes = withoutChannel;
        time("dateTime", millis);
        padTo(100);
    }

    /**
     * Returns a person's id. Three times in four it is the hot person, at offset {@code hotPlace}
     * in the latest block of 100 ids. Otherwise it is any of the latest 1,000.
     */
    private long somePerson(long latest, int hotPlace) {
        return FIRST_ID
                + (random.nextInt(4) > 0
                        ? latest / 100 * 100 + hotPlace
                        : amongLatest(latest, 1000));
    }

    private long amongLatest(long latest, int count) {
        return latest - random.nextLong(Math.min(count, latest + 1));
    }

    private long price() {
        return Math.round(Math.pow(10, random.nextDouble(2, 8)));
    }

    private String letters(int count) {
        return letters(random, count);
    }

    static String letters(SplittableRandom random, int count) {
        byte[] letters = new byte[count];
        random.nextBytes(letters);
        for (int index = 0; index < count; index++) {
            letters[index] = (byte) ('a' + Byte.toUnsignedInt(letters[index]) * 26 / 256);
        }
        return new String(letters, ISO_8859_1);
    }

    private void number(String name, long value) {
        json.append('"').append(name).append("\":").append(value).append(',');
        payloadBytes += Long.BYTES;
    }

    private void text(String name, String value) {
        json.append('"').append(name).append("\":\"").append(value).append("\",");
        payloadBytes += value.length();
    }

    private void time(String name, long millis) {
        if (millis != formattedMillis) {
            formattedMillis = millis;
            formattedTime = timeAt(millis);
        }
        text(name, formattedTime);
        payloadBytes += Long.BYTES - formattedTime.length();
    }

    /**
     * Appends the last field, {@code extra}, which pads the event's values to about {@code bytes}.
     * Its length varies by a fifth either way.
     */
    private void padTo(int bytes) {
        int missing = bytes - payloadBytes;
        json.append("\"extra\":\"")
                .append(letters(missing + random.nextInt(-missing / 5, missing / 5 + 1)))
                .append('"');
    }
}
