package io.flinkgpu.core.resource;

import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.IOUtils;

/**
 * Owns any number of resources and closes them together. Use it where one try-with-resources for
 * each is not possible, as in a loop. Not thread-safe.
 */
@Internal
public final class Scope implements Resource {
    private final Deque<AutoCloseable> owned = new ArrayDeque<>();

    /** Takes ownership of a resource, and returns it. */
    public <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    /** Transfers all resources to another scope, and leaves this one empty. */
    public void moveTo(Scope other) {
        while (!owned.isEmpty()) {
            other.own(owned.removeLast());
        }
    }

    /** Closes all resources, the newest first. A failure of one does not stop the others. */
    @Override
    public void close() {
        try {
            IOUtils.closeAll(owned);
        } catch (Exception e) {
            ExceptionUtils.rethrow(e);
        } finally {
            owned.clear();
        }
    }
}
