package io.flinkgpu.kafka.link;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The serialization proxy for an object of a linked class in a job graph. None of Flink's class
 * loaders finds such a class, so deserializing the proxy creates the object anew through {@link
 * ConnectorLoader}.
 */
@Internal
public final class LinkedSerializationProxy implements Serializable {
    private static final long serialVersionUID = 1L;

    private final Class<?> connector;
    private final String name;
    private final @Nullable Object[] arguments;

    /** Keeps the arguments for {@link ConnectorLoader#create}, which must be serializable. */
    public LinkedSerializationProxy(
            Class<?> connector, Class<?> type, @Nullable Object... arguments) {
        this.connector = connector;
        this.name = type.getName();
        this.arguments = arguments;
    }

    private Object readResolve() {
        return ConnectorLoader.create(connector, name, arguments);
    }
}
