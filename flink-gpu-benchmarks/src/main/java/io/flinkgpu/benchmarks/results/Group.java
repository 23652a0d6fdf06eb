package io.flinkgpu.benchmarks.results;

import java.time.Instant;
import java.util.Comparator;
import java.util.List;

/** Results that are shown under one heading, by query. */
record Group(Conditions conditions, List<Result> results) {
    List<Result> withSpeedUp() {
        return results.stream().filter(Result::hasSpeedUp).toList();
    }

    /** Of the speed-ups; NaN if there is none. */
    double geometricMean() {
        return Math.exp(
                withSpeedUp().stream()
                        .mapToDouble(result -> Math.log(result.speedUp()))
                        .average()
                        .orElse(Double.NaN));
    }

    Instant latest() {
        return results.stream().map(Result::series).max(Comparator.naturalOrder()).orElseThrow();
    }

    Element title() {
        return Element.of("h3").text(conditions.title());
    }

    /** The small print below the title. */
    Element note() {
        Instant earliest =
                results.stream().map(Result::series).min(Comparator.naturalOrder()).orElseThrow();
        String when =
                earliest.equals(latest())
                        ? Figures.time(earliest)
                        : "from " + Figures.time(earliest) + " to " + Figures.time(latest());
        return Element.of("p", "note")
                .text(
                        conditions.machine()
                                + ". "
                                + conditions.details()
                                + ". Measured "
                                + when
                                + ".");
    }
}
