package io.flinkgpu.tools.bench;

import io.flinkgpu.tools.bench.state.StateBench;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import picocli.CommandLine;

/** Runs both sides on one broker and one cluster, compares their results, and times them. */
@Internal
@CommandLine.Command(
        name = "bench",
        subcommands = {
            NexmarkBench.class,
            UuidBench.class,
            StateBench.class,
            FunctionBench.class,
            PyFlinkBench.class
        },
        description =
                "Times a GpuStream's tumbling aggregate over Nexmark's events against stock Flink"
                        + " SQL.")
public final class Bench implements Callable<Integer> {
    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin Workload workload;

    @CommandLine.Option(
            names = "--exactly-once",
            description =
                    "From an lz4 topic to an exactly-once Kafka sink, with a checkpoint each"
                            + " second.")
    boolean exactlyOnce;

    private final Side stock = new StockSide();
    private final Side gpu = new GpuSide();

    @Override
    public Integer call() throws Exception {
        Report report = new Report(command.commandLine().getOut());
        workload.run(
                report,
                NexmarkEvents::generator,
                Duration.ofSeconds(exactlyOnce ? 1 : 180),
                EventEncoding.json(exactlyOnce ? "lz4" : "none"),
                rig -> {
                    // This also warms both sides.
                    Digest expected = digest(rig, stock);
                    digest(rig, gpu).checkAgainst(expected);
                    report.line("Both sides give the same %,d rows for those.", expected.rows());

                    List<Measurement> stockRuns = new ArrayList<>();
                    List<Measurement> gpuRuns = new ArrayList<>();
                    for (int run = 0; run < workload.runs; run++) {
                        stockRuns.add(time(rig, stock, rig.prefix()));
                        gpuRuns.add(time(rig, gpu, rig.topic().events()));
                    }
                    report.speeds(stockRuns, gpuRuns);
                    report.decoding(rig.flink(), gpuRuns);
                });
        report.line(
                exactlyOnce
                        ? "On stock Flink in both: the Kafka sink, behind each side's own encoder."
                        : "On stock Flink in both: the blackhole sink. Checkpoints are 180 s apart,"
                                + " so a short run has only its final one.");
        return 0;
    }

    private static Digest digest(Workload.Rig rig, Side side) throws Exception {
        StreamExecutionEnvironment env = rig.environment();
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        return Digest.of(tables.toDataStream(side.results(env, tables, rig.topic(), rig.prefix())));
    }

    private Measurement time(Workload.Rig rig, Side side, long events) throws Exception {
        StreamExecutionEnvironment env = rig.environment();
        if (exactlyOnce) {
            String output = rig.kafka().newTopic(rig.topic().partitions());
            return Measurement.of(
                    rig.flink(), events, () -> side.writeToKafka(env, rig.topic(), events, output));
        }
        Table results = side.results(env, StreamTableEnvironment.create(env), rig.topic(), events);
        return Measurement.of(
                rig.flink(),
                events,
                () ->
                        results.executeInsert(TableDescriptor.forConnector("blackhole").build())
                                .getJobClient()
                                .orElseThrow());
    }
}
