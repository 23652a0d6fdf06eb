package io.flinkgpu.benchmarks.jobs;

import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import org.apache.flink.api.common.JobID;

/** Says which step of a benchmark runs. On a terminal it is one line, which is kept up to date. */
final class Progress {
    private static final String CLEAR_LINE = "\r\033[K";

    private final PrintWriter out;
    private final boolean terminal;
    private final int steps;
    private final long start = System.nanoTime();
    private int step;
    private String doing = "";

    Progress(PrintWriter out, boolean terminal, int steps) {
        this.out = out;
        this.terminal = terminal;
        this.steps = steps;
    }

    void next(String description) {
        step++;
        doing = description;
        if (terminal) {
            show("");
        } else {
            out.println(line(""));
        }
    }

    void skip(int count) {
        step += count;
    }

    /** Shows how far the job of this step has come. */
    void reading(JobID job) {
        if (terminal) {
            show(String.format(Locale.ROOT, ": %,d events", Measurement.eventsRead(job)));
        }
    }

    /** Makes way for other output. */
    void clear() {
        if (terminal) {
            out.print(CLEAR_LINE);
            out.flush();
        }
    }

    private void show(String detail) {
        out.print(CLEAR_LINE + line(detail));
        out.flush();
    }

    private String line(String detail) {
        Duration passed = Duration.ofNanos(System.nanoTime() - start);
        return String.format(
                Locale.ROOT,
                "[%d/%d, %d:%02d] %s%s",
                step,
                steps,
                passed.toMinutes(),
                passed.toSecondsPart(),
                doing,
                detail);
    }
}
