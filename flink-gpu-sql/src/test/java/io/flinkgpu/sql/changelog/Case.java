package io.flinkgpu.sql.changelog;

import io.flinkgpu.operators.api.GpuStream;
import java.util.List;
import java.util.function.Function;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.types.Row;

/**
 * A query for stock Flink, and what must give the same table on the GPU.
 *
 * @param operator a GPU operator that must be in the job
 * @param upsertKey if it has any columns, the results are asked for as upserts by them
 * @param stream the same for {@link GpuStream}s, by their names; null to run the SQL
 */
public record Case(
        String operator,
        String sql,
        List<String> upsertKey,
        Function<Function<String, GpuStream>, DataStream<Row>> stream) {
    public static Case sql(String operator, String sql, String... upsertKey) {
        return new Case(operator, sql, List.of(upsertKey), null);
    }

    public static Case stream(
            String operator, String sql, Function<Function<String, GpuStream>, GpuStream> stream) {
        return new Case(
                operator, sql, List.of(), streams -> stream.apply(streams).toChangelogStream());
    }
}
