package io.flinkgpu.core.internals;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * A method of a library's class that flink-gpu cannot call directly. Like a {@link PrivateField},
 * it is looked up at each use in the class of the given object, and an {@link
 * IllegalStateException} names it if it is missing. Immutable.
 *
 * @param owner the name of the class that is expected to have the method
 */
@Internal
public record PrivateMethod(String name, int parameterCount, String owner) {
    /** Calls the method, and throws what it throws. */
    public @Nullable Object call(Object target, Object... arguments) throws Exception {
        try {
            return resolve(target.getClass()).invoke(target, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause() instanceof Exception cause ? cause : e;
        }
    }

    /** Returns the method that a class declares or inherits, made accessible. */
    public Method resolve(Class<?> type) {
        for (Class<?> level = type; level != null; level = level.getSuperclass()) {
            for (Method method : level.getDeclaredMethods()) {
                if (method.getName().equals(name) && method.getParameterCount() == parameterCount) {
                    method.setAccessible(true);
                    return method;
                }
            }
        }
        throw PrivateField.unreachable(type, name, null);
    }
}
