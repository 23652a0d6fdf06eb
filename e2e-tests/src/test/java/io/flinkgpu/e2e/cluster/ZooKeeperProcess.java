package io.flinkgpu.e2e.cluster;

import io.flinkgpu.testing.process.BrokerProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Starts the ZooKeeper server that is part of Flink's distribution, on loopback. */
final class ZooKeeperProcess {
    private ZooKeeperProcess() {}

    /**
     * Starts the server, and returns the options with which Flink uses it for high availability. It
     * does not wait for the server, because Flink's client retries.
     */
    static Map<String, String> start(ClusterProcesses processes, Path folder) throws IOException {
        int port = BrokerProcess.freePorts(1).get(0);
        Path config =
                Files.write(
                        folder.resolve("zoo.cfg"),
                        List.of(
                                "clientPortAddress=127.0.0.1",
                                "clientPort=" + port,
                                "dataDir=" + folder.resolve("data"),
                                // A session may last from 2 to 20 ticks.
                                "tickTime=500",
                                "forceSync=no",
                                "admin.enableServer=false"));
        processes.java(
                "zookeeper",
                folder,
                List.of("-Xmx256m"),
                List.of(),
                List.of(
                        "org.apache.flink.runtime.zookeeper.FlinkZooKeeperQuorumPeer",
                        "--zkConfigFile",
                        config.toString(),
                        "--peerId",
                        "1"));
        return Map.of(
                "high-availability.type",
                "zookeeper",
                "high-availability.storageDir",
                folder.resolve("storage").toUri().toString(),
                "high-availability.zookeeper.quorum",
                "127.0.0.1:" + port,
                // A killed JobManager stays the leader for this long, which is about the time that
                // the next one needs to start.
                "high-availability.zookeeper.client.session-timeout",
                "5s",
                // A busy machine can delay a ping.
                "high-availability.zookeeper.client.tolerate-suspended-connections",
                "true");
    }
}
