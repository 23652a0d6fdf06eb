package io.flinkgpu.tools.bench.results;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;

/**
 * The stored format of a benchmark database, whose tables are in {@code schema.sql}.
 *
 * <p>Every release opens the databases of all earlier ones. So a change needs a new version, a
 * migration here, and another file for {@code StoredDatabaseTest}.
 */
final class Schema {
    static final int VERSION = 1;

    /** "FGPU" in ASCII. */
    static final int APPLICATION_ID = 0x46475055;

    private Schema() {}

    /** Whether the file is still empty. Throws if it is neither that nor of a known version. */
    static boolean isMissing(Database database) throws SQLException, IOException {
        Path file = database.file();
        long application = database.number("PRAGMA application_id");
        long version = database.number("PRAGMA user_version");
        long bytes = Files.size(file);
        if (bytes == 0) {
            return true;
        }
        // SQLite takes a file of one byte for an empty one.
        if (bytes == 1) {
            throw new IOException(file + " is not a SQLite database.");
        }
        if (application != APPLICATION_ID || version < 1) {
            throw new IOException(file + " is another program's database, not one of benchmarks.");
        }
        if (version > VERSION) {
            throw new IOException(
                    "%s has format version %s, which needs a later flink-gpu: this one reads up to %s."
                            .formatted(file, version, VERSION));
        }
        return false;
    }

    static void create(Database database) throws SQLException, IOException {
        for (String statement : Resources.read("schema.sql").split(";\n", -1)) {
            if (!statement.isBlank()) {
                database.execute(statement);
            }
        }
        database.execute("PRAGMA application_id = " + APPLICATION_ID);
        database.execute("PRAGMA user_version = " + VERSION);
    }
}
