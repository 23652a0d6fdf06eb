package io.flinkgpu.core.profile;

import io.flinkgpu.core.resource.Resource;
import java.util.Locale;
import org.apache.flink.annotation.Internal;

/** A kind of work that a thread does for an operator. A thread is in one stage at a time. */
@Internal
public enum Stage {
    READ("reading and deserializing"),
    HOST("serial host work"),
    COPY("CPU-GPU copies"),
    GPU("GPU work"),
    WRITE("serializing and writing"),
    WAIT("waiting");

    private final String description;

    Stage(String description) {
        this.description = description;
    }

    public String description() {
        return description;
    }

    /**
     * Returns the name of the stage in metrics, in printed profiles and in the benchmark database.
     */
    public String key() {
        return name().toLowerCase(Locale.ROOT);
    }

    /**
     * Counts the current thread's time as this stage of its current operator, until the returned
     * resource is closed. It does nothing on a thread that is not working for an operator.
     */
    public Resource enter() {
        return ThreadStageTracker.current().enter(this);
    }
}
