package io.flinkgpu.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.process.Await;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** A job on a {@link Cluster}. */
record ClusterJob(Cluster cluster, String id) {
    JsonNode get(String path) throws Exception {
        return cluster.rest.get("/jobs/" + id + path);
    }

    String state() throws Exception {
        return get("/status").path("status").asText();
    }

    /** Returns the TaskManagers that run the job's first task. */
    List<TaskManager> taskManagers() throws Exception {
        List<String> ids =
                get("/vertices/" + get("").at("/vertices/0/id").asText())
                        .findValuesAsText("taskmanager-id");
        return cluster.taskManagers.stream().filter(each -> ids.contains(each.id())).toList();
    }

    /** Returns the stack traces of the job's failures, the latest first. */
    String failures() throws Exception {
        return failuresSince(0);
    }

    /** Returns the stack traces of the failures from this time on, in epoch milliseconds. */
    String failuresSince(long millis) throws Exception {
        return FlinkRestClient.each(get("/exceptions").at("/exceptionHistory/entries"))
                .filter(entry -> entry.path("timestamp").asLong() >= millis)
                .map(entry -> entry.path("stacktrace").asText())
                .collect(Collectors.joining("\n"));
    }

    /**
     * Returns a count of checkpoints. The kind is {@code completed}, {@code failed}, {@code
     * in_progress} or {@code restored}.
     */
    int checkpoints(String kind) throws Exception {
        return get("/checkpoints").path("counts").path(kind).asInt();
    }

    /** Returns the id of the latest {@code completed} or {@code restored} checkpoint, or 0. */
    long latestCheckpoint(String kind) throws Exception {
        return get("/checkpoints").path("latest").path(kind).path("id").asLong();
    }

    /** Returns the id of a checkpoint as soon as one is in progress. */
    long awaitCheckpointInProgress() throws Exception {
        AtomicLong checkpoint = new AtomicLong();
        Await.until(
                "a checkpoint is in progress",
                Cluster.TIMEOUT,
                Duration.ofMillis(5),
                () -> {
                    JsonNode latest = get("/checkpoints").at("/history/0");
                    checkpoint.set(latest.path("id").asLong());
                    return latest.path("status").asText().equals("IN_PROGRESS");
                });
        return checkpoint.get();
    }

    /** Waits until a new JobManager has found this job, and has restored it. */
    void awaitTakeover() throws Exception {
        Await.until(
                "the new JobManager has restored the job",
                Cluster.TIMEOUT,
                Cluster.POLL_INTERVAL,
                () -> {
                    try {
                        return checkpoints("restored") > 0;
                    } catch (IOException notYet) {
                        return false;
                    }
                });
    }

    /**
     * Waits for a condition. On a timeout or a failed job, the error includes the job's failures.
     */
    void await(String what, Callable<Boolean> condition) throws Exception {
        try {
            Await.until(
                    what,
                    Cluster.TIMEOUT,
                    Cluster.POLL_INTERVAL,
                    () -> {
                        boolean failed = state().equals("FAILED");
                        boolean holds = condition.call();
                        assertThat(holds || !failed)
                                .as("The job has failed before %s.", what)
                                .isTrue();
                        return holds;
                    });
        } catch (AssertionError e) {
            throw new AssertionError(
                    e.getMessage()
                            + "\n"
                            + failures().lines().limit(80).collect(Collectors.joining("\n")),
                    e);
        }
    }

    void awaitState(String wanted) throws Exception {
        await("it is " + wanted, () -> state().equals(wanted));
    }

    void awaitCheckpoints(int more) throws Exception {
        int before = checkpoints("completed");
        await(
                more + " more checkpoints are complete",
                () -> checkpoints("completed") >= before + more);
    }

    void cancel() throws Exception {
        cluster.rest.send("PATCH", "/jobs/" + id, Map.of());
        awaitState("CANCELED");
    }

    /** Stops the job with a savepoint, and returns the savepoint's path. */
    String stop(SavepointFormatType format) throws Exception {
        String request =
                "/savepoints/"
                        + cluster.rest
                                .send(
                                        "POST",
                                        "/jobs/" + id + "/stop",
                                        Map.of("formatType", format.name()))
                                .path("request-id")
                                .asText();
        await(
                "the savepoint is written",
                () -> get(request).at("/status/id").asText().equals("COMPLETED"));
        JsonNode result = get(request).path("operation");
        assertThat(result.has("location")).as("%s", result).isTrue();
        awaitState("FINISHED");
        return result.path("location").asText();
    }
}
