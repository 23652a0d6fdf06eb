package io.flinkgpu.operators.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RowText;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.DataTypeUtils;
import org.assertj.core.api.SoftAssertions;

/**
 * Compares a {@link GpuStream} with a query in stock Flink SQL. Both read the same rows, which SQL
 * sees as the table {@code t}.
 */
final class StreamSqlParity {
    final StreamExecutionEnvironment env;
    final GpuStream stream;
    private final StreamTableEnvironment tables;

    /**
     * Creates both inputs. A row's event time, the column {@code rowtime}, is its index in seconds.
     */
    StreamSqlParity(HostTable table, int parallelism) {
        // Periodic watermarks are off. Stock Flink's local aggregate ignores a window's offset when
        // it decides to flush, so one could make it lose rows.
        Configuration config =
                new Configuration()
                        .set(GpuOptions.BATCH_MAX_ROWS, 50)
                        .set(PipelineOptions.AUTO_WATERMARK_INTERVAL, Duration.ZERO);
        env = LocalFlink.shared().environment(parallelism, config);
        tables = StreamTableEnvironment.create(env);
        List<RowData> rows =
                IntStream.range(0, table.rowCount()).<RowData>mapToObj(table::row).toList();
        DataStream<RowData> input =
                env.fromData(rows, InternalTypeInfo.of(table.schema()))
                        .setParallelism(1)
                        .assignTimestampsAndWatermarks(
                                WatermarkStrategy.<RowData>forMonotonousTimestamps()
                                        .withTimestampAssigner(
                                                context -> {
                                                    AtomicLong count = new AtomicLong();
                                                    return (row, previous) ->
                                                            1000 * count.getAndIncrement();
                                                }));
        tables.createTemporaryView(
                "t",
                input,
                Schema.newBuilder()
                        .columnByMetadata("rowtime", "TIMESTAMP(3)")
                        .watermark("rowtime", "SOURCE_WATERMARK()")
                        .build());
        stream = GpuStream.fromDataStream(input);
    }

    /** The values of each result row as text. */
    record Results(List<List<String>> stock, List<List<String>> gpu) {}

    /**
     * Asserts that the query and the stream have the same column types, and runs them in one job.
     */
    Results run(String sql, GpuStream gpu) throws Exception {
        Table table = tables.sqlQuery(sql);
        DataType stockType =
                DataTypeUtils.toInternalDataType(table.getResolvedSchema().toSinkRowDataType());
        RowType stockSchema = Schemas.normalize(stockType.getLogicalType());
        assertThat(gpu.schema().getFieldCount()).isEqualTo(stockSchema.getFieldCount());
        SoftAssertions.assertSoftly(
                softly ->
                        IntStream.range(0, stockSchema.getFieldCount())
                                .forEach(
                                        column ->
                                                softly.assertThat(
                                                                gpu.schema()
                                                                        .getTypeAt(column)
                                                                        .asSummaryString())
                                                        .as(
                                                                gpu.schema()
                                                                        .getFieldNames()
                                                                        .get(column))
                                                        .isEqualTo(
                                                                stockSchema
                                                                        .getTypeAt(column)
                                                                        .asSummaryString())));
        Collected expected = collect(tables.toDataStream(table, stockType), stockSchema);
        Collected actual = collect(gpu.toRowData(), gpu.schema());
        RunningJob.run(env);
        return new Results(values(expected), values(actual));
    }

    private static Collected collect(DataStream<RowData> rows, RowType schema) {
        return Collected.from(
                rows.map(
                        row ->
                                IntStream.range(0, row.getArity())
                                        .mapToObj(
                                                field ->
                                                        RowText.of(
                                                                RowData.createFieldGetter(
                                                                                schema.getTypeAt(
                                                                                        field),
                                                                                field)
                                                                        .getFieldOrNull(row),
                                                                schema.getTypeAt(field)))
                                        .collect(Collectors.joining("\0"))));
    }

    private static List<List<String>> values(Collected collected) {
        return collected.rows().stream().map(row -> List.of(row.split("\0"))).toList();
    }
}
