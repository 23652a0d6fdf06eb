package io.flinkgpu.core.engine.cudf;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.Chunk;
import io.flinkgpu.core.kernel.Codec;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.system.Natives;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/**
 * Compresses through the C API of nvCOMP 5, which is linked into cuDF's library. cuDF's own Java
 * classes for it lack Snappy and gzip, and ignore each chunk's status.
 *
 * <p>Each function takes a 64-byte struct of options by value. On x86-64, the only platform that
 * cuDF's jar has, that lies on the stack behind any arguments beyond the six in registers. So the
 * functions are bound with plain numbers, and {@link #call} puts the struct's words in that place.
 */
final class Nvcomp {
    private static final int REGISTERS = 6;
    private static final int OPTION_WORDS = 8;

    /** gzip's first option. Its 0 would only code the bytes, and find no repetitions. */
    private static final long FASTEST_DEFLATE = 1;

    /** The work spaces of one codec's calls together take at most this fraction of the device. */
    private static final int DEVICE_SHARE = 3;

    private final Engine engine;
    private final Codec codec;

    /**
     * How many calls fit at once. zstd takes a work space for each multiprocessor, 1.1 GB on an
     * H100.
     */
    private final int calls;

    private final Semaphore turns;

    Nvcomp(Engine engine, Codec codec) {
        this.engine = engine;
        this.codec = codec;
        long leastTempBytes = Math.max(1, tempBytes(1, 1024, 1024));
        this.calls =
                (int)
                        Math.min(
                                Integer.MAX_VALUE,
                                engine.memory().guard().memory().limit()
                                        / DEVICE_SHARE
                                        / leastTempBytes);
        this.turns = new Semaphore(Math.max(1, calls));
    }

    boolean hasRoom() {
        return calls > 0;
    }

    /** The work space for so many chunks, the largest and the total of their sizes. */
    private long tempBytes(int count, long largest, long total) {
        return ask("GetTempSizeAsync", answer -> new long[] {count, largest, answer, total});
    }

    /** Calls a function that writes one number to the address among its arguments. */
    private long ask(String step, LongFunction<long[]> arguments) {
        try (HostBuffer answer = engine.memory().allocateHost(Long.BYTES)) {
            call(step, arguments.apply(answer.address()));
            return answer.bytes().getLong(0);
        }
    }

    /** As {@link KernelDevice#compress}. */
    List<Chunk> compress(KernelDevice device, long stream, List<Chunk> chunks, Scope scope) {
        int count = chunks.size();
        long largest = chunks.stream().mapToLong(Chunk::length).max().orElseThrow();
        long total = chunks.stream().mapToLong(Chunk::length).sum();
        long tempBytes = tempBytes(count, largest, total);
        long slotBytes =
                DeviceLayout.padded(
                        ask("GetMaxOutputChunkSize", answer -> new long[] {largest, answer}));
        long slots = scope.own(device.allocate(count * slotBytes)).address();

        int arrayBytes = count * Long.BYTES;
        ByteBuffer arrays = ByteBuffer.allocate(3 * arrayBytes).order(LITTLE_ENDIAN);
        chunks.forEach(chunk -> arrays.putLong(chunk.address()));
        chunks.forEach(chunk -> arrays.putLong(chunk.length()));
        IntStream.range(0, count).forEach(chunk -> arrays.putLong(slots + chunk * slotBytes));

        turns.acquireUninterruptibly();
        try (Resource turn = turns::release;
                Scope work = new Scope()) {
            long inputs = device.upload(arrays.flip(), work);
            long temp = work.own(device.allocate(DeviceLayout.padded(tempBytes))).address();
            int resultBytes = arrayBytes + count * Integer.BYTES;
            long lengths = work.own(device.allocate(resultBytes)).address();
            long statuses = lengths + arrayBytes;
            device.zero(lengths, resultBytes);
            call(
                    "Async",
                    new long[] {
                        inputs,
                        inputs + arrayBytes,
                        largest,
                        count,
                        temp,
                        tempBytes,
                        inputs + 2L * arrayBytes,
                        lengths
                    },
                    statuses,
                    stream);
            device.sleepUntilDone();
            ByteBuffer results = device.read(lengths, resultBytes);
            List<Chunk> compressed = new ArrayList<>(count);
            for (int chunk = 0; chunk < count; chunk++) {
                check(results.getInt(arrayBytes + chunk * Integer.BYTES), "a chunk");
                compressed.add(
                        new Chunk(
                                slots + chunk * slotBytes,
                                Math.toIntExact(results.getLong(chunk * Long.BYTES))));
            }
            return compressed;
        }
    }

    /**
     * @param before the arguments that go into registers, and those on the stack before the options
     * @param after those on the stack behind the options
     */
    private void call(String step, long[] before, long... after) {
        int optionsAt = Math.max(REGISTERS, before.length);
        long[] words = Arrays.copyOf(before, optionsAt + OPTION_WORDS + after.length);
        words[optionsAt] = codec == Codec.GZIP ? FASTEST_DEFLATE : 0;
        System.arraycopy(after, 0, words, optionsAt + OPTION_WORDS, after.length);
        String algorithm =
                switch (codec) {
                    case LZ4 -> "LZ4";
                    case SNAPPY -> "Snappy";
                    case ZSTD -> "Zstd";
                    case GZIP -> "Gzip";
                };
        String function = "nvcompBatched" + algorithm + "Compress" + step;
        // cuDF has loaded the library and deleted its file. The loader still knows its name.
        check(Natives.call("libcudf.so", function, words), function);
    }

    private void check(int status, String what) {
        checkState(
                status == 0,
                "Compressing with %s failed: %s has nvCOMP's status %s.",
                codec,
                what,
                status);
    }
}
