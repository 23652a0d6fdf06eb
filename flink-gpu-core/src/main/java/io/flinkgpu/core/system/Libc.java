package io.flinkgpu.core.system;

import static org.apache.flink.util.Preconditions.checkState;

import org.apache.flink.annotation.Internal;

/**
 * The functions of the C library that Java 17 has no API for: anonymous shared memory, signals,
 * changes to the environment, and an exit without handlers.
 */
@Internal
public final class Libc {
    public static final int STDOUT = 1;
    public static final int STDERR = 2;
    public static final int SIGKILL = 9;
    public static final int SIGUSR1 = 10;
    public static final int MFD_CLOEXEC = 1;
    public static final int PROT_READ_WRITE = 3;
    public static final int MAP_SHARED = 1;

    static {
        checkState(Natives.bind(Libc.class, "c"), "flink-gpu cannot load the C library (libc).");
    }

    private Libc() {}

    /**
     * Returns the result of the call that this thread has just made.
     *
     * @throws IllegalStateException with the text of {@code errno}, if the result is -1
     */
    public static long check(long result, String call) {
        if (result == -1) {
            throw new IllegalStateException(
                    call + " failed: " + strerror(Natives.lastError()) + ".");
        }
        return result;
    }

    private static native String strerror(int error);

    public static native int memfd_create(String name, int flags);

    public static native int ftruncate(int descriptor, long length);

    public static native long mmap(
            long address, long length, int protection, int flags, int descriptor, long offset);

    public static native int munmap(long address, long length);

    public static native int close(int descriptor);

    /** Returns 1 if the descriptor is a terminal, and otherwise 0. */
    public static native int isatty(int descriptor);

    /** Sends a signal to a process, or to a process group if {@code process} is negative. */
    public static native int kill(int process, int signal);

    static native void _exit(int status);

    /**
     * Sets an environment variable for native libraries. {@link System#getenv} and the processes
     * that Java starts do not see the change.
     */
    public static native int setenv(String name, String value, int overwrite);
}
