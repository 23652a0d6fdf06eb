package io.flinkgpu.operators.uid;

import io.flinkgpu.core.internals.RuntimeMembers;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import org.apache.commons.lang3.ClassUtils;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.streaming.api.transformations.SourceTransformation;
import org.jspecify.annotations.Nullable;

/**
 * Restores the enumerator state of a source whose uid differs from the one in the savepoint.
 *
 * <p>Flink restores the readers' splits by a uid hash, but not the enumerator, which would start
 * afresh and assign those splits a second time. So for this one run, the wrapped source restores
 * its enumerator when Flink asks for a new one. After the first checkpoint, Flink restores it from
 * there and no longer asks.
 *
 * <p>The wrapper is a dynamic proxy, since Flink looks for further interfaces on a source. It is
 * created in the client and serialized with the job.
 */
final class ResumedSource implements InvocationHandler, Serializable {
    private static final long serialVersionUID = 1L;

    private final Source<?, ?, ?> source;
    private final int version;
    private final byte[] enumeratorState;

    private ResumedSource(Source<?, ?, ?> source, byte[] coordinatorState) {
        this.source = source;
        // Flink's SourceCoordinator writes its own version first.
        ByteBuffer in = ByteBuffer.wrap(coordinatorState).position(Integer.BYTES);
        version = in.getInt();
        enumeratorState = new byte[in.getInt()];
        in.get(enumeratorState);
    }

    static void wrap(SourceTransformation<?, ?, ?> transformation, byte[] coordinatorState) {
        Source<?, ?, ?> source = transformation.getSource();
        RuntimeMembers.SOURCE.write(
                transformation,
                Proxy.newProxyInstance(
                        source.getClass().getClassLoader(),
                        ClassUtils.getAllInterfaces(source.getClass()).stream()
                                .filter(type -> Modifier.isPublic(type.getModifiers()))
                                .toArray(Class<?>[]::new),
                        new ResumedSource(source, coordinatorState)));
    }

    static void unwrap(SourceTransformation<?, ?, ?> transformation) {
        Source<?, ?, ?> source = transformation.getSource();
        if (Proxy.isProxyClass(source.getClass())
                && Proxy.getInvocationHandler(source) instanceof ResumedSource resumed) {
            RuntimeMembers.SOURCE.write(transformation, resumed.source);
        }
    }

    @Override
    public @Nullable Object invoke(Object proxy, Method method, Object[] arguments)
            throws Throwable {
        if (method.getName().equals("createEnumerator")) {
            return restoreEnumerator(source, arguments[0]);
        }
        try {
            return method.invoke(source, arguments);
        } catch (InvocationTargetException e) {
            throw e.getTargetException();
        }
    }

    @SuppressWarnings("unchecked") // Flink made the context for this source.
    private <S extends SourceSplit, C> Object restoreEnumerator(
            Source<?, S, C> typed, Object context) throws Exception {
        return typed.restoreEnumerator(
                (SplitEnumeratorContext<S>) context,
                typed.getEnumeratorCheckpointSerializer().deserialize(version, enumeratorState));
    }
}
