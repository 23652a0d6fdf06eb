package io.flinkgpu.e2e;

import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.util.FileUtils;

/**
 * Coordinates the JVMs that run the test suite together, through files in a shared folder. Each
 * process claims the next test class that no other has claimed. The first process starts the
 * others, adds up their totals, and deletes the folder on close.
 */
final class SuiteProcesses implements AutoCloseable {
    static final String JOIN = "--join";
    private static final String LOG = "flinkgpu.log";

    record Totals(int passed, int failed, int skipped) {
        Totals plus(Totals other) {
            return new Totals(
                    passed + other.passed, failed + other.failed, skipped + other.skipped);
        }
    }

    private final Path folder;
    private final List<Process> helpers = new ArrayList<>();

    SuiteProcesses(Path folder) {
        this.folder = folder;
    }

    /** Starts another JVM with this one's options, which joins the run and reports its totals. */
    void startProcess(List<String> arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(Toolchain.java()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.add("-D" + LOG + "=" + System.getProperty(LOG) + "." + (helpers.size() + 1));
        command.addAll(
                List.of(
                        "-cp",
                        System.getProperty("java.class.path"),
                        Suite.class.getName(),
                        JOIN,
                        folder.toString()));
        command.addAll(arguments);
        Process helper = new ProcessBuilder(command).inheritIO().start();
        helpers.add(helper);
        Runtime.getRuntime().addShutdownHook(new Thread(helper::destroy));
    }

    /** Claims a test class for this process. Returns false if another process has claimed it. */
    boolean claim(String testClass) throws IOException {
        try {
            Files.createFile(folder.resolve(testClass));
            return true;
        } catch (FileAlreadyExistsException taken) {
            return false;
        }
    }

    void report(Totals own) throws IOException {
        Files.writeString(
                reportOf(ProcessHandle.current().pid()),
                own.passed + " " + own.failed + " " + own.skipped);
    }

    /**
     * Waits for the other processes and returns their totals. One that ends without a report counts
     * as a failure.
     */
    Totals awaitOtherProcesses() throws IOException, InterruptedException {
        Totals all = new Totals(0, 0, 0);
        for (Process helper : helpers) {
            int status = helper.waitFor();
            if (Files.exists(reportOf(helper.pid()))) {
                String[] counts = Files.readString(reportOf(helper.pid())).split(" ", -1);
                all =
                        all.plus(
                                new Totals(
                                        Integer.parseInt(counts[0]),
                                        Integer.parseInt(counts[1]),
                                        Integer.parseInt(counts[2])));
            } else {
                System.out.println("FAILED a process of the suite, with exit code " + status);
                all = all.plus(new Totals(0, 1, 0));
            }
        }
        return all;
    }

    private Path reportOf(long process) {
        return folder.resolve(process + ".report");
    }

    @Override
    public void close() {
        FileUtils.deleteDirectoryQuietly(folder.toFile());
    }
}
