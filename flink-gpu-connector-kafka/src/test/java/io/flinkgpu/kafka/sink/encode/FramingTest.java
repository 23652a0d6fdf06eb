package io.flinkgpu.kafka.sink.encode;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.kernel.Codec;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.StockFormat;
import io.flinkgpu.formats.TestFormats;
import io.flinkgpu.formats.decode.DecodeCheck;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RandomData;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.utils.ProjectedRowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.Utils;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Reads the record batches that the device makes of random tables with Kafka's own classes, and
 * compares them with what Flink's serializers and Kafka's partitioner give for the same rows.
 */
class FramingTest {
    private static final KernelDevice DEVICE = HostKernels.underTest();
    private static final RowType SCHEMA =
            Schemas.parse(
                    "k STRING, n BIGINT, text STRING, at TIMESTAMP_LTZ(3), headers MAP<STRING,"
                            + " BYTES>");
    private static final RecordLayout LAYOUT = new RecordLayout(5, true, 3, 4);
    private static final int MAX_RECORD_BYTES = 400_000;

    /** Reads each record batch as a broker would. */
    private static final class Broker implements RecordBatchProducer {
        final Map<Integer, List<String>> records = new HashMap<>();
        final CompressionType compression;
        final PartitionRouting routing;
        final int batchBytes;
        final long start = System.currentTimeMillis();

        Broker(CompressionType compression, PartitionRouting routing, int batchBytes) {
            this.compression = compression;
            this.routing = routing;
            this.batchBytes = batchBytes;
        }

        @Override
        public Optional<Codec> codec() {
            return compression == CompressionType.NONE
                    ? Optional.empty()
                    : Optional.of(Codec.valueOf(compression.name()));
        }

        @Override
        public int batchBytes() {
            return batchBytes;
        }

        @Override
        public int maxRecordBytes() {
            return MAX_RECORD_BYTES;
        }

        @Override
        public PartitionRouting route(int rows) {
            return routing;
        }

        @Override
        public void send(FramedRecordBatch batch) {
            assertThat(batch.isCompressed()).isEqualTo(compression != CompressionType.NONE);
            int size = DefaultRecordBatch.RECORD_BATCH_OVERHEAD + batch.sizeInBytes();
            ByteBuffer bytes =
                    ByteBuffer.allocate(size).position(DefaultRecordBatch.RECORD_BATCH_OVERHEAD);
            batch.pieces().forEach(piece -> bytes.put(piece.duplicate()));
            DefaultRecordBatch.writeHeader(
                    bytes.clear(),
                    0,
                    batch.records() - 1,
                    size,
                    RecordBatch.MAGIC_VALUE_V2,
                    compression,
                    TimestampType.CREATE_TIME,
                    batch.baseTimestamp(),
                    batch.maxTimestamp(),
                    -1,
                    (short) -1,
                    -1,
                    false,
                    false,
                    false,
                    -1,
                    batch.records());
            List<Record> found = new ArrayList<>();
            MemoryRecords.readableRecords(bytes.clear()).records().forEach(found::add);

            assertThat(found)
                    .extracting(Record::offset)
                    .isEqualTo(LongStream.range(0, batch.records()).boxed().toList());
            assertThat(found.stream().mapToLong(Record::timestamp).max())
                    .hasValue(batch.maxTimestamp());
            // Kafka's own encoding of the same records is no shorter.
            assertThat(DefaultRecordBatch.sizeInBytes(0, found))
                    .isEqualTo(DefaultRecordBatch.RECORD_BATCH_OVERHEAD + batch.recordBytes());
            assertThat(batch.records() == 1 || batch.recordBytes() <= batchBytes).isTrue();
            for (Record record : found) {
                records.computeIfAbsent(batch.partition(), none -> new ArrayList<>())
                        .add(
                                describe(
                                        Utils.toNullableArray(record.key()),
                                        Utils.toNullableArray(record.value()),
                                        record.timestamp() >= start ? null : record.timestamp(),
                                        Arrays.stream(record.headers())
                                                .map(
                                                        header ->
                                                                header.key()
                                                                        + Arrays.toString(
                                                                                header.value()))
                                                .toList()));
            }
        }

        @Override
        public void flush() {}
    }

    private static String describe(byte[] key, byte[] value, Long timestamp, List<String> headers) {
        return Arrays.asList(
                        Arrays.toString(key),
                        value == null ? null : new String(value, ISO_8859_1),
                        timestamp,
                        headers)
                .toString();
    }

    private static GenericRowData row(RandomData data) {
        Random random = data.random();
        Map<StringData, byte[]> headers = new LinkedHashMap<>();
        for (int left = random.nextInt(3); left > 0; left--) {
            headers.put(
                    data.oneIn(9) ? null : StringData.fromString("é" + left),
                    data.oneIn(5) ? null : new byte[random.nextInt(70)]);
        }
        return GenericRowData.ofKind(
                data.pick(
                        List.of(
                                RowKind.INSERT,
                                RowKind.INSERT,
                                RowKind.UPDATE_AFTER,
                                RowKind.UPDATE_BEFORE,
                                RowKind.DELETE)),
                data.oneIn(10)
                        ? null
                        : StringData.fromString(
                                "ké".repeat(random.nextInt(4))
                                        + (data.oneIn(10) ? "" : random.nextInt(50))),
                random.nextLong(),
                // The kernel leaves broken UTF-8 and very long texts to Flink.
                data.oneIn(40)
                        ? StringData.fromBytes(new byte[] {'a', (byte) 0xff})
                        : StringData.fromString(
                                "x"
                                        .repeat(
                                                data.oneIn(500)
                                                        ? random.nextInt(300_000)
                                                        : random.nextInt(150))),
                data.oneIn(4)
                        ? null
                        : TimestampData.fromEpochMillis(
                                random.nextLong(1L << random.nextInt(1, 40))),
                data.oneIn(4) ? null : new GenericMapData(headers));
    }

    private static PreparedSerializer serializer(StockFormat format, Integer... columns)
            throws Exception {
        RowType fields = Schemas.select(SCHEMA, Arrays.stream(columns).map(List::of).toList());
        PreparedSerializer serializer =
                new PreparedSerializer(
                        new MessagePart(DecodeCheck.serializer(format, fields), List.of(columns)),
                        SCHEMA);
        serializer.open(null);
        return serializer;
    }

    private static HostTable table(List<GenericRowData> rows) {
        byte[] kinds = new byte[rows.size()];
        IntStream.range(0, kinds.length)
                .forEach(row -> kinds[row] = rows.get(row).getRowKind().toByteValue());
        return HostTable.zip(
                List.of(HostTable.of(SCHEMA, rows), HostTable.of(HostColumn.ofBytes(kinds))));
    }

    private static byte[] serialize(PreparedSerializer serializer, RowData row) {
        int[] columns = serializer.columns().stream().mapToInt(Integer::intValue).toArray();
        return serializer.serializeByFlink(ProjectedRowData.from(columns).replaceRow(row));
    }

    private static String expected(GenericRowData row, byte[] key, PreparedSerializer value) {
        List<String> headers = new ArrayList<>();
        for (int entry = 0; !row.isNullAt(4) && entry < row.getMap(4).size(); entry++) {
            MapData map = row.getMap(4);
            if (!map.keyArray().isNullAt(entry) && !map.valueArray().isNullAt(entry)) {
                headers.add(
                        map.keyArray().getString(entry)
                                + Arrays.toString(map.valueArray().getBinary(entry)));
            }
        }
        boolean isTombstone =
                row.getRowKind() == RowKind.DELETE || row.getRowKind() == RowKind.UPDATE_BEFORE;
        return describe(
                key,
                isTombstone ? null : serialize(value, row),
                row.isNullAt(3) ? null : row.getTimestamp(3, 3).getMillisecond(),
                headers);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.formats.decode.DecodeCheck#seeds")
    void eachRowIsTheStockRecordInTheStockPartitionAndInOrder(long seed) throws Exception {
        RandomData data = new RandomData(seed);
        for (CompressionType compression : CompressionType.values()) {
            // No kernel writes a raw number.
            PreparedSerializer key =
                    switch (data.random().nextInt(3)) {
                        case 0 -> serializer(TestFormats.raw(), 0);
                        case 1 -> serializer(TestFormats.raw(), 1);
                        default -> serializer(TestFormats.json(), 0);
                    };
            PreparedSerializer value = serializer(TestFormats.json(), 0, 1, 2);
            int partitions = data.pick(List.of(1, 3, 8, 200));
            Broker broker =
                    new Broker(
                            compression,
                            PartitionRouting.byKey(partitions),
                            data.pick(List.of(100, 5000, 100_000)));
            List<GenericRowData> rows =
                    Stream.generate(() -> row(data))
                            .limit(data.pick(List.of(1, 65, 700, 1500)))
                            .toList();
            AtomicInteger produced = new AtomicInteger();

            new DirectProduceWriter(
                            TestEngine.get(),
                            DEVICE,
                            LAYOUT,
                            key,
                            value,
                            data.pick(List.of(20_000, 10 << 20)),
                            broker,
                            (table, count) -> Assertions.fail("The rows went to Kafka's producer."),
                            (count, encoded) -> produced.addAndGet(count))
                    .write(table(rows));

            Map<Integer, List<String>> expected = new HashMap<>();
            for (GenericRowData row : rows) {
                byte[] bytes = serialize(key, row);
                int partition =
                        bytes == null
                                ? FramedRecordBatch.ANY_PARTITION
                                : BuiltInPartitioner.partitionForKey(bytes, partitions);
                expected.computeIfAbsent(partition, none -> new ArrayList<>())
                        .add(expected(row, bytes, value));
            }
            assertThat(broker.records).isEqualTo(expected);
            assertThat(produced).hasValue(rows.size());
        }
    }

    @Test
    void aRowThatKafkaMayRefuseOrFlinkWouldMendSendsItsTableToTheProducer() throws Exception {
        StringData text = StringData.fromString("a");
        for (GenericRowData unusual :
                List.of(
                        GenericRowData.of(text, 1L, text, TimestampData.fromEpochMillis(-1), null),
                        GenericRowData.of(
                                text,
                                1L,
                                StringData.fromString("x".repeat(MAX_RECORD_BYTES)),
                                null,
                                null),
                        GenericRowData.of(
                                text,
                                1L,
                                text,
                                null,
                                new GenericMapData(
                                        Map.of(
                                                StringData.fromBytes(new byte[] {-1}),
                                                new byte[1]))))) {
            Broker broker = new Broker(CompressionType.LZ4, PartitionRouting.ANY, 1000);
            AtomicInteger left = new AtomicInteger();

            new DirectProduceWriter(
                            TestEngine.get(),
                            DEVICE,
                            LAYOUT,
                            null,
                            serializer(TestFormats.json(), 1, 2),
                            1 << 20,
                            broker,
                            (table, count) -> left.addAndGet(count),
                            (count, encoded) -> Assertions.fail("The rows were produced directly."))
                    .write(table(List.of(GenericRowData.of(text, 0L, text, null, null), unusual)));

            assertThat(left).hasValue(2);
            assertThat(broker.records).isEmpty();
        }
    }
}
