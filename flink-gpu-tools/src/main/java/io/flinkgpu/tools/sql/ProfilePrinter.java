package io.flinkgpu.tools.sql;

import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.profile.JobProfile;
import io.flinkgpu.tools.profile.ProfileTable;
import java.io.PrintWriter;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.JobID;

/**
 * Prints the profiles of a script's jobs for {@code --profile}: each when its job has ended, or
 * when the user interrupts the command.
 *
 * <p>{@link SqlCommand} owns it and closes it before the cluster. The command's thread and a
 * shutdown hook both call it.
 */
final class ProfilePrinter implements AutoCloseable {
    private final LocalFlink flink;
    private final PrintWriter out;
    private final Map<JobID, String> unprinted = new LinkedHashMap<>();

    private final Thread onInterrupt = new Thread(this::printAll, "Print the profiles");

    ProfilePrinter(LocalFlink flink, PrintWriter out) {
        this.flink = flink;
        this.out = out;
        Runtime.getRuntime().addShutdownHook(onInterrupt);
    }

    /**
     * Registers a job whose profile is to be printed.
     *
     * @param place the file and line of the job's statement
     */
    synchronized void watch(JobID job, String place) {
        unprinted.put(job, place);
    }

    synchronized void print(JobID job) {
        String place = unprinted.remove(job);
        if (place != null) {
            out.println(place + ": time by stage");
            ProfileTable.print(JobProfile.of(flink, job), out);
        }
    }

    private synchronized void printAll() {
        List.copyOf(unprinted.keySet()).forEach(this::print);
    }

    @Override
    public void close() {
        printAll();
        try {
            Runtime.getRuntime().removeShutdownHook(onInterrupt);
        } catch (IllegalStateException whileTheProcessEnds) {
            // The JVM is shutting down, so the hook cannot be removed any more.
        }
    }
}
