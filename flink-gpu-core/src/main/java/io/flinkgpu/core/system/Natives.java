package io.flinkgpu.core.system;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.function.SupplierWithException;

/**
 * Binds native methods through a JNA that nobody else sees. JNA cannot be relocated, and in Flink's
 * lib folder it would take the place of a user's own.
 */
@Internal
public final class Natives {
    private static final Class<?> NATIVE = loadJna();
    private static final Class<?> POINTER = jna("Pointer");

    /** RTLD_LAZY and RTLD_NOLOAD. JNA's default would show the library's symbols to all others. */
    private static final Map<String, Integer> ALREADY_LOADED = Map.of("open-flags", 1 | 4);

    private static final Map<String, Object> FUNCTIONS = new ConcurrentHashMap<>();

    private Natives() {}

    private static Class<?> loadJna() {
        try (InputStream jar = requireNonNull(Natives.class.getResourceAsStream("jna.jar"))) {
            Path file = Files.createTempFile("flink-gpu-jna", ".jar");
            try {
                Files.copy(jar, file, StandardCopyOption.REPLACE_EXISTING);
                // The loader keeps the file open, and JNA has its library once it has started.
                ClassLoader loader =
                        new URLClassLoader(
                                new URL[] {file.toUri().toURL()},
                                ClassLoader.getPlatformClassLoader());
                return Class.forName("com.sun.jna.Native", true, loader);
            } finally {
                Files.delete(file);
            }
        } catch (IOException | ClassNotFoundException e) {
            throw new IllegalStateException("flink-gpu cannot unpack JNA into java.io.tmpdir.", e);
        }
    }

    private static Class<?> jna(String name) {
        try {
            return Class.forName("com.sun.jna." + name, true, NATIVE.getClassLoader());
        } catch (ClassNotFoundException e) {
            throw new IllegalStateException(e);
        }
    }

    /**
     * Binds all native methods of a class, which take primitives, their arrays and strings.
     *
     * @return false if there is no such library
     */
    public static boolean bind(Class<?> owner, String library) {
        Class<?> libraries = jna("NativeLibrary");
        Object found;
        try {
            found =
                    call(
                            () ->
                                    libraries
                                            .getMethod("getInstance", String.class)
                                            .invoke(null, library));
        } catch (UnsatisfiedLinkError e) {
            return false;
        }
        call(() -> NATIVE.getMethod("register", Class.class, libraries).invoke(null, owner, found));
        return true;
    }

    /** Calls a function of a library that the process has loaded, with arguments of 64 bits. */
    public static int call(String library, String function, long... arguments) {
        Object found =
                FUNCTIONS.computeIfAbsent(
                        function,
                        name ->
                                call(
                                        () -> {
                                            Class<?> libraries = jna("NativeLibrary");
                                            Object loaded =
                                                    libraries
                                                            .getMethod(
                                                                    "getInstance",
                                                                    String.class,
                                                                    Map.class)
                                                            .invoke(null, library, ALREADY_LOADED);
                                            return libraries
                                                    .getMethod("getFunction", String.class)
                                                    .invoke(loaded, name);
                                        }));
        Object boxed = Arrays.stream(arguments).boxed().toArray();
        return (Integer)
                call(
                        () ->
                                found.getClass()
                                        .getMethod("invokeInt", Object[].class)
                                        .invoke(found, boxed));
    }

    /** The {@code errno} of this thread's last call. */
    static int lastError() {
        return (Integer) call(() -> NATIVE.getMethod("getLastError").invoke(null));
    }

    /** A view in the machine's byte order. */
    public static ByteBuffer bytesAt(long address, long length) {
        return (ByteBuffer)
                call(
                        () ->
                                POINTER.getMethod("getByteBuffer", long.class, long.class)
                                        .invoke(pointer(address), 0, length));
    }

    /** A text that ends in a zero. */
    public static String textAt(long address) {
        return (String)
                call(() -> POINTER.getMethod("getString", long.class).invoke(pointer(address), 0));
    }

    private static Object pointer(long address) throws ReflectiveOperationException {
        return POINTER.getConstructor(long.class).newInstance(address);
    }

    private static Object call(SupplierWithException<Object, ReflectiveOperationException> call) {
        try {
            return call.get();
        } catch (ReflectiveOperationException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            throw new IllegalStateException(e);
        }
    }
}
