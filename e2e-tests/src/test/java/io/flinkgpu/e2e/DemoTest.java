package io.flinkgpu.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.examples.FlightDelays;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RunningJob;
import java.util.Random;
import org.apache.flink.api.common.JobID;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DemoTest {
    private final EmbeddedKafka kafka = EmbeddedKafka.shared();

    /** In the second case, allocations fail at random all along the job. */
    @ParameterizedTest
    @ValueSource(doubles = {0, 0.05})
    void theDemosJobWritesWhatStockFlinkWrites(double failureRate) throws Exception {
        String flights = kafka.newTopic(4);
        String delays = kafka.newTopic(2);
        kafka.send(flights, Flights.all());

        Random faults = new Random(1);
        MemoryGuard guard = TestEngine.get().memory().guard();
        long before = guard.outOfMemoryCount();

        JobID job;
        try (Resource injection = guard.injectFailures(() -> faults.nextDouble() < failureRate)) {
            job =
                    FlightDelays.run(
                                    LocalFlink.shared().environment(2),
                                    kafka.bootstrapServers(),
                                    flights,
                                    delays)
                            .getJobID();
        }

        assertThat(guard.outOfMemoryCount() > before).isEqualTo(failureRate > 0);

        assertThat(Flights.sorted(delays))
                .hasSizeGreaterThan(5000)
                .isEqualTo(Flights.delaysByStockFlink(flights));
        RunningJob.assertRanOnTestEngine(job);
        assertThat(LocalFlink.shared().counter(job, "numMessagesDecodedOnGpu"))
                .isEqualTo(TestEngine.name().equals("cudf") ? 20_000 : 0);
    }
}
