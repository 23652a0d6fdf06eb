package io.flinkgpu.core.system;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import io.flinkgpu.testing.process.Toolchain;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class HardExitTest {
    /** A process with a native exit handler that never returns. */
    static final class Stuck {
        private Stuck() {}

        public static void main(String[] arguments) {
            NativeLibrary libc = NativeLibrary.getInstance("c");
            libc.getFunction("on_exit")
                    .invokeInt(new Object[] {libc.getFunction("pause"), Pointer.NULL});
            if (Boolean.parseBoolean(arguments[0])) {
                HardExit.onShutdown();
            }
            System.exit(7);
        }
    }

    private static Process start(boolean hard) throws IOException {
        return new ProcessBuilder(
                        Toolchain.java(),
                        "-cp",
                        System.getProperty("java.class.path"),
                        Stuck.class.getName(),
                        String.valueOf(hard))
                .start();
    }

    @Test
    void aProcessEndsAlthoughItsExitHandlerWouldHang() throws Exception {
        Process plain = start(false);
        Process hard = start(true);
        try {
            assertThat(hard.waitFor(1, TimeUnit.MINUTES)).isTrue();
            assertThat(hard.exitValue()).isOne();
            assertThat(plain.isAlive()).isTrue();
        } finally {
            plain.destroyForcibly();
            hard.destroyForcibly();
        }
    }
}
