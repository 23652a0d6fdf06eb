package io.flinkgpu.tools.bench;

import java.util.List;
import org.apache.flink.annotation.Internal;

/** A query that a benchmark times. Its {@code toString} is its name. */
@Internal
public interface Query {
    String sql();

    /**
     * Where ties make the result depend on the order of arrival, the columns that do not. Otherwise
     * none.
     */
    default List<String> determined() {
        return List.of();
    }
}
