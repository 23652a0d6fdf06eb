package io.flinkgpu.kafka.link;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * What stands for an object of a linked class in a job's graph, since no class loader of Flink's
 * finds that class.
 */
@Internal
public final class LinkedForm implements Serializable {
    private static final long serialVersionUID = 1L;

    private final Class<?> connector;
    private final String name;
    private final @Nullable Object[] arguments;

    /** As for {@link ConnectorLoader#create}. */
    public LinkedForm(Class<?> connector, Class<?> type, @Nullable Object... arguments) {
        this.connector = connector;
        this.name = type.getName();
        this.arguments = arguments;
    }

    private Object readResolve() {
        return ConnectorLoader.create(connector, name, arguments);
    }
}
