package io.flinkgpu.testing.internal;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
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

    // Static, because the function that runs is a copy.
    private static final Map<UUID, Feed<?>> ALL = new ConcurrentHashMap<>();

    private final BlockingQueue<Consumer<SourceFunction.SourceContext<T>>> orders =
            new LinkedBlockingQueue<>();
    private final AtomicInteger unfinished = new AtomicInteger();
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

    public void send(Stream<T> elements, ToLongFunction<T> time) {
        order(
                output ->
                        elements.forEach(
                                element ->
                                        output.collectWithTimestamp(
                                                element, time.applyAsLong(element))));
    }

    public void watermark(long time) {
        order(output -> output.emitWatermark(new Watermark(time)));
    }

    /** Whether all that was sent has been emitted, and so comes before any later barrier. */
    public boolean isDone() {
        return unfinished.get() == 0;
    }

    /** Ends the stream after all that was sent. */
    public void end() {
        ended = true;
    }

    private void order(Consumer<SourceFunction.SourceContext<T>> work) {
        unfinished.incrementAndGet();
        orders.add(work);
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
                Consumer<SourceContext<T>> order = feed.orders.poll(10, TimeUnit.MILLISECONDS);
                if (order != null) {
                    order.accept(output);
                    feed.unfinished.decrementAndGet();
                }
            }
        }

        @Override
        public void cancel() {
            cancelled = true;
        }
    }
}
