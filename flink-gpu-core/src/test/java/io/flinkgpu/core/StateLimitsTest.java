package io.flinkgpu.core;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.junit.jupiter.api.Test;

class StateLimitsTest {
    @Test
    void thePinnedPoolFitsTheContainerUnlessItIsSet() {
        Configuration config = new Configuration();
        assertThat(
                        StateLimits.configuredOrCappedDefault(
                                        config, GpuOptions.PINNED_MEMORY, 256 << 20)
                                .getMebiBytes())
                .isEqualTo(256);
        assertThat(
                        StateLimits.configuredOrCappedDefault(
                                        config, GpuOptions.PINNED_MEMORY, 4L << 30)
                                .getMebiBytes())
                .isEqualTo(1024);

        config.set(GpuOptions.PINNED_MEMORY, MemorySize.ofMebiBytes(2048));
        assertThat(
                        StateLimits.configuredOrCappedDefault(
                                        config, GpuOptions.PINNED_MEMORY, 256 << 20)
                                .getMebiBytes())
                .isEqualTo(2048);
    }
}
