package io.flinkgpu.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.cudf.CudaDriver;
import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.core.runtime.JobOptions;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.api.common.externalresource.ExternalResourceInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.externalresource.StaticExternalResourceInfoProvider;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.junit.jupiter.api.Test;

class DeviceChoiceTest {
    private final Configuration config = new Configuration();

    private record Gpu(String index) implements ExternalResourceInfo {
        @Override
        public Optional<String> getProperty(String key) {
            return Optional.of(index).filter(any -> key.equals("index"));
        }

        @Override
        public Collection<String> getKeys() {
            return List.of("index");
        }
    }

    private Optional<String> assigned(String resource, Gpu... devices) {
        return AssignedDevice.of(
                config, new StaticExternalResourceInfoProvider(Map.of(resource, Set.of(devices))));
    }

    @Test
    void theNamedResourceGivesItsFirstDevice() {
        assertThat(assigned("gpu", new Gpu("10"), new Gpu("9"))).hasValue("9");
        assertThat(assigned("fpga", new Gpu("1"))).isEmpty();
        config.set(GpuOptions.EXTERNAL_RESOURCE, "card");
        assertThat(assigned("card", new Gpu("1"))).hasValue("1");
    }

    @Test
    void noGpuIsAnErrorOnlyIfADriverIsConfigured() {
        // A resource without a driver, as on Kubernetes, where a pod sees only its own GPU.
        config.setString("external-resources", "gpu");
        assertThat(assigned("gpu")).isEmpty();

        config.setString("external-resource.gpu.driver-factory.class", "a.Factory");
        assertThatThrownBy(() -> assigned("gpu"))
                .hasMessageContaining("'gpu' has given this TaskManager no GPU");
    }

    @Test
    void aProcessKeepsItsDevice() {
        CudaDriver.whyNoDevice();
        config.set(GpuOptions.DEVICE, "77");

        assertThatThrownBy(() -> Engines.get(config))
                .hasMessageContaining("GPU 77 is asked for, but this process already uses GPU");
    }

    @Test
    void theOptionNamesOneDevice() {
        GpuOptions.check(
                config.set(GpuOptions.DEVICE, " GPU-8932f937-d72c-4106-c12f-20bd9faed9f6"));
        assertThatThrownBy(() -> GpuOptions.check(config.set(GpuOptions.DEVICE, "0,1")))
                .hasMessage("gpu.device must be the index or the UUID of one GPU, but is '0,1'.");
    }

    @Test
    void aClientsDeviceDoesNotOverruleATaskManagers() {
        StreamExecutionEnvironment env =
                new StreamExecutionEnvironment(config.set(GpuOptions.DEVICE, "0"));

        assertThat(
                        JobOptions.of(env)
                                .mergedOver(new Configuration().set(GpuOptions.DEVICE, "1"))
                                .get(GpuOptions.DEVICE))
                .isEqualTo("1");
    }
}
