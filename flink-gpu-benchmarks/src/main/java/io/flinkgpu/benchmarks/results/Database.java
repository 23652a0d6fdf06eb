package io.flinkgpu.benchmarks.results;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.sqlite.SQLiteConfig;
import org.sqlite.SQLiteErrorCode;
import org.sqlite.SQLiteOpenMode;

/**
 * A connection to a SQLite file, with prepared statements, transactions, and errors that name the
 * file. It is not thread-safe.
 */
final class Database implements AutoCloseable {
    /** How long to wait for another process's transaction. */
    private static final Duration BUSY_TIMEOUT = Duration.ofSeconds(60);

    interface Work<T> {
        T run() throws SQLException, IOException;
    }

    interface Change {
        void run() throws SQLException, IOException;
    }

    interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    private final Path file;
    private final Connection connection;

    Database(Path file, boolean create) throws IOException {
        this.file = file;
        SQLiteConfig config = new SQLiteConfig();
        config.setBusyTimeout((int) BUSY_TIMEOUT.toMillis());
        config.enforceForeignKeys(true);
        if (!create) {
            config.resetOpenMode(SQLiteOpenMode.CREATE);
        }
        try {
            // In a plain path the driver would take what follows a question mark for options.
            connection = config.createConnection("jdbc:sqlite:" + file.toUri());
        } catch (SQLException e) {
            throw explain(e);
        }
    }

    Path file() {
        return file;
    }

    /** Runs the work in a read transaction, so that it sees one snapshot of the file. */
    <T> T read(Work<T> work) throws IOException {
        return transaction("BEGIN", work);
    }

    /**
     * Runs the change in a transaction that takes the write lock at once. SQLite would fail without
     * waiting if a read lock had to be upgraded while another process writes.
     */
    void write(Change change) throws IOException {
        transaction(
                "BEGIN IMMEDIATE",
                () -> {
                    change.run();
                    return true;
                });
    }

    /** Writes a consistent snapshot of the database to another file, which must be empty. */
    void copyTo(Path copy) throws IOException {
        try {
            execute("VACUUM INTO ?", copy.toString());
        } catch (SQLException e) {
            throw explain(e);
        }
    }

    private <T> T transaction(String begin, Work<T> work) throws IOException {
        try {
            execute(begin);
            try {
                T result = work.run();
                execute("COMMIT");
                return result;
            } catch (Throwable failure) {
                rollBack(failure);
                throw failure;
            }
        } catch (SQLException e) {
            throw explain(e);
        }
    }

    private void rollBack(Throwable failure) {
        try {
            execute("ROLLBACK");
        } catch (SQLException e) {
            // After some failures SQLite has rolled back by itself.
            failure.addSuppressed(e);
        }
    }

    void execute(String sql, @Nullable Object... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, values);
            statement.execute();
        }
    }

    <T> List<T> rows(String sql, RowReader<T> reader, @Nullable Object... values)
            throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, values);
            try (ResultSet row = statement.executeQuery()) {
                List<T> rows = new ArrayList<>();
                while (row.next()) {
                    rows.add(reader.read(row));
                }
                return rows;
            }
        }
    }

    /** Runs a statement that returns one number, and returns that number. */
    long number(String sql, @Nullable Object... values) throws SQLException {
        return rows(sql, row -> row.getLong(1), values).get(0);
    }

    private static void bind(PreparedStatement statement, @Nullable Object... values)
            throws SQLException {
        for (int index = 0; index < values.length; index++) {
            statement.setObject(index + 1, values[index]);
        }
    }

    private IOException explain(SQLException failure) {
        String cause =
                switch (SQLiteErrorCode.getErrorCode(failure.getErrorCode())) {
                    case SQLITE_NOTADB -> "is not a SQLite database";
                    case SQLITE_CORRUPT -> "is damaged";
                    case SQLITE_CANTOPEN -> "cannot be opened: check its name and permissions";
                    case SQLITE_READONLY ->
                            "cannot be written, because it or its folder is read-only";
                    case SQLITE_FULL -> "cannot be written, because its disk is full";
                    case SQLITE_BUSY ->
                            "has been locked by another process for "
                                    + BUSY_TIMEOUT.toSeconds()
                                    + " s";
                    default -> "cannot be used: " + failure.getMessage();
                };
        // Suppressed and not the cause, since the command line prints the message of each cause.
        IOException explained = new IOException(file + " " + cause + ".");
        explained.addSuppressed(failure);
        return explained;
    }

    @Override
    public void close() throws IOException {
        try {
            connection.close();
        } catch (SQLException e) {
            throw explain(e);
        }
    }
}
