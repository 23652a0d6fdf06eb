package io.flinkgpu.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.expr.KeyHash;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.accumulators.LongCounter;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.types.Row;

/** A job's results, in whatever order: their number, and the sum of a hash of each. */
record Digest(long rows, long hash) {
    static Digest of(DataStream<Row> results) throws Exception {
        results.map(new Hasher()).sinkTo(new DiscardingSink<>());
        JobExecutionResult job = results.getExecutionEnvironment().execute();
        return new Digest(
                job.<Long>getAccumulatorResult("rows"), job.<Long>getAccumulatorResult("hash"));
    }

    private static final class Hasher extends RichMapFunction<Row, Boolean> {
        private static final long serialVersionUID = 1L;

        private final LongCounter rows = new LongCounter();
        private final LongCounter hash = new LongCounter();

        @Override
        public void open(OpenContext context) {
            getRuntimeContext().addAccumulator("rows", rows);
            getRuntimeContext().addAccumulator("hash", hash);
        }

        @Override
        public Boolean map(Row row) {
            rows.add(1);
            hash.add(KeyHash.of(0, row.toString().getBytes(UTF_8)));
            return true;
        }
    }
}
