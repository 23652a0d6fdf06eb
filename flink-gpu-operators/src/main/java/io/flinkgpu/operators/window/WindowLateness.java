package io.flinkgpu.operators.window;

import io.flinkgpu.operators.runtime.Lateness;

/**
 * The {@link Lateness} of windows: a watermark affects a row only if it closes one of the row's
 * windows. So rows that are merely out of order do not end a batch, however many watermarks there
 * are.
 */
record WindowLateness(Windows windows) implements Lateness {
    @Override
    public boolean outcomeMayDiffer(long time, long passed, long held) {
        if (time > held) {
            return false;
        }
        long local = windows.toLocalTime(time);
        return Math.max(windows.firstWindowOf(local), windows.closedThrough(passed) + 1)
                <= Math.min(windows.lastWindowOf(local), windows.closedThrough(held));
    }
}
