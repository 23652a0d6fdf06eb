package io.flinkgpu.formats.csv;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.StockFormat;
import io.flinkgpu.formats.TestFormats;
import io.flinkgpu.formats.decode.BadMessageException;
import io.flinkgpu.formats.decode.DecodeCheck;
import io.flinkgpu.formats.decode.RandomFormats;
import io.flinkgpu.testing.internal.RandomData;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class CsvTest {
    private static final int SCHEMAS_PER_SEED = 40;

    /** The characters that damage mostly inserts, because they mean something in CSV. */
    private static final String LIKELY = ",;\"'\\^|\t \r\n#+-.0019eE:=\0";

    private static List<byte[]> bytes(String... messages) {
        return Arrays.stream(messages).map(message -> message.getBytes(UTF_8)).toList();
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.formats.decode.DecodeCheck#seeds")
    void cleanAndDamagedMessagesAgreeWithFlinkUnderAnyOptions(long seed) throws Exception {
        RandomData data = new RandomData(seed);
        int onCpu = 0;
        for (int round = 0; round < SCHEMAS_PER_SEED; round++) {
            RowType schema = RandomFormats.csvSchema(data);
            StockFormat format = RandomFormats.csv(data);
            SerializationSchema<RowData> writer = DecodeCheck.serializer(format, schema);
            List<byte[]> messages =
                    Stream.generate(() -> writer.serialize(data.row(schema)))
                            .map(
                                    message ->
                                            data.oneIn(2)
                                                    ? message
                                                    : DecodeCheck.damaged(data, message, LIKELY))
                            .limit(100)
                            .toList();
            onCpu +=
                    DecodeCheck.of(format, schema)
                            .reading(DecodeCheck.somePaths(data, schema))
                            .assertAgreesWithFlink(messages);
        }
        assertThat(onCpu).isLessThan(SCHEMAS_PER_SEED * 100 / 2);
    }

    @Test
    void ordinaryMessagesStayWithTheKernel() throws Exception {
        DecodeCheck check =
                DecodeCheck.of(
                        TestFormats.csv("csv.ignore-parse-errors", "true"),
                        Schemas.parse(
                                "n INT, s STRING, m DECIMAL(9, 2), t TIMESTAMP(3), a ARRAY<DOUBLE>,"
                                        + " r ROW<d DATE, b BOOLEAN>"));
        assertThat(
                        check.assertAgreesWithFlink(
                                bytes(
                                        "1,plain,1.50,2024-02-29"
                                                + " 23:59:59.999,0.1;1e3,2024-01-01;TRUE",
"""
\uFEFF+007,"say ""é"", twice
",003,2024-01-01 00:00:00,,\r
""",
                                        " -5 , 😀 ,,,;,;",
                                        "\"2\",\"\",\"-0.005\",\" 1999-12-31 12:00:00"
                                                + " \",NaN,1583-01-01;no")))
                .isZero();
    }

    @Test
    void optionsThatTheKernelDoesNotFollowLeaveEverythingToFlink() throws Exception {
        DecodeCheck check =
                DecodeCheck.of(
                        TestFormats.csv("field-delimiter", "§"), Schemas.parse("n INT, s STRING"));
        assertThat(check.assertAgreesWithFlink(bytes("1§a", "2§b"))).isEqualTo(2);
    }

    @Test
    void aDecimalThatFlinkWouldRoundForHoursIsRefusedButSuchATextIsNot() throws Exception {
        RowType schema = Schemas.parse("s STRING, m ARRAY<DECIMAL(9, 2)>");
        DecodeCheck csv = DecodeCheck.of(TestFormats.csv(), schema);
        assertThat(csv.byKernel(bytes("1e999999999,.5")).rows())
                .containsExactly("0('1e999999999', [0.50])");
        assertThatThrownBy(() -> csv.byKernel(bytes("a,1;1e999999999")))
                .hasMessageContaining("The DECIMAL in field m");
        assertThatThrownBy(() -> csv.byKernel(bytes("a," + "7".repeat(1 << 20))))
                .hasMessageContaining("The DECIMAL in field m");
        assertThat(
                        DecodeCheck.of(TestFormats.json("ignore-parse-errors", "true"), schema)
                                .byKernel(
                                        bytes(
                                                "{\"m\":[1e-999999999]}",
                                                "{\"m\":[\"1e999999999\"]}")))
                .isEqualTo(new DecodeCheck.Result(List.of(), 2, 2));
    }

    @Test
    void aRefusalNamesTheFieldAndTheCause() {
        DecodeCheck check = DecodeCheck.of(TestFormats.csv(), Schemas.parse("s STRING, n INT"));
        assertThatThrownBy(() -> check.byKernel(bytes("a,1", "b,seven")))
                .isInstanceOfSatisfying(
                        BadMessageException.class, e -> assertThat(e.index()).isOne())
                .hasMessageContainingAll(
                        "field: n", "For input string: \"seven\"", "The message is: b,seven");
    }
}
