package io.flinkgpu.core.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.StateLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cudf.CudaDriver;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.testing.TestEngine;
import java.util.Optional;
import org.apache.flink.configuration.Configuration;
import org.junit.jupiter.api.Test;

class EnginesTest {
    private static Configuration choose(GpuOptions.EngineChoice choice) {
        return new Configuration().set(GpuOptions.ENGINE, choice);
    }

    @Test
    void autoTakesTheCpuOnlyWithoutADevice() {
        assertThat(Engines.get(choose(GpuOptions.EngineChoice.AUTO)).name())
                .isEqualTo(CudaDriver.whyNoDevice().isPresent() ? "cpu" : "cudf");
    }

    @Test
    void theDefaultIsTheGpuOrAnErrorThatNamesTheCause() {
        Optional<String> absence = CudaDriver.whyNoDevice();
        if (absence.isPresent()) {
            assertThatThrownBy(() -> Engines.get(new Configuration()))
                    .hasMessageContaining(absence.get())
                    .hasMessageContaining("set gpu.engine to cpu");
        } else {
            assertThat(Engines.get(new Configuration()))
                    .isSameAs(Engines.get(choose(GpuOptions.EngineChoice.CUDF)));
        }
    }

    @Test
    void aDrainedPinnedPoolGivesPageableMemoryAndCountsIt() {
        Engine engine = TestEngine.get();
        long before = engine.metrics().memoryUse().pageableBuffers();
        int overThePool = (int) StateLimits.pinnedPoolBytes(TestEngine.configuration()) + 1;
        try (HostBuffer buffer = engine.memory().allocateHost(overThePool)) {
            assertThat(buffer.bytes().remaining()).isEqualTo(overThePool);
        }
        assertThat(engine.metrics().memoryUse().pageableBuffers() - before)
                .isEqualTo(engine.kernels().isPresent() ? 1 : 0);
    }
}
