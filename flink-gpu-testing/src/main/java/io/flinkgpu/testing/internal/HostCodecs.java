package io.flinkgpu.testing.internal;

import com.github.luben.zstd.Zstd;
import io.flinkgpu.core.kernel.Codec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.zip.GZIPOutputStream;
import net.jpountz.lz4.LZ4Factory;
import org.xerial.snappy.Snappy;

/** Stands in for nvCOMP on the host, with the compression libraries that Kafka's clients use. */
final class HostCodecs {
    private HostCodecs() {}

    static byte[] compress(Codec codec, byte[] bytes) {
        try {
            return switch (codec) {
                case LZ4 -> LZ4Factory.fastestInstance().fastCompressor().compress(bytes);
                case SNAPPY -> Snappy.compress(bytes);
                case ZSTD -> Zstd.compress(bytes);
                case GZIP -> gzip(bytes);
            };
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static byte[] gzip(byte[] bytes) throws IOException {
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(compressed)) {
            out.write(bytes);
        }
        return compressed.toByteArray();
    }
}
