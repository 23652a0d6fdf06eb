package io.flinkgpu.e2e.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.state.GpuStateBackendFactory;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.process.Await;
import io.flinkgpu.testing.process.BrokerProcess;
import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.runtime.clusterframework.TaskExecutorProcessSpec;
import org.apache.flink.runtime.clusterframework.TaskExecutorProcessUtils;
import org.apache.flink.runtime.util.config.memory.ProcessMemoryUtils;
import org.apache.flink.util.FileUtils;

/**
 * A JobManager and two TaskManagers, as processes on loopback. They are started as Flink's scripts
 * would start them, with the memory sizes of its default configuration. Closing the cluster kills
 * them.
 */
final class Cluster implements AutoCloseable {
    static final Duration TIMEOUT = Duration.ofMinutes(3);

    /**
     * The pause between polls of the REST API, since answering them takes CPU time from the
     * cluster.
     */
    static final Duration POLL_INTERVAL = Duration.ofMillis(250);

    private static final String LOG4J =
            """
            rootLogger.level = INFO
            rootLogger.appenderRef.out.ref = out
            logger.kafka.name = org.apache.kafka
            logger.kafka.level = ERROR
            logger.relocated.name = org.apache.flink.kafka.shaded
            logger.relocated.level = ERROR
            appender.out.name = out
            appender.out.type = Console
            appender.out.layout.type = PatternLayout
            appender.out.layout.pattern = %d{HH:mm:ss,SSS} %-5p %c{1} - %m%n
            """;

    final FlinkHome home;
    final FlinkRestClient rest;
    final List<TaskManager> taskManagers = new ArrayList<>();

    private final Configuration config;
    private final List<Process> processes = new CopyOnWriteArrayList<>();
    private final Thread shutdownHook = new Thread(this::killAll, "Stop the Flink processes");

    /** Writes the cluster's configuration, but starts no process. */
    Cluster(FlinkHome home, Map<String, String> settings) throws IOException {
        this.home = home;
        List<Integer> ports = BrokerProcess.freePorts(2);
        rest = new FlinkRestClient(ports.get(0));
        config = TestEngine.configuration();
        Stream.of(
                        "jobmanager.rpc.address",
                        "jobmanager.bind-host",
                        "taskmanager.host",
                        "taskmanager.bind-host",
                        "rest.address",
                        "rest.bind-address")
                .forEach(key -> config.setString(key, "127.0.0.1"));
        config.setString("rest.port", ports.get(0).toString());
        config.setString("jobmanager.rpc.port", ports.get(1).toString());
        config.setString("taskmanager.memory.process.size", "1728m");
        config.setString("taskmanager.numberOfTaskSlots", "2");
        config.setString("taskmanager.load-balance.mode", "SLOTS");
        config.setString("parallelism.default", "2");
        config.setString("io.tmp.dirs", folder("tmp").toString());
        config.setString("web.upload.dir", home.root.toString());
        config.setString("execution.checkpointing.dir", folder("checkpoints").toUri().toString());
        config.setString(
                "execution.checkpointing.savepoint-dir", folder("savepoints").toUri().toString());
        config.setString("state.backend.type", GpuStateBackendFactory.class.getName());
        config.setString("table.local-time-zone", "UTC");
        // Detect a dead TaskManager quickly, and keep the REST API's answers current.
        config.setString("heartbeat.interval", "500ms");
        config.setString("web.refresh-interval", "1ms");
        config.setString("metrics.fetcher.update-interval", "200ms");
        config.setString(
                "metrics.reporter.prom.factory.class",
                "org.apache.flink.metrics.prometheus.PrometheusReporterFactory");
        config.setString(
                "metrics.reporter.prom.port", BrokerProcess.freePorts(1).get(0).toString());
        // Both TaskManagers share one GPU, with each other and with other tests.
        config.setString("gpu.memory.device.size", "2gb");
        settings.forEach(config::setString);
        Files.write(
                home.root.resolve("conf/config.yaml"),
                ConfigurationUtils.convertConfigToWritableLines(config, true));
        Files.writeString(home.root.resolve("conf/log4j.properties"), LOG4J);
        Runtime.getRuntime().addShutdownHook(shutdownHook);
    }

    private Path folder(String name) throws IOException {
        return Files.createDirectories(home.root.resolve(name));
    }

    Cluster startSession() throws Exception {
        startJobManager("org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint");
        awaitTaskManagers();
        return this;
    }

    /** Starts the JobManager and both TaskManagers, and returns the JobManager's process. */
    Process startJobManager(String entryPoint, String... arguments) throws IOException {
        List<String> all = new ArrayList<>(List.of(entryPoint, "--configDir", home.root + "/conf"));
        all.addAll(List.of(arguments));
        Process jobManager = java("jobmanager", home.root, List.of("-Xmx1g"), List.of(), all);
        taskManagers.add(startTaskManager());
        taskManagers.add(startTaskManager());
        return jobManager;
    }

    private TaskManager startTaskManager() throws IOException {
        String id = "taskmanager-" + processes.size();
        int metricsPort = BrokerProcess.freePorts(1).get(0);
        TaskExecutorProcessSpec memory = TaskExecutorProcessUtils.processSpecFromConfig(config);
        List<String> options =
                new ArrayList<>(
                        List.of(ProcessMemoryUtils.generateJvmParametersStr(memory).split(" ")));
        // Touch the whole heap at the start, so that its growth is not mistaken for a leak.
        if (Boolean.getBoolean("flinkgpu.test.endurance")) {
            options.add("-XX:+AlwaysPreTouch");
        }
        List<String> arguments =
                new ArrayList<>(
                        List.of(
                                "org.apache.flink.runtime.taskexecutor.TaskManagerRunner",
                                "--configDir",
                                home.root + "/conf",
                                "-Dtaskmanager.resource-id=" + id,
                                "-Dmetrics.reporter.prom.port=" + metricsPort));
        arguments.addAll(
                List.of(TaskExecutorProcessUtils.generateDynamicConfigsStr(memory).split(" ")));
        return new TaskManager(id, java(id, home.root, options, List.of(), arguments), metricsPort);
    }

    /** Starts a TaskManager in place of one that has ended, as Kubernetes or systemd would. */
    void replace(TaskManager dead) throws Exception {
        taskManagers.set(taskManagers.indexOf(dead), startTaskManager());
        awaitTaskManagers();
    }

    private void awaitTaskManagers() throws Exception {
        Await.until(
                "the TaskManagers have registered",
                TIMEOUT,
                POLL_INTERVAL,
                () -> {
                    assertThat(processes.get(0).isAlive())
                            .as("The JobManager lives. See target/cluster-logs.")
                            .isTrue();
                    assertThat(taskManagers).allMatch(each -> each.process().isAlive());
                    try {
                        return rest.get("/taskmanagers")
                                .findValuesAsText("id")
                                .containsAll(taskManagers.stream().map(TaskManager::id).toList());
                    } catch (IOException notYet) {
                        return false;
                    }
                });
    }

    /** Returns the TaskManagers that have a slot in use. */
    List<TaskManager> busy() throws Exception {
        List<String> ids =
                FlinkRestClient.each(rest.get("/taskmanagers").path("taskmanagers"))
                        .filter(
                                each ->
                                        each.path("freeSlots").asInt()
                                                < each.path("slotsNumber").asInt())
                        .map(each -> each.path("id").asText())
                        .toList();
        return taskManagers.stream().filter(each -> ids.contains(each.id())).toList();
    }

    /** Returns the sum of a metric over both TaskManagers. */
    long metric(String... parts) throws Exception {
        return taskManagers.get(0).metric(parts) + taskManagers.get(1).metric(parts);
    }

    /** Makes a jar known to the JobManager, as the web UI's upload does. */
    void upload(String name, Map<String, byte[]> entries) throws IOException {
        Jars.write(folder("flink-web-upload").resolve(name), entries);
    }

    /** Runs statements from an uploaded jar with {@link SqlJob}. */
    ClusterJob runSql(String jar, Map<String, String> settings, List<String> statements)
            throws Exception {
        return new ClusterJob(
                this,
                rest.send(
                                "POST",
                                "/jars/" + jar + "/run",
                                Map.of(
                                        "entryClass",
                                        SqlJob.class.getName(),
                                        "programArgsList",
                                        statements,
                                        "flinkConfiguration",
                                        settings,
                                        "parallelism",
                                        Integer.valueOf(
                                                settings.getOrDefault("parallelism.default", "2"))))
                        .path("jobid")
                        .asText());
    }

    /** Runs a client to its end, and returns what it wrote. */
    String client(Path workingFolder, List<Path> moreJars, String... mainAndArguments)
            throws Exception {
        String name = "client-" + processes.size();
        Process client =
                java(name, workingFolder, List.of("-Xmx1g"), moreJars, List.of(mainAndArguments));
        client.getOutputStream().close();
        assertThat(client.waitFor(TIMEOUT.toSeconds(), TimeUnit.SECONDS) ? client.exitValue() : -1)
                .as(log(name))
                .isZero();
        return log(name);
    }

    String log(String process) throws IOException {
        return new String(Files.readAllBytes(home.root.resolve("log/" + process + ".log")), UTF_8);
    }

    private Process java(
            String name,
            Path workingFolder,
            List<String> options,
            List<Path> moreJars,
            List<String> mainAndArguments)
            throws IOException {
        List<String> command = new ArrayList<>(Toolchain.likeThisJava());
        command.add("@" + Path.of("scripts/jvm.options").toAbsolutePath());
        command.add("-Djava.io.tmpdir=" + folder("tmp"));
        command.add("-Dlog4j.configurationFile=" + home.root + "/conf/log4j.properties");
        command.addAll(options);
        command.add("-cp");
        command.add(
                Stream.concat(home.classPath().stream(), moreJars.stream())
                        .map(Path::toString)
                        .collect(Collectors.joining(":")));
        command.addAll(mainAndArguments);
        ProcessBuilder builder =
                new ProcessBuilder(command)
                        .directory(workingFolder.toFile())
                        .redirectErrorStream(true)
                        .redirectOutput(home.root.resolve("log/" + name + ".log").toFile());
        Stream.of("conf", "lib", "plugins")
                .forEach(
                        part ->
                                builder.environment()
                                        .put(
                                                "FLINK_" + part.toUpperCase(Locale.ROOT) + "_DIR",
                                                home.root + "/" + part));
        Process process = builder.start();
        processes.add(process);
        return process;
    }

    private void killAll() {
        processes.forEach(process -> process.destroyForcibly().onExit().join());
    }

    /** Kills all processes, and keeps their logs in {@code target/cluster-logs}. */
    @Override
    public void close() throws IOException {
        Runtime.getRuntime().removeShutdownHook(shutdownHook);
        killAll();
        Path kept = Path.of("target/cluster-logs").resolve(home.root.getFileName());
        FileUtils.deleteDirectory(kept.toFile());
        Files.createDirectories(kept);
        for (Path log : FlinkHome.filesIn(home.root.resolve("log"))) {
            Files.copy(log, kept.resolve(log.getFileName()));
        }
    }
}
