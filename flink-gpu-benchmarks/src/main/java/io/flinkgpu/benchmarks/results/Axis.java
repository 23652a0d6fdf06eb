package io.flinkgpu.benchmarks.results;

import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** A linear axis from zero, with round ticks. */
record Axis(double step, int steps) {
    private static final int MAX_STEPS = 5;

    /** Returns an axis that covers all finite values, and reaches at least 1. */
    static Axis over(DoubleStream values) {
        double highest = values.filter(Double::isFinite).reduce(1, Math::max);
        double power = Math.pow(10, Math.floor(Math.log10(highest / MAX_STEPS)));
        double step =
                DoubleStream.of(power, 2 * power, 5 * power)
                        .filter(each -> each * MAX_STEPS >= highest)
                        .findFirst()
                        .orElse(10 * power);
        return new Axis(step, (int) Math.ceil(highest / step));
    }

    List<Double> ticks() {
        return IntStream.rangeClosed(0, steps).mapToObj(tick -> tick * step).toList();
    }

    /** Returns a value's position on the axis, from 0 to 1. */
    double share(double value) {
        return value / (step * steps);
    }
}
