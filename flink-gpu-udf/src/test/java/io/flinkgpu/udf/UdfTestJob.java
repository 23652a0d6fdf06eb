package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.call;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.Row;

/** Builds and runs one small test job on the shared local cluster. */
final class UdfTestJob {
    private static PythonFunctions workingFunctions;

    final StreamExecutionEnvironment env;

    /** Creates the job's environment. The options alternate between keys and values. */
    UdfTestJob(int parallelism, String... options) {
        Configuration config =
                TestEngine.configuration().set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        for (int at = 0; at < options.length; at += 2) {
            config.setString(options[at], options[at + 1]);
        }
        env = LocalFlink.shared().environment(parallelism, config);
    }

    static PythonFunctions load(String... files) {
        TestPython.executable();
        return PythonFunctions.load(new UdfTestJob(1).env, files);
    }

    /** Returns the functions of {@code functions.py}, which are loaded once. */
    static PythonFunctions python() {
        if (workingFunctions == null) {
            workingFunctions = load(TestPython.file("functions.py"));
        }
        return workingFunctions;
    }

    static Expression py(String name, Object... arguments) {
        return call(python().scalar(name), arguments);
    }

    private DataStream<RowData> rowsOf(HostTable table) {
        List<RowData> rows =
                IntStream.range(0, table.rowCount()).<RowData>mapToObj(table::row).toList();
        return env.fromData(rows, InternalTypeInfo.of(table.schema())).setParallelism(1);
    }

    GpuStream table(HostTable table) {
        return GpuStream.fromDataStream(rowsOf(table));
    }

    /** Returns a stream of the table's rows, all with the event time 0. */
    GpuStream tableAtOneTime(HostTable table) {
        return GpuStream.fromDataStream(
                rowsOf(table)
                        .assignTimestampsAndWatermarks(
                                WatermarkStrategy.<RowData>noWatermarks()
                                        .withTimestampAssigner((row, before) -> 0)));
    }

    /** Returns a stream of the values, as the BIGINT column {@code n}. */
    GpuStream numbers(Long... values) {
        return table(
                HostTable.of(
                        Schemas.parse("n BIGINT"),
                        Arrays.stream(values).map(value -> GenericRowData.of(value)).toList()));
    }

    GpuStream sequence(long count) {
        return GpuStream.fromDataStream(
                env.fromSequence(1, count)
                        .map(Row::of, Types.ROW_NAMED(new String[] {"n"}, Types.LONG)));
    }

    /** Runs the job, and returns the stream's rows in order. */
    List<String> run(GpuStream stream) throws Exception {
        Collected results = Collected.from(stream.toDataStream());
        RunningJob.run(env);
        return results.rows();
    }
}
