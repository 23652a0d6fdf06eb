package io.flinkgpu.operators.window;

import io.flinkgpu.operators.runtime.Lateness;

/**
 * The {@link Lateness} of windows: a watermark affects a row only if it closes one of the row's
 * windows. So rows that are merely out of order do not end a batch, however many watermarks there
 * are.
 */
record WindowLateness(Windows windows) implements Lateness {
    @Override
    public boolean differs(long time, long passed, long held) {
        if (time > held) {
            return false;
        }
        long local = windows.local(time);
        return Math.max(windows.firstOf(local), windows.closedThrough(passed) + 1)
                <= Math.min(windows.lastOf(local), windows.closedThrough(held));
    }
}
