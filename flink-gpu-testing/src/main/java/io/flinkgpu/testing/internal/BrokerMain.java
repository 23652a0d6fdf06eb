package io.flinkgpu.testing.internal;

import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;

/** The child process of {@link BrokerProcess}: formats the storage, and then serves it. */
final class BrokerMain {
    /** The brokers of one cluster must agree on it. */
    private static final Uuid CLUSTER = new Uuid(1, 1);

    private BrokerMain() {}

    public static void main(String[] arguments) {
        // A parent that is killed runs no shutdown hook.
        ProcessHandle.current()
                .parent()
                .ifPresent(
                        parent -> {
                            var unused =
                                    parent.onExit().thenRun(() -> Runtime.getRuntime().halt(1));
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
}
