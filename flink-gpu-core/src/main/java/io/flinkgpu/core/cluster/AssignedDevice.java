package io.flinkgpu.core.cluster;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import java.util.Comparator;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ExternalResourceOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.runtime.externalresource.ExternalResourceInfoProvider;

/** The GPU that Flink's external resource framework has given to a TaskManager. */
@Internal
public final class AssignedDevice {
    private AssignedDevice() {}

    /**
     * Its index; the least, if there are several. Empty where no driver is set up to find one.
     *
     * @throws IllegalStateException if that driver has found none, so that any GPU may be another's
     */
    public static Optional<String> of(
            ReadableConfig config, ExternalResourceInfoProvider resources) {
        String name = config.get(GpuOptions.EXTERNAL_RESOURCE);
        Optional<String> index =
                resources.getExternalResourceInfos(name).stream()
                        .flatMap(device -> device.getProperty("index").stream())
                        .min(
                                Comparator.comparingInt(String::length)
                                        .thenComparing(Comparator.naturalOrder()));
        boolean expected =
                config.get(ExternalResourceOptions.EXTERNAL_RESOURCE_LIST).contains(name)
                        && config.toMap()
                                .containsKey(
                                        ExternalResourceOptions
                                                .getExternalResourceDriverFactoryConfigOptionForResource(
                                                        name));
        checkState(
                index.isPresent() || !expected,
                "The driver of the external resource '%s' has given this TaskManager no GPU. The"
                        + " start of its log has the cause. To choose one yourself, set %s.",
                name,
                GpuOptions.DEVICE.key());
        return index;
    }
}
