package io.flinkgpu.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.TestPython;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * {@code -Dflinkgpu.test.faults=24} is the long form, and {@code flinkgpu.test.fault-seed} orders
 * them.
 */
class FaultTest {
    private enum Fault {
        TASK_MANAGER,
        TASK_MANAGER_IN_CHECKPOINT,
        BROKER,
        PYTHON_WORKER,
        RESCALE
    }

    private static final List<Integer> PARALLELISMS = List.of(2, 3, 1);
    private static final String JAR = "job.jar";

    private final long seed = Long.getLong("flinkgpu.test.fault-seed", 1);
    private final Random random = new Random(seed);

    private Cluster cluster;
    private EmbeddedKafka kafka;
    private List<String> statements;
    private ClusterJob job;
    private int rescales;

    @Test
    @Timeout(value = 40, unit = TimeUnit.MINUTES)
    void theCommittedOutputIsStockFlinksWithoutFaults(@TempDir Path folder) throws Exception {
        TestPython.executable();
        FlinkHome home =
                new FlinkHome(folder.resolve("faults"))
                        .withSqlConnector()
                        .withClashingLibraries()
                        .install();
        try (EmbeddedKafka broker = EmbeddedKafka.start();
                Cluster started = new Cluster(home, Map.of());
                PaymentsWorkload payments = new PaymentsWorkload(broker, seed)) {
            kafka = broker;
            cluster = started.startSession();
            cluster.upload(JAR, Jars.sqlJob());
            PaymentsWorkload.Output output = new PaymentsWorkload.Output(kafka);
            statements = payments.jobOnGpu(output);
            submit(Map.of());
            awaitSpilling();

            for (Fault fault : faults(Integer.getInteger("flinkgpu.test.faults", 6))) {
                System.out.println("Fault: " + fault + ", at a parallelism of " + parallelism());
                inflict(fault);
                job.awaitCheckpoints(1 + random.nextInt(3));
            }

            awaitSpilling();
            payments.end();
            PaymentsWorkload.Output expected = payments.runOnStockFlink();
            List<String> paid = sorted(expected.paid());
            List<String> totals = sorted(expected.totals());
            job.await(
                    "all results are committed",
                    () ->
                            kafka.read(output.paid()).size() >= paid.size()
                                    && kafka.read(output.totals()).size() >= totals.size());
            // Whatever is still in a transaction would be committed now.
            job.stop(SavepointFormatType.CANONICAL);
            assertThat(paid).hasSizeGreaterThan(1000);
            assertThat(sorted(output.paid())).isEqualTo(paid);
            assertThat(sorted(output.totals())).isNotEmpty().isEqualTo(totals);
            System.out.printf(
                    "%d joined rows and %d windows are equal.%n", paid.size(), totals.size());
        }
    }

    /** Each six hold every kind, and two rescales. */
    private List<Fault> faults(int count) {
        List<Fault> all = new ArrayList<>();
        while (all.size() < count) {
            List<Fault> six = new ArrayList<>(List.of(Fault.values()));
            six.add(Fault.RESCALE);
            Collections.shuffle(six, random);
            all.addAll(six);
        }
        return all.subList(0, count);
    }

    private int parallelism() {
        return PARALLELISMS.get(rescales % PARALLELISMS.size());
    }

    private void submit(Map<String, String> more) throws Exception {
        boolean unaligned = rescales % 2 == 1;
        Map<String, String> settings = PaymentsWorkload.settings();
        settings.put("parallelism.default", String.valueOf(parallelism()));
        settings.put("execution.checkpointing.unaligned.enabled", String.valueOf(unaligned));
        settings.putAll(more);
        job = cluster.runSql(JAR, settings, statements);
        job.awaitCheckpoints(1);
        assertThat(job.get("/checkpoints/config").path("unaligned_checkpoints").asBoolean())
                .isEqualTo(unaligned);
        assertThat(job.get("").findValues("parallelism").stream().mapToInt(JsonNode::asInt).max())
                .hasValue(parallelism());
    }

    private void awaitSpilling() throws Exception {
        job.await(
                "state comes back from the disk",
                () -> cluster.metric("gpuState_numBytesFromDisk", job.id()) > 0);
        assertThat(cluster.metric("engine_inUse", job.id(), "engine=\"" + TestEngine.name()))
                .isPositive();
        // The TaskManagers' cpu engine has no kernels.
        if (TestEngine.get().kernels().isPresent()) {
            job.await(
                    "rows go through the direct produce",
                    () -> cluster.metric("numRowsProducedDirectly", job.id()) > 0);
        }
    }

    private void inflict(Fault fault) throws Exception {
        switch (fault) {
            case TASK_MANAGER -> killAndReplace(any(cluster.busy()), job.checkpoints("restored"));
            case TASK_MANAGER_IN_CHECKPOINT -> killInCheckpoint();
            case BROKER -> kafka.killAndRestart();
            case PYTHON_WORKER -> killWorker();
            case RESCALE -> {
                String savepoint = job.stop(any(List.of(SavepointFormatType.values())));
                rescales++;
                submit(Map.of("execution.state-recovery.path", savepoint));
                assertThat(job.get("/checkpoints").at("/latest/restored/external_path").asText())
                        .isEqualTo(savepoint);
            }
        }
    }

    private void killAndReplace(TaskManager victim, int restored) throws Exception {
        victim.kill();
        cluster.replace(victim);
        job.await("it has restored", () -> job.checkpoints("restored") > restored);
    }

    /** A checkpoint is short, and may win the race. */
    private void killInCheckpoint() throws Exception {
        for (int attempt = 0; attempt < 5; attempt++) {
            TaskManager victim = any(cluster.busy());
            int restored = job.checkpoints("restored");
            JsonNode latest;
            do {
                latest = job.get("/checkpoints").at("/history/0");
            } while (!latest.path("status").asText().equals("IN_PROGRESS"));
            killAndReplace(victim, restored);
            if (job.get("/checkpoints/details/" + latest.path("id"))
                    .path("status")
                    .asText()
                    .equals("FAILED")) {
                return;
            }
            job.awaitCheckpoints(1);
        }
        throw new AssertionError("No TaskManager died within a checkpoint.");
    }

    private void killWorker() throws Exception {
        Supplier<List<ProcessHandle>> workers =
                () ->
                        cluster.taskManagers.stream()
                                .flatMap(each -> each.pythonWorkers().stream())
                                .toList();
        job.await("there is a worker", () -> !workers.get().isEmpty());
        int restored = job.checkpoints("restored");
        any(workers.get()).destroyForcibly();
        job.await("it has restored", () -> job.checkpoints("restored") > restored);
        assertThat(job.failures()).contains("lost its worker");
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    private List<String> sorted(String topic) {
        return kafka.read(topic).stream().sorted().toList();
    }
}
