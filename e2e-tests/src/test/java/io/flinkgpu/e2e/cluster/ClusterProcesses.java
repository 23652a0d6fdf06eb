package io.flinkgpu.e2e.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.util.FileUtils;

/**
 * Starts JVMs on the class path of a Flink home, each with its own log and temporary folder. They
 * end when this object is closed, or when the test's JVM ends in any way.
 */
final class ClusterProcesses implements AutoCloseable {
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

    /**
     * A shell script that becomes the command in its arguments, in the folder {@code $0}. It kills
     * the command when the pipe from the test's JVM closes. A shutdown hook would not do, because a
     * JVM that is killed runs none.
     */
    private static final String END_WITH_THE_TEST =
            """
            exec 3<&0
            (read -r line <&3; kill -9 $$) >/dev/null 2>&1 &
            cd "$0" && exec "$@" </dev/null 3<&-
            """;

    private final FlinkHome home;
    private final List<Process> started = new ArrayList<>();
    private List<String> launcher = List.of();

    ClusterProcesses(FlinkHome home) throws IOException {
        this.home = home;
        Files.writeString(home.root.resolve("conf/log4j.properties"), LOG4J);
    }

    /** Puts this command in front of every JVM that starts from now on. */
    void launchWith(List<String> command) {
        launcher = command;
    }

    /** Returns a name that no process has had yet. */
    String nextName(String role) {
        return role + "-" + started.size();
    }

    Process java(
            String name,
            Path workingFolder,
            List<String> options,
            List<Path> moreJars,
            List<String> mainAndArguments)
            throws IOException {
        List<String> command = new ArrayList<>(launcher);
        command.addAll(List.of("sh", "-c", END_WITH_THE_TEST, workingFolder.toString()));
        command.addAll(Toolchain.likeThisJava());
        command.add("@" + Path.of("scripts/jvm.options").toAbsolutePath());
        command.add("-Djava.io.tmpdir=" + Files.createDirectories(temporaryFolder(name)));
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
                        .redirectErrorStream(true)
                        .redirectOutput(logFile(name).toFile());
        for (String part : List.of("conf", "lib", "plugins")) {
            builder.environment()
                    .put("FLINK_" + part.toUpperCase(Locale.ROOT) + "_DIR", home.root + "/" + part);
        }
        Process process = builder.start();
        started.add(process);
        return process;
    }

    Path temporaryFolder(String name) {
        return home.root.resolve("tmp").resolve(name);
    }

    private Path logFile(String name) {
        return home.root.resolve("log/" + name + ".log");
    }

    String log(String name) throws IOException {
        return read(logFile(name));
    }

    boolean logged(String text) throws IOException {
        for (Path log : FlinkHome.filesIn(home.root.resolve("log"))) {
            if (read(log).contains(text)) {
                return true;
            }
        }
        return false;
    }

    /** Unlike {@link Files#readString}, this accepts a character that is only half written. */
    private static String read(Path log) throws IOException {
        return new String(Files.readAllBytes(log), UTF_8);
    }

    /** Kills all processes, and keeps their logs in {@code target/cluster-logs}. */
    @Override
    public void close() throws IOException {
        started.forEach(process -> process.destroyForcibly().onExit().join());
        Path kept = Path.of("target/cluster-logs").resolve(home.root.getFileName());
        FileUtils.deleteDirectory(kept.toFile());
        Files.createDirectories(kept);
        for (Path log : FlinkHome.filesIn(home.root.resolve("log"))) {
            Files.copy(log, kept.resolve(log.getFileName()));
        }
    }
}
