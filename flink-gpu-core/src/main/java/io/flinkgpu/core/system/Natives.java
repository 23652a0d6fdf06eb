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
 * Binds native methods through a private copy of JNA, which has a class loader of its own and is
 * therefore called by reflection. JNA cannot be relocated, and in Flink's lib folder it would
 * shadow the version that a user's job brings. Thread-safe.
 */
@Internal
public final class Natives {
    private static final Class<?> NATIVE = loadJna();
    private static final Class<?> POINTER = jna("Pointer");

    /**
     * The flags RTLD_LAZY and RTLD_NOLOAD for {@code dlopen}. JNA's default would make the
     * library's symbols visible to all other libraries.
     */
    private static final Map<String, Integer> ALREADY_LOADED = Map.of("open-flags", 1 | 4);

    private static final Map<String, Object> FUNCTIONS = new ConcurrentHashMap<>();

    private Natives() {}

    private static Class<?> loadJna() {
        try (InputStream jar = requireNonNull(Natives.class.getResourceAsStream("jna.jar"))) {
            Path file = Files.createTempFile("flink-gpu-jna", ".jar");
            try {
                Files.copy(jar, file, StandardCopyOption.REPLACE_EXISTING);
                // The file can be deleted afterwards: the loader keeps it open, and JNA loads its
                // native library while this class is initialized.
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
     * Binds all native methods of a class to the functions of a library. Their parameters must be
     * primitives, arrays of primitives or strings.
     *
     * @return false if the library is not found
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

    /**
     * Calls a function of a library that the process has already loaded. Each argument has 64 bits.
     */
    public static int call(String library, String function, long... arguments) {
        Object found =
                FUNCTIONS.computeIfAbsent(
                        library + " " + function,
                        key ->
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
                                                    .invoke(loaded, function);
                                        }));
        Object boxed = Arrays.stream(arguments).boxed().toArray();
        return (Integer)
                call(
                        () ->
                                found.getClass()
                                        .getMethod("invokeInt", Object[].class)
                                        .invoke(found, boxed));
    }

    /** Returns the {@code errno} of this thread's last native call. */
    static int lastError() {
        return (Integer) call(() -> NATIVE.getMethod("getLastError").invoke(null));
    }

    /** Returns a view of native memory, in the machine's byte order. */
    public static ByteBuffer bytesAt(long address, long length) {
        return (ByteBuffer)
                call(
                        () ->
                                POINTER.getMethod("getByteBuffer", long.class, long.class)
                                        .invoke(pointer(address), 0, length));
    }

    /** Reads the zero-terminated string at an address. */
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
