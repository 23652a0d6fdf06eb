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

/**
 * A picocli mixin with the options of every command that runs a job: {@code --engine} and {@code
 * -D}. It turns them into the job's {@link Configuration}.
 */
@Internal
public final class CommandSettings {
    @CommandLine.Option(
            names = "--engine",
            paramLabel = "ENGINE",
            description =
                    "cudf, cpu or auto. The default is auto, which uses cudf if there"
                            + " is a GPU, and cpu otherwise.")
    GpuOptions.EngineChoice engine = GpuOptions.EngineChoice.AUTO;

    @CommandLine.Mixin DynamicProperties overrides = new DynamicProperties();

    /** Returns the settings for one engine, for a command whose {@code --engine} takes a list. */
    public static CommandSettings of(GpuOptions.EngineChoice engine, DynamicProperties overrides) {
        CommandSettings settings = new CommandSettings();
        settings.engine = engine;
        settings.overrides = overrides;
        return settings;
    }

    public Configuration configuration() {
        Configuration config = new Configuration().set(GpuOptions.ENGINE, engine);
        // A failed job must end the command, whereas a cluster would restart it for ever.
        config.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        // The launcher script sets this property if it has found an interpreter with pyarrow.
        Optional.ofNullable(System.getProperty(GpuOptions.PYTHON_EXECUTABLE.key()))
                .ifPresent(python -> config.set(GpuOptions.PYTHON_EXECUTABLE, python));
        overrides.options.forEach(config::setString);
        return config;
    }

    /** Checks the options and starts the engine, so that an error shows before any slow step. */
    public Engine startEngine() {
        return startEngine(new Configuration());
    }

    /**
     * Checks the options and starts the engine.
     *
     * @param defaults the command's own defaults, which the user's options override
     */
    public Engine startEngine(Configuration defaults) {
        check();

        Configuration config = new Configuration(defaults);
        config.addAll(configuration());
        return Engines.get(config);
    }

    /** Throws if an option of flink-gpu is unknown or has an invalid value. */
    public void check() {
        checkKeysAreKnown(overrides.options.keySet());
        GpuOptions.check(configuration());
    }

    public static void checkKeysAreKnown(Collection<String> keys) {
        List<String> complaints = GpuOptions.complaintsAbout(keys);
        checkArgument(complaints.isEmpty(), "%s", String.join(" ", complaints));
    }

    /** Returns whether the engine will be cudf, without starting it. */
    public boolean choosesGpu() {
        DeviceChoice.apply(configuration());
        GpuOptions.EngineChoice choice = configuration().get(GpuOptions.ENGINE);
        return choice == GpuOptions.EngineChoice.CUDF
                || (choice == GpuOptions.EngineChoice.AUTO && CudaDriver.whyNoDevice().isEmpty());
    }

    /**
     * Returns an engine's name for the user: cudf with the name of its GPU, and cpu with the reason
     * that there is no GPU, if there is none.
     */
    public static String describeEngine(String engine) {
        if (engine.equals("cudf")) {
            return "cudf, on " + CudaDriver.device().name();
        }
        return engine + CudaDriver.whyNoDevice().map(reason -> ", because " + reason).orElse("");
    }
}
