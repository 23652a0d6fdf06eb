package io.flinkgpu.benchmarks.results;

import java.time.Instant;
import java.util.Comparator;
import java.util.List;

/** The results that the report shows under one heading, ordered by query. */
record Group(Conditions conditions, List<Result> results) {
    List<Result> withSpeedUp() {
        return results.stream().filter(Result::hasSpeedUp).toList();
    }

    /** Returns the geometric mean of the speed-ups, or NaN if there is none. */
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

    /**
     * Returns the paragraph below the title, with the machine, the remaining conditions and the
     * date.
     */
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
