package io.flinkgpu.testing.process;

import java.io.File;
import java.io.IOException;
import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Utils;

/** The main class of a {@link BrokerProcess}. It formats the storage, and then runs the broker. */
final class BrokerMain {
    /** The cluster id, which is fixed because all brokers of a cluster must agree on it. */
    private static final Uuid CLUSTER = new Uuid(1, 1);

    private BrokerMain() {}

    public static void main(String[] arguments) {
        // A parent that is killed runs no shutdown hook, so watch for its end here.
        ProcessHandle.current()
                .parent()
                .ifPresent(
                        parent -> {
                            var unused =
                                    parent.onExit()
                                            .thenRun(
                                                    () ->
                                                            deleteAndHalt(
                                                                    new File(arguments[0])
                                                                            .getParentFile()));
                        });
        String[] format = {
            "format", "--cluster-id=" + CLUSTER, "--ignore-formatted", "--config", arguments[0]
        };
        int status = StorageTool.execute(format, System.out);
        if (status != 0) {
            System.exit(status);
        }
        Kafka.main(arguments);
    }

    /**
     * Deletes the broker's folder and exits. The folder may be on a file system in memory, which it
     * would occupy until the machine restarts.
     */
    private static void deleteAndHalt(File folder) {
        try {
            Utils.delete(folder);
        } catch (IOException e) {
            System.err.println("Could not delete " + folder + ": " + e);
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }
}
