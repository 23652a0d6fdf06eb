package io.flinkgpu.sql.parity;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;

/** Which of several equal rows a Top-N over upserts ranks first. */
class RankTiesTest {
    @Test
    void anUpdateThatKeepsItsSortKeyKeepsItsRank() throws Exception {
        // The groups of a larger batch would reach the Top-N in any order.
        SqlParity parity = new SqlParity(1).set("gpu.batch.max-rows", "1");
        // Each shop's best price is 5 from its first row on. Later rows change only its count.
        List<Row> offers =
                List.of(
                        Row.of("c", 5),
                        Row.of("a", 5),
                        Row.of("b", 5),
                        Row.of("a", 2),
                        Row.of("c", 1),
                        Row.of("b", 3),
                        Row.of("c", 5));
        parity.tables.createTemporaryView(
                "offers",
                parity.env.fromData(
                        offers,
                        Types.ROW_NAMED(new String[] {"shop", "price"}, Types.STRING, Types.INT)));
        String query =
                "SELECT shop, n, r FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY best DESC) AS r FROM"
                        + " (SELECT shop, MAX(price) AS best, COUNT(*) AS n FROM offers GROUP BY"
                        + " shop)) WHERE r <= 2";

        assertThat(parity.explain(query)).contains("GpuRank(strategy=[UpdateFastStrategy");
        assertThat(parity.agree(query))
                .map(row -> row.getField(2) + ": " + row.getField(0) + " " + row.getField(1))
                .containsExactlyInAnyOrder("1: c 3", "2: a 2");
    }
}
