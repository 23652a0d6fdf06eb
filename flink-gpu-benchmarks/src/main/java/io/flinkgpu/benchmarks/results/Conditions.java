package io.flinkgpu.benchmarks.results;

import java.util.ArrayList;
import java.util.List;

/** What a query ran on, over and with. */
record Conditions(Run.Device device, Run.DataSet data, Run.Setup setup) {
    static Conditions of(Run run) {
        return new Conditions(run.device(), run.data(), run.setup());
    }

    Conditions onStock() {
        return new Conditions(device, data, setup.onStock());
    }

    Conditions withAnyBatchSize() {
        return new Conditions(
                device,
                data,
                new Run.Setup(
                        setup.engine(),
                        setup.parallelism(),
                        0,
                        setup.stateBudget(),
                        setup.sink(),
                        setup.rate(),
                        setup.options()));
    }

    boolean isSteady() {
        return setup.rate() > 0;
    }

    /** What mostly tells groups apart. */
    String title() {
        List<String> parts = new ArrayList<>();
        parts.add(data.name() + " as " + data.format());
        parts.add(setup.isStock() ? "stock Flink" : "engine " + setup.engine());
        parts.add("parallelism " + setup.parallelism());
        if (setup.batchBytes() > 0) {
            parts.add("batches of " + Figures.bytes(setup.batchBytes()));
        }
        if (!setup.stateBudget().isEmpty()) {
            parts.add("state " + setup.stateBudget());
        }
        parts.add("sink " + setup.sink());
        if (isSteady()) {
            parts.add(Figures.whole((double) setup.rate()) + " events/s");
        }
        return String.join(", ", parts);
    }

    String machine() {
        return "%s, %s, %s, %s"
                .formatted(
                        device.gpu().isEmpty() ? "No GPU" : device.gpu(),
                        device.cpu(),
                        Figures.count(device.cores(), "core", "cores"),
                        Figures.bytes(device.memoryBytes()));
    }

    /** How the producers wrote the topic. */
    String encoding() {
        return "compression "
                + data.compression()
                + ", producer batches of "
                + Figures.bytes(data.producerBatchBytes());
    }

    /** All that the title and the machine leave out. */
    String details() {
        List<String> parts = new ArrayList<>();
        parts.add(Figures.count(data.partitions(), "partition", "partitions"));
        parts.add(data.bytesPerEvent() + " bytes an event");
        parts.add(encoding());
        setup.options().lines().forEach(parts::add);
        return String.join(", ", parts);
    }
}
