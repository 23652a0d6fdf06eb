package io.flinkgpu.testing;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.runtime.Engines;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.Configuration;

/**
 * The engine under test: the one that the system property {@code gpu.engine} names, or else cpu.
 */
@PublicEvolving
public final class TestEngine {
    private TestEngine() {}

    /**
     * Returns a new configuration that selects the engine under test, and the Python interpreter
     * that the system property {@code gpu.python.executable} names.
     */
    public static Configuration configuration() {
        Configuration config = new Configuration();
        String key = GpuOptions.ENGINE.key();
        config.setString(key, System.getProperty(key, "cpu"));
        String python = GpuOptions.PYTHON_EXECUTABLE.key();
        Optional.ofNullable(System.getProperty(python))
                .ifPresent(executable -> config.setString(python, executable));
        return config;
    }

    /** Returns the engine's name: {@code cudf} or {@code cpu}. */
    public static String name() {
        return get().name();
    }

    @Internal
    public static Engine get() {
        return Engines.get(configuration());
    }
}
