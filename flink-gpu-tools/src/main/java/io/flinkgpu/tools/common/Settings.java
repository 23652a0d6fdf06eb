package io.flinkgpu.tools.common;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cudf.CudaDriver;
import io.flinkgpu.core.engine.cudf.DeviceChoice;
import io.flinkgpu.core.runtime.Engines;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import picocli.CommandLine;

/** The options of every command that runs a job. */
@Internal
public final class Settings {
    @CommandLine.Option(
            names = "--engine",
            paramLabel = "ENGINE",
            description = "cudf, cpu, or auto for cpu only where there is no GPU (the default).")
    GpuOptions.EngineChoice engine = GpuOptions.EngineChoice.AUTO;

    @CommandLine.Mixin Overrides overrides = new Overrides();

    /** For a command that takes several engines. */
    public static Settings of(GpuOptions.EngineChoice engine, Overrides overrides) {
        Settings settings = new Settings();
        settings.engine = engine;
        settings.overrides = overrides;
        return settings;
    }

    public Configuration configuration() {
        Configuration config = new Configuration().set(GpuOptions.ENGINE, engine);
        // A failure ends the command, where a cluster would try again for ever.
        config.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        // The launcher has looked for an interpreter with pyarrow.
        Optional.ofNullable(System.getProperty(GpuOptions.PYTHON_EXECUTABLE.key()))
                .ifPresent(python -> config.set(GpuOptions.PYTHON_EXECUTABLE, python));
        overrides.options.forEach(config::setString);
        return config;
    }

    /** Checks the options and starts the engine, so that a fault shows before any slow step. */
    public Engine startEngine() {
        return startEngine(new Configuration());
    }

    /** The same, with defaults of a command's own. */
    public Engine startEngine(Configuration defaults) {
        check();

        Configuration config = new Configuration(defaults);
        config.addAll(configuration());
        return Engines.get(config);
    }

    /** Refuses an unknown or bad option. */
    public void check() {
        refuseUnknown(overrides.options.keySet());
        GpuOptions.check(configuration());
    }

    public static void refuseUnknown(Collection<String> keys) {
        List<String> complaints = GpuOptions.complaintsAbout(keys);
        checkArgument(complaints.isEmpty(), "%s", String.join(" ", complaints));
    }

    /** Whether the engine will be cudf, without starting it. */
    public boolean choosesGpu() {
        DeviceChoice.apply(configuration());
        GpuOptions.EngineChoice choice = configuration().get(GpuOptions.ENGINE);
        return choice == GpuOptions.EngineChoice.CUDF
                || (choice == GpuOptions.EngineChoice.AUTO && CudaDriver.whyNoDevice().isEmpty());
    }

    /** An engine's name, with its device or the reason that it has none. */
    public static String describe(String engine) {
        if (engine.equals("cudf")) {
            return "cudf, on " + CudaDriver.device().name();
        }
        return engine + CudaDriver.whyNoDevice().map(reason -> ", because " + reason).orElse("");
    }
}
