package io.flinkgpu.testing.internal;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.ParallelSourceFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;

/**
 * A source that emits what it is handed, in a job of this process. It has no state: after a
 * restore, whoever feeds it goes on from where the checkpoint was taken.
 */
@Internal
public final class Feed<T> {
    private record Order<T>(
            Consumer<SourceFunction.SourceContext<T>> work, CompletableFuture<Void> done) {}

    // Static, because the function that runs is a copy.
    private static final Map<UUID, Feed<?>> ALL = new ConcurrentHashMap<>();

    private final BlockingQueue<Order<T>> orders = new LinkedBlockingQueue<>();
    private final DataStreamSource<T> stream;
    private volatile boolean ended;

    /** Each order goes to one of the subtasks, so watermarks need there to be just one. */
    public Feed(StreamExecutionEnvironment env, TypeInformation<T> type, int subtasks) {
        UUID id = UUID.randomUUID();
        stream = env.addSource(new Reader<>(id), "feed", type).setParallelism(subtasks);
        ALL.put(id, this);
    }

    public DataStream<T> stream() {
        return stream;
    }

    /** The result completes once the elements are emitted, and so are before any later barrier. */
    public CompletableFuture<Void> send(Stream<T> elements, ToLongFunction<T> time) {
        return order(
                output ->
                        elements.forEach(
                                element ->
                                        output.collectWithTimestamp(
                                                element, time.applyAsLong(element))));
    }

    public CompletableFuture<Void> watermark(long time) {
        return order(output -> output.emitWatermark(new Watermark(time)));
    }

    /** Ends the stream after all that was sent. */
    public void end() {
        ended = true;
    }

    private CompletableFuture<Void> order(Consumer<SourceFunction.SourceContext<T>> work) {
        Order<T> order = new Order<>(work, new CompletableFuture<>());
        orders.add(order);
        return order.done();
    }

    private static final class Reader<T> implements ParallelSourceFunction<T> {
        private static final long serialVersionUID = 1L;

        private final UUID id;
        private volatile boolean cancelled;

        Reader(UUID id) {
            this.id = id;
        }

        @Override
        @SuppressWarnings("unchecked")
        public void run(SourceContext<T> output) throws InterruptedException {
            Feed<T> feed = (Feed<T>) requireNonNull(ALL.get(id));
            while (!cancelled && !(feed.ended && feed.orders.isEmpty())) {
                Order<T> order = feed.orders.poll(10, TimeUnit.MILLISECONDS);
                if (order != null) {
                    order.work().accept(output);
                    order.done().complete(null);
                }
            }
        }

        @Override
        public void cancel() {
            cancelled = true;
        }
    }
}
