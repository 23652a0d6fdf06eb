package io.flinkgpu.kafka.source.fetch;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.luben.zstd.ZstdCompressCtx;
import io.flinkgpu.testing.internal.RandomData;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.zip.GZIPOutputStream;
import net.jpountz.lz4.LZ4FrameOutputStream;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.SimpleRecord;
import org.apache.kafka.common.utils.ByteBufferOutputStream;
import org.apache.kafka.common.utils.Utils;
import org.xerial.snappy.Snappy;

/** Makes random record batches, compressed as different clients do it, and damages them. */
final class CompressedBatches {
    private static final int LENGTH_AT = 8;
    private static final int LOG_OVERHEAD = 12;
    private static final int CODEC_AT = 22;

    private CompressedBatches() {}

    private interface Compressor {
        byte[] compress(byte[] records, RandomData data) throws IOException;
    }

    @SuppressWarnings("ImmutableEnumChecker") // The compressors have no state.
    enum Producer {
        JAVA_GZIP(
                CompressionType.GZIP,
                (bytes, data) ->
                        byKafka(
                                Compression.gzip().level(data.pick(List.of(1, 6, 9))).build(),
                                bytes)),
        JAVA_SNAPPY(
                CompressionType.SNAPPY,
                (bytes, data) -> byKafka(Compression.snappy().build(), bytes)),
        JAVA_LZ4(
                CompressionType.LZ4,
                (bytes, data) ->
                        byKafka(Compression.lz4().level(data.pick(List.of(9, 12))).build(), bytes)),
        JAVA_ZSTD(
                CompressionType.ZSTD,
                (bytes, data) ->
                        byKafka(
                                Compression.zstd()
                                        .level(data.pick(List.of(-5, 1, 3, 3, 7)))
                                        .build(),
                                bytes)),
        /** As librdkafka writes it. */
        BARE_SNAPPY(CompressionType.SNAPPY, (bytes, data) -> Snappy.compress(bytes)),
        LZ4_WITH_SIZE_AND_CHECKSUM(CompressionType.LZ4, (bytes, data) -> lz4Frame(bytes)),
        ZSTD_WITH_SIZE(CompressionType.ZSTD, CompressedBatches::zstdFrame),
        GZIP_IN_MANY_BLOCKS(CompressionType.GZIP, CompressedBatches::flushedGzip);

        private final CompressionType codec;
        private final Compressor compressor;

        Producer(CompressionType codec, Compressor compressor) {
            this.codec = codec;
            this.compressor = compressor;
        }

        /** Returns a record batch with about {@code bytes} bytes of records. */
        byte[] batch(RandomData data, int bytes) throws IOException {
            byte[] plain = plainBatch(data, bytes);
            byte[] body =
                    compressor.compress(
                            Arrays.copyOfRange(plain, RecordBatchHeader.BYTES, plain.length), data);
            byte[] batch = withLength(plain, RecordBatchHeader.BYTES + body.length);
            System.arraycopy(body, 0, batch, RecordBatchHeader.BYTES, body.length);
            batch[CODEC_AT] |= codec.id;
            return WalkCheck.resealed(batch);
        }
    }

    private static byte[] withLength(byte[] batch, int length) {
        return ByteBuffer.wrap(Arrays.copyOf(batch, length))
                .putInt(LENGTH_AT, length - LOG_OVERHEAD)
                .array();
    }

    private static byte[] plainBatch(RandomData data, int bytes) {
        Random random = data.random();
        int mixture = random.nextInt(6);
        List<SimpleRecord> records = new ArrayList<>();
        for (int left = bytes; left > 0; ) {
            byte[] value =
                    value(
                            random,
                            Math.min(left, 1 + random.nextInt(data.oneIn(30) ? bytes : 400)),
                            mixture < 4 ? mixture : random.nextInt(4));
            records.add(
                    new SimpleRecord(
                            1_700_000_000_000L + random.nextInt(100),
                            data.oneIn(2) ? null : value(random, random.nextInt(9), 0),
                            data.oneIn(20) ? null : value,
                            data.oneIn(8)
                                    ? new Header[] {
                                        new RecordHeader("h", data.oneIn(2) ? null : new byte[2])
                                    }
                                    : new Header[0]));
            left -= value.length + 8;
        }
        return Utils.toArray(
                MemoryRecords.withRecords(Compression.NONE, records.toArray(SimpleRecord[]::new))
                        .buffer());
    }

    /**
     * Returns JSON-like text, noise, short repetitions or skewed bytes, depending on {@code kind}.
     */
    private static byte[] value(Random random, int length, int kind) {
        byte[] value = new byte[length];
        if (kind == 0) {
            StringBuilder text = new StringBuilder();
            while (text.length() < length) {
                text.append("{\"field")
                        .append(random.nextInt(5))
                        .append("\":")
                        .append(random.nextInt(100_000))
                        .append("},");
            }
            return text.substring(0, length).getBytes(UTF_8);
        }
        int period = 1 + random.nextInt(40);
        for (int at = 0; at < length; at++) {
            value[at] =
                    (byte)
                            (kind == 1
                                    ? random.nextInt()
                                    : kind == 2
                                            ? at % period
                                            : Integer.numberOfTrailingZeros(random.nextInt())
                                                    * (1 + at % 2));
        }
        return value;
    }

    private static byte[] byKafka(Compression codec, byte[] bytes) throws IOException {
        ByteBufferOutputStream compressed = new ByteBufferOutputStream(bytes.length);
        try (OutputStream out = codec.wrapForOutput(compressed, RecordBatch.MAGIC_VALUE_V2)) {
            out.write(bytes);
        }
        return Utils.toArray(compressed.buffer().flip());
    }

    private static byte[] lz4Frame(byte[] bytes) throws IOException {
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        try (OutputStream out =
                new LZ4FrameOutputStream(
                        compressed,
                        LZ4FrameOutputStream.BLOCKSIZE.SIZE_256KB,
                        bytes.length,
                        LZ4FrameOutputStream.FLG.Bits.BLOCK_INDEPENDENCE,
                        LZ4FrameOutputStream.FLG.Bits.CONTENT_SIZE,
                        LZ4FrameOutputStream.FLG.Bits.CONTENT_CHECKSUM)) {
            out.write(bytes);
        }
        return compressed.toByteArray();
    }

    private static byte[] zstdFrame(byte[] bytes, RandomData data) {
        try (ZstdCompressCtx zstd = new ZstdCompressCtx()) {
            return zstd.setLevel(data.pick(List.of(1, 3, 13, 19)))
                    .setChecksum(data.oneIn(2))
                    .compress(bytes);
        }
    }

    /** Each flush ends a block and adds an empty stored one. */
    private static byte[] flushedGzip(byte[] bytes, RandomData data) throws IOException {
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(compressed, true)) {
            for (int at = 0; at < bytes.length; ) {
                int length =
                        Math.min(
                                bytes.length - at, 1 + data.random().nextInt(bytes.length / 2 + 1));
                out.write(bytes, at, length);
                out.flush();
                at += length;
            }
        }
        return compressed.toByteArray();
    }

    /** Returns a copy with changed bytes, mostly near the codec's headers, or of another length. */
    static byte[] damaged(byte[] sound, RandomData data) {
        Random random = data.random();
        int length =
                data.oneIn(10)
                        ? Math.max(
                                RecordBatchHeader.BYTES + 1, sound.length + random.nextInt(-9, 9))
                        : sound.length;
        byte[] batch = withLength(sound, length);
        for (int left = random.nextInt(length == sound.length ? 1 : 0, 3); left > 0; left--) {
            int at =
                    switch (random.nextInt(8)) {
                        case 0 -> random.nextInt(WalkCheck.CHECKED_FROM, length);
                        case 1 -> Math.max(RecordBatchHeader.BYTES, length - random.nextInt(1, 16));
                        case 2, 3 ->
                                Math.min(length - 1, RecordBatchHeader.BYTES + random.nextInt(60));
                        default -> random.nextInt(RecordBatchHeader.BYTES, length);
                    };
            batch[at] =
                    (byte)
                            (data.oneIn(2)
                                    ? batch[at] ^ (1 << random.nextInt(8))
                                    : data.oneIn(2) ? random.nextInt(-2, 5) : random.nextInt());
        }
        return batch;
    }
}
