package io.flinkgpu.operators.api;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.core.api.Expressions.nullOf;
import static io.flinkgpu.core.api.Expressions.when;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConversionTest {
    public static class Address {
        public String city;
        public int zip;

        @Override
        public String toString() {
            return zip + " " + city;
        }
    }

    public static class Person {
        public long id;
        public Address home;
        public LocalDateTime seen;
        public int[] scores;
        private String name;

        public String getName() {
            return name;
        }

        public void setName(String name) {
            this.name = name;
        }

        @Override
        public String toString() {
            return id + " " + name + " " + home + " " + seen + " " + Arrays.toString(scores);
        }
    }

    public record Summary(String city, long id, List<Integer> scores) {}

    private static final TypeInformation<Row> NUMBERS =
            Types.ROW_NAMED(new String[] {"id"}, Types.LONG);

    private static StreamExecutionEnvironment environment(String... options) {
        Configuration config = new Configuration();
        Arrays.stream(options)
                .map(option -> option.split("=", 2))
                .forEach(pair -> config.setString(pair[0], pair[1]));
        return LocalFlink.shared().environment(1, config);
    }

    /** The rows must survive with and without object reuse and chaining, for several consumers. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "pipeline.object-reuse=false",
                "pipeline.object-reuse=true",
                "pipeline.operator-chaining.enabled=false"
            })
    void everyTypeComesBackAsItWent(String option) throws Exception {
        RowType schema = RandomData.ALL_TYPES;
        HostTable table = new RandomData(1).table(schema, 300);
        StreamExecutionEnvironment env = environment(option, "gpu.batch.max-rows=64");
        List<RowData> rows = IntStream.range(0, 300).<RowData>mapToObj(table::row).toList();
        GpuStream stream =
                GpuStream.fromDataStream(env.fromData(rows, InternalTypeInfo.of(schema)));
        Collected direct = Collected.from(stream.toRowData().map(row -> RowText.of(row, schema)));
        Collected viaRows =
                Collected.from(
                        GpuStream.fromDataStream(stream.toDataStream())
                                .toRowData()
                                .map(row -> RowText.of(row, schema)));

        RunningJob.run(env);

        assertThat(direct.rows()).isEqualTo(RowText.of(table));
        assertThat(viaRows.rows()).isEqualTo(RowText.of(table));
    }

    @Test
    void pojosAndRecordsGoByTheNamesOfTheirFields() throws Exception {
        Person person = new Person();
        person.id = 7;
        person.setName("x");
        person.home = new Address();
        person.home.city = "Basel";
        person.home.zip = 4051;
        person.seen = LocalDateTime.of(2024, 2, 29, 12, 0, 0, 1);
        person.scores = new int[] {1, 2};
        StreamExecutionEnvironment env = environment();
        GpuStream people = GpuStream.fromDataStream(env.fromData(person, new Person()));
        Collected same = Collected.from(people.toDataStream(Person.class));
        Collected summaries =
                Collected.from(
                        people.select(
                                        col("scores"),
                                        col("id").plus(1).as("id"),
                                        col("home").get("city"),
                                        col("name"))
                                .toDataStream(Summary.class));

        RunningJob.run(env);

        assertThat(same.rows()).containsExactly(person.toString(), new Person().toString());
        assertThat(summaries.rows())
                .containsExactly(
                        new Summary("Basel", 8, List.of(1, 2)).toString(),
                        new Summary(null, 1, null).toString());
    }

    public enum Size {
        SMALL,
        LARGE
    }

    public static class Swapping {
        public String first;
        public String second;

        public Swapping() {}

        public Swapping(String s, String f) {
            second = s;
            first = f;
        }

        @Override
        public String toString() {
            return first + " " + second;
        }
    }

    public record Order(Map<String, Swapping> parts, Set<Size> sizes, long amount) {}

    @Test
    void nestedFieldsGoByNameTooAndNumbersWiden() throws Exception {
        DataType type =
                DataTypes.of(
                        Schemas.parse(
                                "amount INT, sizes ARRAY<STRING>, parts MAP<STRING, ROW<second"
                                        + " STRING, unused INT, first STRING>>"));
        Row row =
                Row.of(
                        7,
                        new String[] {"LARGE", "LARGE"},
                        new HashMap<>(Map.of("k", Row.of("2nd", 0, "1st"))));
        StreamExecutionEnvironment env = environment();
        Collected orders =
                Collected.from(
                        GpuStream.fromDataStream(env.fromData(ExternalTypeInfo.of(type), row))
                                .toDataStream(Order.class)
                                .rebalance());

        RunningJob.run(env);

        assertThat(orders.rows())
                .containsExactly("Order[parts={k=1st 2nd}, sizes=[LARGE], amount=7]");
    }

    @Test
    void aNullForAPrimitiveIsNamed() {
        StreamExecutionEnvironment env = environment();
        Collected.from(
                GpuStream.fromDataStream(env.fromData(Tuple2.of("Basel", 1)))
                        .select(col("f0").as("city"), nullOf(DataTypes.INT()).as("zip"))
                        .toDataStream(Address.class));

        assertThatThrownBy(env::execute)
                .rootCause()
                .hasMessageContainingAll("Address.zip is a primitive int", "NULL");
    }

    @Test
    void aRetractionIsRefused() {
        StreamExecutionEnvironment env = environment();
        Collected.from(
                GpuStream.fromDataStream(env.fromData(NUMBERS, Row.ofKind(RowKind.DELETE, 1L)))
                        .toRowData());

        assertThatThrownBy(env::execute)
                .rootCause()
                .hasMessageContaining("only inserted rows, but got one of kind DELETE");
    }

    @Test
    void aFilterGuardsTheStepsAfterIt() throws Exception {
        StreamExecutionEnvironment env = environment();
        Expression zeroIfNull = when(col("id").isNull(), 0).otherwise(col("id"));
        Collected results =
                Collected.from(
                        GpuStream.fromDataStream(
                                        env.fromData(
                                                NUMBERS,
                                                Row.of(0L),
                                                new Row(1),
                                                Row.of(5L),
                                                Row.of(20L)))
                                .filter(col("id").isNotEqual(0))
                                .select(lit(10).dividedBy(zeroIfNull).as("share"))
                                .filter(col("share").isGreater(0))
                                .toDataStream());

        RunningJob.run(env);

        assertThat(results.rows()).containsExactly("+I[2]");
    }

    @Test
    void divisionByZeroFailsTheJobAndNamesTheExpression() {
        StreamExecutionEnvironment env = environment();
        Collected.from(
                GpuStream.fromDataStream(env.fromData(NUMBERS, Row.of(0L)))
                        .select(lit(10L).dividedBy(col("id")))
                        .toRowData());

        assertThatThrownBy(env::execute)
                .rootCause()
                .isInstanceOf(ArithmeticException.class)
                .hasMessage("Division by zero in (10 / `id`).");
    }

    @Test
    void stepsThatBuildOnOneAnotherDoNotExplode() throws Exception {
        StreamExecutionEnvironment env = environment();
        GpuStream stream = GpuStream.fromDataStream(env.fromData(NUMBERS, Row.of(1L)));
        for (int step = 0; step < 60; step++) {
            stream = stream.select(col("id").plus(col("id")).as("id"));
        }
        Collected results = Collected.from(stream.toDataStream());

        RunningJob.run(env);

        assertThat(results.rows()).containsExactly("+I[" + (1L << 60) + "]");
    }

    @Test
    void rowsOfASlowStreamLeaveAfterTheLinger() throws Exception {
        StreamExecutionEnvironment env =
                environment("gpu.batch.max-rows=" + Integer.MAX_VALUE, "gpu.batch.max-bytes=512m");
        DataStream<Row> endless =
                env.fromSequence(0, Long.MAX_VALUE - 1)
                        .filter(number -> number < 3)
                        .map(Row::of, NUMBERS);
        Collected results = Collected.from(GpuStream.fromDataStream(endless).toDataStream());

        try (RunningJob job = new RunningJob(env)) {
            job.await("the rows are out", () -> results.rows().size() == 3);
        }
        assertThat(results.rows()).containsExactly("+I[0]", "+I[1]", "+I[2]");
    }
}
