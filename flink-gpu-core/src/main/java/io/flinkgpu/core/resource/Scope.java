package io.flinkgpu.core.resource;

import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.IOUtils;

/** Owns the temporaries of one step, where a try-with-resources for each would not do. */
@Internal
public final class Scope implements Resource {
    private final Deque<AutoCloseable> owned = new ArrayDeque<>();

    /** Returns the resource, which now closes with this scope. */
    public <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    /** Leaves all that this owns to another scope. */
    public void moveTo(Scope other) {
        while (!owned.isEmpty()) {
            other.own(owned.removeLast());
        }
    }

    /** Closes everything, the newest first, also when some of it fails. */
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
