package io.flinkgpu.kafka;

import io.flinkgpu.testing.process.KafkaCluster;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.ClassOrderer;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestClassOrder;
import org.junit.jupiter.api.io.TempDir;

/** All tests that need three brokers. They share one cluster, which takes long to start. */
@TestClassOrder(ClassOrderer.OrderAnnotation.class)
class ThreeBrokersTest {
    private static KafkaCluster cluster;

    @BeforeAll
    static void startCluster(@TempDir Path folder) throws Exception {
        cluster = new KafkaCluster(folder);
    }

    @AfterAll
    static void stopCluster() {
        cluster.close();
    }

    @Nested
    class Fetch extends ClusterFetchCases {
        Fetch() {
            super(cluster);
        }
    }

    @Nested
    class Produce extends ClusterProduceCases {
        Produce() {
            super(cluster);
        }
    }

    /** Runs last, since the killed broker is not restarted. */
    @Nested
    @Order(Integer.MAX_VALUE)
    class KilledLeader {
        @Test
        void oneJobReadsOnAndAnotherWritesOn() throws Exception {
            new Produce()
                    .assertWritesOnAcross(
                            () -> new Fetch().assertReadsOnAcross(() -> cluster.kill(2)));
        }
    }
}
