package io.flinkgpu.udf.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies a Python worker's output to the log, on a thread of its own, and keeps the end of that
 * output to explain a crash.
 */
final class WorkerLog {
    private static final Logger LOG = LoggerFactory.getLogger(WorkerLog.class);
    private static final int KEPT_CHARACTERS = 6000;
    private static final int MAX_LINE = 8192;

    private final StringBuilder tail = new StringBuilder();
    private final Thread reader;

    WorkerLog(InputStream output, String name) {
        reader = new Thread(() -> copy(output), name + " output");
        reader.setDaemon(true);
        reader.start();
    }

    private void copy(InputStream output) {
        try (Reader text = new BufferedReader(new InputStreamReader(output, UTF_8))) {
            StringBuilder line = new StringBuilder();
            for (int next = text.read(); next >= 0; next = text.read()) {
                if (next != '\n') {
                    line.append((char) next);
                }
                if (next == '\n' || line.length() == MAX_LINE) {
                    add(line.toString());
                    line.setLength(0);
                }
            }
            if (!line.isEmpty()) {
                add(line.toString());
            }
        } catch (IOException e) {
            LOG.debug("The worker's output has ended.", e);
        }
    }

    synchronized void add(String line) {
        LOG.info("Python: {}", line);
        tail.append('\n').append(line);
        tail.delete(0, Math.max(0, tail.length() - KEPT_CHARACTERS));
    }

    /**
     * Returns the last output as a suffix for the error message about a worker that has ended.
     * Waits up to a second for output that is still in the pipe.
     */
    String outputTail() throws InterruptedException {
        reader.join(1000);
        synchronized (this) {
            return tail.isEmpty() ? "" : " Its last output:" + tail;
        }
    }
}
