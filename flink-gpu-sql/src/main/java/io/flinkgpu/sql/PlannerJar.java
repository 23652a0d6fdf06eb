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
 * Makes the installed planner jar of our classes and a Flink home's own planner loader. A planner
 * does not fit the runtime of another patch release. The installer runs this without Flink.
 */
@Internal
public final class PlannerJar {
    private PlannerJar() {}

    /** Takes our jar, one with the stock loader, and the jar to write. */
    public static void main(String[] arguments) {
        try (ZipOutputStream out =
                new ZipOutputStream(
                        new BufferedOutputStream(Files.newOutputStream(Path.of(arguments[2]))))) {
            Set<String> written = new HashSet<>();
            // Ours comes first, so its list of factories takes the place of the loader's.
            copy(arguments[0], out, written::add);
            copy(arguments[1], out, name -> !name.startsWith("io/flinkgpu/") && written.add(name));
        } catch (IOException e) {
            System.err.printf("Cannot make %s of %s: %s%n", arguments[2], arguments[1], e);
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
