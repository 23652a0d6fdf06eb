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
 * The Python files that define a set of functions, as they are serialized into a job. Libraries
 * with the same digest are equal.
 *
 * @param files the files' contents, by their paths relative to one folder
 * @param entries the files that are searched for functions
 * @param digest a SHA-256 of the files and entries, which identifies this code
 */
@Internal
public record PythonLibrary(Map<String, byte[]> files, List<String> entries, String digest)
        implements Serializable {
    public static PythonLibrary of(SortedMap<String, byte[]> files, List<String> entries) {
        Hasher hasher = Hashing.sha256().newHasher().putString(entries.toString(), UTF_8);
        files.forEach(
                (path, bytes) ->
                        hasher.putString(path, UTF_8).putInt(bytes.length).putBytes(bytes));
        return new PythonLibrary(
                new TreeMap<>(files), List.copyOf(entries), hasher.hash().toString());
    }

    /**
     * Writes the files into a subfolder that is named after the digest, unless that exists. Returns
     * the JSON that tells a worker the folder and the entries.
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
        ObjectNode location = PythonWorker.message().put("folder", folder.toString());
        entries.forEach(location.putArray("entries")::add);
        return location;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof PythonLibrary same && digest.equals(same.digest);
    }

    @Override
    public int hashCode() {
        return digest.hashCode();
    }
}
