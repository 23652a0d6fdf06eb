package io.flinkgpu.sql;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Predicate;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.apache.flink.annotation.Internal;

/**
 * Builds the planner jar that the installer puts into a Flink home, from our classes and that
 * home's own planner loader. The home's loader is used because a planner does not fit the runtime
 * of another patch release. The installer runs this class without Flink on the class path.
 */
@Internal
public final class PlannerJar {
    private PlannerJar() {}

    /** Takes three paths: our jar, a jar with the stock planner loader, and the jar to write. */
    public static void main(String[] arguments) {
        try (ZipOutputStream out =
                new ZipOutputStream(
                        new BufferedOutputStream(Files.newOutputStream(Path.of(arguments[2]))))) {
            Set<String> written = new HashSet<>();
            // Our jar is copied first, so its service file of factories replaces the loader's.
            copy(arguments[0], out, written::add);
            copy(arguments[1], out, name -> !name.startsWith("io/flinkgpu/") && written.add(name));
        } catch (IOException e) {
            System.err.printf("Cannot build %s from %s: %s%n", arguments[2], arguments[1], e);
            System.exit(1);
        }
    }

    private static void copy(String jar, ZipOutputStream out, Predicate<String> wanted)
            throws IOException {
        try (ZipFile in = new ZipFile(jar)) {
            for (ZipEntry entry : Collections.list(in.entries())) {
                if (wanted.test(entry.getName())) {
                    out.putNextEntry(new ZipEntry(entry.getName()));
                    in.getInputStream(entry).transferTo(out);
                }
            }
        }
    }
}
