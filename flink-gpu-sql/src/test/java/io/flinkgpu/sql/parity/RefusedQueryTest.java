package io.flinkgpu.sql.parity;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

/** What Flink refuses while it generates a query's code is refused with the GPU too. */
class RefusedQueryTest {
    @Test
    void aWrongEscapeIsRefusedBeforeTheJobStarts() {
        SqlParity parity = new SqlParity(1).kafka("t", "s STRING", 1, List.of());
        for (String condition :
                List.of(
                        "s LIKE 'a!b' ESCAPE '!'",
                        "s NOT LIKE 'ab_' ESCAPE '_'",
                        "UPPER(s) LIKE '%a%' ESCAPE 'ab' OR s IS NULL")) {
            for (String enabled : List.of("false", "true")) {
                parity.set("gpu.enabled", enabled);
                assertThatThrownBy(
                                () -> parity.explain("SELECT " + condition + " FROM t"),
                                condition.replace("%", "%%"))
                        .hasStackTraceContaining("Invalid escape");
            }
        }
    }
}
