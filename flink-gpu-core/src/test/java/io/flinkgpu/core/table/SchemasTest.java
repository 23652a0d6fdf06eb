package io.flinkgpu.core.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SchemasTest {
    private static final String CLEAN =
            "`time` TIMESTAMP_LTZ(3), `event-id` INT, r ROW<`date` DATE, `map` MAP<STRING,"
                    + " DECIMAL(5, 2)>>";

    @ParameterizedTest
    @ValueSource(
            strings = {
                "time TIMESTAMP_LTZ(3), event-id INT, r ROW<date DATE, map MAP<STRING, DECIMAL(5,"
                        + " 2)>>",
                """
                \uFEFF(\r
                  time timestamp(3) with local time zone,\r
                  "event-id" integer not null,\r
                  r row(date date, map map<string,decimal(5,2)>),\r
                )\
                """,
                """
                time TIMESTAMP_LTZ(3) COMMENT 'it''s -- a, time', -- old STRING,
                /* x INT,
                */ event-id INT,
                r ROW<date DATE COMMENT 'AS of', map MAP<STRING, DECIMAL(5, 2)>>\
                """
            })
    void pastedColumnListsParseLikeTheCanonicalOne(String columns) {
        assertThat(Schemas.parse(columns).asSerializableString())
                .isEqualTo(
                        LogicalTypeParser.parse("ROW<" + CLEAN + ">", getClass().getClassLoader())
                                .asSerializableString());
    }

    @Test
    void aQuotedNameIsTakenAsItIs() {
        assertThat(
                        Schemas.parse(
                                        "`a--b, ``c``` INT, comment STRING, watermark INT, metadata"
                                                + " INT")
                                .getFieldNames())
                .containsExactly("a--b, `c`", "comment", "watermark", "metadata");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "' '|at least one column",
                "id INT, n: STRING|from: n : STRING",
                "a.b INT|needs backticks",
                "id INT n STRING|from: id INT n STRING",
                "id|from: id",
                "id INT, id STRING|[id]",
                "p DECIMAL(40, 2)|precision must be between 1 and 38",
                "r ROW<id LONG>|Column `r.id` has the unknown type `LONG`. The types are BOOLEAN,",
                "t TIMESTAMP(3), WATERMARK FOR t AS t|cannot have: WATERMARK FOR t",
                "id INT, PRIMARY KEY (id) NOT ENFORCED|cannot have: PRIMARY KEY",
                "t TIMESTAMP(3) METADATA FROM x|cannot have: t TIMESTAMP",
                "p AS PROCTIME()|cannot have: p AS"
            })
    void anInvalidColumnListGivesAnErrorThatNamesTheMistake(String columns, String message) {
        assertThatThrownBy(() -> Schemas.parse(columns))
                .isInstanceOf(ValidationException.class)
                .hasMessageContaining(message);
    }
}
