package io.flinkgpu.core.profile;

import io.flinkgpu.core.resource.Resource;
import java.util.Locale;
import org.apache.flink.annotation.Internal;

/** What a thread does for an operator. At any moment it is in exactly one stage. */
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

    /** Its name in metrics, tables and databases. */
    public String key() {
        return name().toLowerCase(Locale.ROOT);
    }

    /**
     * Puts the thread into this stage, for the operator that it works for, until the result is
     * closed.
     */
    public Resource enter() {
        return Timeline.current().enter(this);
    }
}
