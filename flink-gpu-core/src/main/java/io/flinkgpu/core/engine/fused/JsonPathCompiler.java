package io.flinkgpu.core.engine.fused;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Compiles a path of JSON_VALUE for json_value.cuh. Only member names and array indexes are
 * supported.
 */
final class JsonPathCompiler {
    private static final Pattern ROOT = Pattern.compile("(?i)(\\s*(strict|lax)\\s+)?\\$");
    private static final Pattern STEP =
            Pattern.compile(
                    "\\.([\\p{L}\\p{N}_-]+)|\\['([^'\"\\\\,\\[\\]]+)']|\\[\"([^'\"\\\\,\\[\\]]+)\"]|\\[([0-9]{1,9})]");
    private static final int INDEX_GROUP = 4;

    private JsonPathCompiler() {}

    /** Returns the compiled path, or empty if it has anything but plain names and indexes. */
    static Optional<byte[]> compile(String path) {
        Matcher root = ROOT.matcher(path);
        if (!root.lookingAt()) {
            return Optional.empty();
        }
        ByteBuffer words = ByteBuffer.allocate(8 * path.length()).order(LITTLE_ENDIAN);
        Matcher step = STEP.matcher(path);
        for (int at = root.end(); at < path.length(); at = step.end()) {
            if (!step.region(at, path.length()).lookingAt()) {
                return Optional.empty();
            } else if (step.group(INDEX_GROUP) != null) {
                words.putInt(Integer.parseInt(step.group(INDEX_GROUP)));
            } else {
                byte[] name =
                        IntStream.range(1, INDEX_GROUP)
                                .mapToObj(step::group)
                                .filter(Objects::nonNull)
                                .findAny()
                                .orElseThrow()
                                .getBytes(UTF_8);
                words.putInt(-name.length).put(name).put(new byte[-name.length & 3]);
            }
        }
        return Optional.of(Arrays.copyOf(words.array(), words.position()));
    }
}
