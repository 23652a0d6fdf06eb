package io.flinkgpu.core;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** The one way to what Flink's classes hold and have no getter for. */
@Internal
public final class PrivateFields {
    private PrivateFields() {}

    /** A field that is not null. */
    public static <T> T read(Object owner, String name, Class<T> type) {
        return find(owner, name, type).orElseThrow(() -> unknown(owner, name, null));
    }

    public static <T> Optional<T> find(Object owner, String name, Class<T> type) {
        try {
            return Optional.ofNullable(type.cast(field(owner, name).get(owner)));
        } catch (IllegalAccessException | ClassCastException e) {
            throw unknown(owner, name, e);
        }
    }

    public static void clear(Object owner, String name) {
        write(owner, name, null);
    }

    public static void write(Object owner, String name, @Nullable Object value) {
        try {
            field(owner, name).set(owner, value);
        } catch (IllegalAccessException e) {
            throw unknown(owner, name, e);
        }
    }

    /** Calls a method with these arguments, and throws what that throws. */
    public static @Nullable Object call(Object owner, String name, Object... arguments)
            throws Exception {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Method method : type.getDeclaredMethods()) {
                if (method.getName().equals(name)
                        && method.getParameterCount() == arguments.length) {
                    method.setAccessible(true);
                    try {
                        return method.invoke(owner, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getCause() instanceof Exception cause ? cause : e;
                    }
                }
            }
        }
        throw unknown(owner, name, null);
    }

    private static Field field(Object owner, String name) {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
            }
        }
        throw unknown(owner, name, null);
    }

    private static IllegalStateException unknown(
            Object owner, String name, @Nullable Exception cause) {
        return new IllegalStateException(
                String.format(
                        "flink-gpu cannot reach the member %s of %s, which is of a release that it"
                                + " does not support. Set %s to false.",
                        name, owner.getClass().getName(), GpuOptions.ENABLED.key()),
                cause);
    }
}
