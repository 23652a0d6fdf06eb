package io.flinkgpu.udf.worker;

import com.sun.jna.LastErrorException;
import com.sun.jna.Native;
import com.sun.jna.Platform;

/** What Java 17 has no call for: memory without a name, and signals. */
final class Libc {
    static final int SIGKILL = 9;
    static final int SIGUSR1 = 10;
    static final int MFD_CLOEXEC = 1;
    static final int PROT_READ_WRITE = 3;
    static final int MAP_SHARED = 1;

    static {
        Native.register(Platform.C_LIBRARY_NAME);
    }

    private Libc() {}

    static native int memfd_create(String name, int flags) throws LastErrorException;

    static native int ftruncate(int descriptor, long length) throws LastErrorException;

    static native long mmap(
            long address, long length, int protection, int flags, int descriptor, long offset)
            throws LastErrorException;

    static native int munmap(long address, long length);

    static native int close(int descriptor);

    /** A negative number stands for a group of processes. */
    static native int kill(int process, int signal);
}
