package io.flinkgpu.benchmarks.jobs;

import java.util.List;
import org.apache.flink.annotation.Internal;

/** A query that a benchmark times. Its {@code toString} is its name. */
@Internal
public interface Query {
    String sql();

    /** Those that it reads. */
    default Events events() {
        return Events.NEXMARK;
    }

    default boolean hasWindows() {
        return sql().matches("(?is).*\\b(TUMBLE|HOP|CUMULATE|SESSION)\\s*\\(.*");
    }

    /** If it updates its results, the columns that tell them apart. */
    default List<String> key() {
        return List.of();
    }

    /**
     * Where ties make the result depend on the order of arrival, the columns that do not. Otherwise
     * none.
     */
    default List<String> determined() {
        return List.of();
    }
}
