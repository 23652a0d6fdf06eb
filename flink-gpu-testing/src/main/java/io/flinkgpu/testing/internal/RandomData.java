package io.flinkgpu.testing.internal;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.jspecify.annotations.Nullable;

/** Generates seeded random types and values, with many edge cases of each type. */
@Internal
public final class RandomData {
    /** A schema with one column of each type that tables support. */
    public static final RowType ALL_TYPES =
            Schemas.parse(
                    """
                    flag BOOLEAN, tiny TINYINT, small SMALLINT, whole INT, big BIGINT, single FLOAT,
                    twice DOUBLE, money DECIMAL(10, 2), wide DECIMAL(38, 10), text STRING, blob BYTES,
                    birthday DATE, clock TIME, stamp TIMESTAMP(9), instant TIMESTAMP_LTZ(3),
                    nested ROW<id INT, name STRING, deeper ROW<tags ARRAY<STRING>>>,
                    list ARRAY<ROW<x DOUBLE, ys ARRAY<INT>>>, lookup MAP<STRING, DECIMAL(5, 1)>\
                    """);

    private static final List<String> TEXTS =
            List.of(
                    "",
                    " ",
                    "a",
                    "b",
                    "ab",
                    "A",
                    "null",
                    "true",
                    "12",
                    "é",
                    "ß",
                    "日本語",
                    "😀",
                    "\"quoted\"",
                    "back\\slash",
                    "line\nbreak\t",
                    "\u0001",
                    "/",
                    "0123456789abcdefg");
    private static final List<Double> DOUBLES =
            List.of(
                    0.0,
                    -0.0,
                    1.0,
                    -1.0,
                    0.1,
                    0.3,
                    1e300,
                    Double.MIN_VALUE,
                    Double.MAX_VALUE,
                    Double.NaN,
                    Double.POSITIVE_INFINITY,
                    Double.NEGATIVE_INFINITY);
    private static final long FIRST_DAY = LocalDate.of(1, 1, 1).toEpochDay();
    private static final long LAST_DAY = LocalDate.of(9999, 12, 31).toEpochDay();
    private static final long DAY_MILLIS = Duration.ofDays(1).toMillis();

    private final Random random;

    public RandomData(long seed) {
        this.random = new Random(seed);
    }

    public Random random() {
        return random;
    }

    public <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    public boolean oneIn(int cases) {
        return random.nextInt(cases) == 0;
    }

    /** Returns a random row type that is nested at most this deep. */
    public RowType schema(int depth) {
        List<String> names =
                IntStream.range(0, 1 + random.nextInt(5))
                        .mapToObj(
                                index ->
                                        pick(List.of("f", "field", "Größe ", "a.b", "q\"")) + index)
                        .toList();
        return Schemas.of(names, names.stream().map(name -> type(depth)).toList());
    }

    private LogicalType type(int depth) {
        if (depth > 0 && oneIn(3)) {
            return switch (random.nextInt(3)) {
                case 0 -> schema(depth - 1);
                case 1 -> new ArrayType(type(depth - 1));
                default -> new MapType(VarCharType.STRING_TYPE, type(depth - 1));
            };
        }
        LogicalType type =
                pick(
                        ALL_TYPES.getChildren().stream()
                                .filter(each -> each.getChildren().isEmpty())
                                .toList());
        return type instanceof DecimalType ? decimalType() : type;
    }

    public DecimalType decimalType() {
        int precision = 1 + random.nextInt(DecimalType.MAX_PRECISION);
        return new DecimalType(precision, random.nextInt(precision + 1));
    }

    public HostTable table(RowType schema, int rows) {
        return HostTable.of(schema, Stream.generate(() -> row(schema)).limit(rows).toList());
    }

    public GenericRowData row(RowType schema) {
        return GenericRowData.of(schema.getChildren().stream().map(this::valueOrNull).toArray());
    }

    private @Nullable Object valueOrNull(LogicalType type) {
        return oneIn(8) ? null : value(type);
    }

    /** Returns a random non-null value in the internal form of {@link RowData}. */
    public Object value(LogicalType type) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> random.nextBoolean();
            case TINYINT -> (byte) integer(Byte.SIZE);
            case SMALLINT -> (short) integer(Short.SIZE);
            case INTEGER -> (int) integer(Integer.SIZE);
            case BIGINT -> integer(Long.SIZE);
            case FLOAT -> (float) floating();
            case DOUBLE -> floating();
            case DECIMAL -> decimal((DecimalType) type);
            case CHAR, VARCHAR -> text();
            case BINARY, VARBINARY -> bytes();
            case DATE -> (int) day();
            case TIME_WITHOUT_TIME_ZONE -> 1000 * random.nextInt(86_400);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    TimestampData.fromEpochMillis(
                            day() * DAY_MILLIS + (oneIn(2) ? 0 : random.nextLong(DAY_MILLIS)),
                            LogicalTypeChecks.getPrecision(type) < 9 || oneIn(2)
                                    ? 0
                                    : random.nextInt(1_000_000));
            case ROW -> row((RowType) type);
            case ARRAY ->
                    new GenericArrayData(
                            Stream.generate(() -> valueOrNull(type.getChildren().get(0)))
                                    .limit(random.nextInt(4))
                                    .toArray());
            case MAP -> map((MapType) type);
            default -> throw new IllegalArgumentException("No column has type " + type);
        };
    }

    private long integer(int bits) {
        return switch (random.nextInt(6)) {
            case 0 -> (oneIn(2) ? Long.MIN_VALUE : Long.MAX_VALUE) >> (Long.SIZE - bits);
            case 1, 2 -> random.nextLong() >> (Long.SIZE - 1 - random.nextInt(bits));
            default -> random.nextInt(-3, 8);
        };
    }

    private double floating() {
        return switch (random.nextInt(4)) {
            case 0 -> pick(DOUBLES);
            case 1 -> random.nextInt(-1000, 1000) / 100.0;
            case 2 -> random.nextGaussian() * 1000;
            default -> Math.scalb(random.nextDouble(-1, 1), random.nextInt(-1074, 1024));
        };
    }

    private DecimalData decimal(DecimalType type) {
        BigInteger limit =
                BigInteger.TEN.pow(
                        oneIn(2) ? type.getPrecision() : 1 + random.nextInt(type.getPrecision()));
        BigInteger unscaled =
                oneIn(10) ? limit.subtract(BigInteger.ONE) : new BigInteger(160, random).mod(limit);
        return DecimalData.fromBigDecimal(
                new BigDecimal(oneIn(3) ? unscaled.negate() : unscaled, type.getScale()),
                type.getPrecision(),
                type.getScale());
    }

    private StringData text() {
        return StringData.fromString(
                oneIn(2) ? pick(TEXTS) : pick(TEXTS) + pick(TEXTS) + pick(TEXTS));
    }

    private byte[] bytes() {
        byte[] bytes = new byte[random.nextInt(oneIn(2) ? 2 : 20)];
        random.nextBytes(bytes);
        return bytes;
    }

    private long day() {
        return oneIn(2)
                ? random.nextInt(-2, 3)
                : oneIn(10)
                        ? pick(List.of(FIRST_DAY, LAST_DAY))
                        : random.nextLong(FIRST_DAY, LAST_DAY);
    }

    private MapData map(MapType type) {
        Map<Object, @Nullable Object> entries = new HashMap<>();
        for (int left = random.nextInt(4); left > 0; left--) {
            entries.put(value(type.getKeyType()), valueOrNull(type.getValueType()));
        }
        return new GenericMapData(entries);
    }
}
