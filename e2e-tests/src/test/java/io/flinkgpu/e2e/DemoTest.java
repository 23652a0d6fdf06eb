package io.flinkgpu.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.examples.FlightDelays;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RunningJob;
import org.apache.flink.api.common.JobID;
import org.junit.jupiter.api.Test;

class DemoTest {
    private final EmbeddedKafka kafka = EmbeddedKafka.shared();

    @Test
    void theDemosJobWritesWhatStockFlinkWrites() throws Exception {
        String flights = kafka.newTopic(4);
        String delays = kafka.newTopic(2);
        kafka.send(flights, Flights.all());

        JobID job =
                FlightDelays.run(
                                LocalFlink.shared().environment(2),
                                kafka.bootstrapServers(),
                                flights,
                                delays)
                        .getJobID();

        assertThat(Flights.sorted(delays))
                .hasSizeGreaterThan(5000)
                .isEqualTo(Flights.delaysByStockFlink(flights));
        RunningJob.assertRanOnTestEngine(job);
        assertThat(LocalFlink.shared().counter(job, "numMessagesDecodedOnGpu"))
                .isEqualTo(TestEngine.name().equals("cudf") ? 20_000 : 0);
    }
}
