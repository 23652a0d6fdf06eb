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
 * A test source that emits the elements and watermarks that a test hands it. The job must run in
 * this process. The source has no state: after a restore, the test must continue from where the
 * checkpoint was taken.
 */
@Internal
public final class Feed<T> {

    // Static, because Flink runs a deserialized copy of the source function.
    private static final Map<UUID, Feed<?>> ALL = new ConcurrentHashMap<>();

    private final BlockingQueue<Consumer<SourceFunction.SourceContext<T>>> pendingActions =
            new LinkedBlockingQueue<>();
    private final AtomicInteger unfinished = new AtomicInteger();
    private final DataStreamSource<T> stream;
    private volatile boolean ended;

    /**
     * Adds the source to a job. Each call of {@link #send} or {@link #watermark} goes to just one
     * of its subtasks, so a test that sends watermarks must use a single subtask.
     */
    public Feed(StreamExecutionEnvironment env, TypeInformation<T> type, int subtasks) {
        UUID id = UUID.randomUUID();
        stream = env.addSource(new Reader<>(id), "feed", type).setParallelism(subtasks);
        ALL.put(id, this);
    }

    public DataStream<T> stream() {
        return stream;
    }

    public void send(Stream<T> elements, ToLongFunction<T> time) {
        enqueue(
                output ->
                        elements.forEach(
                                element ->
                                        output.collectWithTimestamp(
                                                element, time.applyAsLong(element))));
    }

    public void watermark(long time) {
        enqueue(output -> output.emitWatermark(new Watermark(time)));
    }

    /** Returns whether everything sent has been emitted, and so precedes any later barrier. */
    public boolean isDone() {
        return unfinished.get() == 0;
    }

    /** Ends the stream after all that was sent. */
    public void end() {
        ended = true;
    }

    private void enqueue(Consumer<SourceFunction.SourceContext<T>> work) {
        unfinished.incrementAndGet();
        pendingActions.add(work);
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
            while (!cancelled && !(feed.ended && feed.pendingActions.isEmpty())) {
                Consumer<SourceContext<T>> action =
                        feed.pendingActions.poll(10, TimeUnit.MILLISECONDS);
                if (action != null) {
                    action.accept(output);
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
