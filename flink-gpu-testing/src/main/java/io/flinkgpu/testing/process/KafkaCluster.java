package io.flinkgpu.testing.process;

import static org.apache.flink.util.Preconditions.checkState;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.clients.admin.Admin;

/**
 * A Kafka cluster of three brokers on loopback, of which the first is also the controller. Each has
 * a plaintext listener and one for SASL PLAIN over TLS, whose clients must authenticate again every
 * 1.3 seconds.
 */
@Internal
public final class KafkaCluster implements AutoCloseable {
    public static final String USER = "reader";
    public static final String PASSWORD = "only-for-tests";

    private static final int BROKERS = 3;
    private static final String PLAIN_LOGIN =
            "org.apache.kafka.common.security.plain.PlainLoginModule required";

    private final Path keyStore;
    private final List<Integer> ports = BrokerProcess.freePorts(2 * BROKERS + 1);
    private final List<BrokerProcess> brokers = new ArrayList<>();
    private final Admin admin;

    /** Starts the brokers and waits for them. Their TLS key store is written to the folder. */
    public KafkaCluster(Path folder) throws IOException, InterruptedException {
        keyStore = folder.resolve("broker.p12");
        makeKey();
        try {
            for (int index = 0; index < BROKERS; index++) {
                brokers.add(
                        new BrokerProcess(
                                ports.get(index), ports.get(2 * BROKERS), settings(index)));
            }
            for (BrokerProcess broker : brokers) {
                broker.awaitStart();
            }
        } catch (IOException | InterruptedException e) {
            brokers.forEach(BrokerProcess::close);
            throw e;
        }
        admin = Admin.create(Map.<String, Object>copyOf(plain()));
    }

    private void makeKey() {
        // Run keytool's main class, which even a Java runtime without the keytool program has.
        Toolchain.Result result =
                Toolchain.run(
                                Toolchain.java(),
                                "--module=java.base/sun.security.tools.keytool.Main",
                                "-genkeypair",
                                "-keyalg",
                                "RSA",
                                "-dname",
                                "CN=broker",
                                "-ext",
                                "SAN=IP:127.0.0.1",
                                "-keystore",
                                keyStore.toString(),
                                "-storepass",
                                PASSWORD)
                        .orElseThrow();
        checkState(result.status() == 0, result.output());
    }

    private Map<String, String> settings(int index) {
        Map<String, String> settings = new HashMap<>();
        settings.put("node.id", String.valueOf(index + 1));
        settings.put("process.roles", index == 0 ? "broker,controller" : "broker");
        settings.put(
                "listeners",
                "PLAINTEXT://"
                        + address(index)
                        + ",SASL_SSL://"
                        + address(BROKERS + index)
                        + (index == 0 ? ",CONTROLLER://" + address(2 * BROKERS) : ""));
        settings.put(
                "listener.security.protocol.map",
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT");
        settings.put("broker.heartbeat.interval.ms", "500");
        settings.put("broker.session.timeout.ms", "5000");
        settings.put("transaction.state.log.replication.factor", "3");
        settings.put("log.cleaner.backoff.ms", "200");
        settings.put("ssl.keystore.location", keyStore.toString());
        settings.put("ssl.keystore.password", PASSWORD);
        settings.put("sasl.enabled.mechanisms", "PLAIN");
        // A client authenticates again after 85% of this time at the earliest, and a broker refuses
        // a second authentication within a second.
        settings.put("listener.name.sasl_ssl.plain.connections.max.reauth.ms", "1300");
        settings.put(
                "listener.name.sasl_ssl.plain.sasl.jaas.config",
                String.format("%s user_%s=\"%s\";", PLAIN_LOGIN, USER, PASSWORD));
        return settings;
    }

    private String address(int port) {
        return BrokerProcess.address(ports.get(port));
    }

    /** Returns a client's properties for the plaintext listeners. */
    public Map<String, String> plain() {
        return Map.of("bootstrap.servers", address(0));
    }

    /** Returns a client's properties for the SASL_SSL listeners, without a user or a password. */
    public Map<String, String> secure() {
        return Map.of(
                "bootstrap.servers",
                address(BROKERS),
                "security.protocol",
                "SASL_SSL",
                "sasl.mechanism",
                "PLAIN",
                "sasl.jaas.config",
                PLAIN_LOGIN + ";",
                "ssl.truststore.location",
                keyStore.toString(),
                "ssl.truststore.password",
                PASSWORD);
    }

    public Admin admin() {
        return admin;
    }

    /** Kills a broker's process, as {@code kill -9} does. Ids begin at 1. */
    public void kill(int id) {
        brokers.get(id - 1).kill();
    }

    @Override
    public void close() {
        admin.close(Duration.ZERO);
        brokers.forEach(BrokerProcess::close);
    }
}
