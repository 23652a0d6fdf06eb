package io.flinkgpu.core.system;

import static org.apache.flink.util.Preconditions.checkState;

import org.apache.flink.annotation.Internal;

/**
 * What Java 17 has no call for: memory without a name, signals, the environment and a bare exit.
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
        checkState(Natives.bind(Libc.class, "c"), "There is no C library.");
    }

    private Libc() {}

    /** Returns the result of a call that has just been made, unless that means failure. */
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

    /** 1 for a terminal, and else 0. */
    public static native int isatty(int descriptor);

    /** A negative number stands for a group of processes. */
    public static native int kill(int process, int signal);

    static native void _exit(int status);

    /** Native libraries see the change. Java, and the processes that it starts, do not. */
    public static native int setenv(String name, String value, int overwrite);
}
