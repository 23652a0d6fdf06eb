package io.flinkgpu.udf.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hasher;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hashing;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.jspecify.annotations.Nullable;

/**
 * The files that some functions come from, as they travel in a job.
 *
 * @param files by their paths relative to one folder
 * @param entries those of them whose functions are registered
 * @param digest tells this code from any other
 */
@Internal
public record Library(Map<String, byte[]> files, List<String> entries, String digest)
        implements Serializable {
    public static Library of(SortedMap<String, byte[]> files, List<String> entries) {
        Hasher hasher = Hashing.sha256().newHasher().putString(entries.toString(), UTF_8);
        files.forEach(
                (path, bytes) ->
                        hasher.putString(path, UTF_8).putInt(bytes.length).putBytes(bytes));
        return new Library(new TreeMap<>(files), List.copyOf(entries), hasher.hash().toString());
    }

    /**
     * Writes the files below a folder, unless they are there, and says where a worker finds them.
     */
    ObjectNode unpack(Path parent) throws IOException {
        Path folder = parent.resolve(digest);
        if (Files.notExists(folder)) {
            for (Map.Entry<String, byte[]> file : files.entrySet()) {
                Path target = folder.resolve(file.getKey());
                Files.createDirectories(target.getParent());
                Files.write(target, file.getValue());
            }
        }
        ObjectNode place = Worker.message().put("folder", folder.toString());
        entries.forEach(place.putArray("entries")::add);
        return place;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Library same && digest.equals(same.digest);
    }

    @Override
    public int hashCode() {
        return digest.hashCode();
    }
}
