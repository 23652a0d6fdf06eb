package io.flinkgpu.flinksuite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

class ExpectedDifferencesTest {
    private static ExpectedDifferences listOf(String... lines) {
        return new ExpectedDifferences(List.of(lines), (type, test) -> !test.equals("gone"));
    }

    private static TestResult.Name name(String shortClassName, String test) {
        return new TestResult.Name("org.apache.flink." + shortClassName, test, "", "");
    }

    @Test
    void anEntryHoldsOnlyForItsTestsAndBatchSizes() {
        ExpectedDifferences list =
                listOf("sql.Rank#top same-table large", "sql.Sum floating-point any");

        assertThat(list.allowedFor(name("sql.Rank", "top"), false))
                .map(AllowedDifference::reason)
                .containsExactly(DifferenceReason.SAME_TABLE);
        assertThat(list.allowedFor(name("sql.Rank", "top"), true)).isEmpty();
        assertThat(list.allowedFor(name("sql.Rank", "topN"), false)).isEmpty();
        assertThat(list.allowedFor(name("table.Rank", "top"), false)).isEmpty();
        assertThat(list.allowedFor(name("sql.Sum", "of"), true))
                .map(AllowedDifference::reason)
                .containsExactly(DifferenceReason.FLOATING_POINT);
    }

    @Test
    void aBadLineIsRefusedByName() {
        assertThatThrownBy(() -> listOf("sql.Rank#gone same-table any"))
                .hasMessageContainingAll("sql.Rank#gone", "names none of Flink's tests");
        assertThatThrownBy(() -> listOf("sql.Rank#top arrival-order any"))
                .hasMessageContaining("lacks its rows");
        assertThatThrownBy(() -> listOf("sql.Rank#top flaky any"))
                .hasMessageContaining("gives no known reason");
        assertThatThrownBy(() -> listOf("sql.Rank#top same-table"))
                .hasMessageContaining("is not of the form");
    }
}
