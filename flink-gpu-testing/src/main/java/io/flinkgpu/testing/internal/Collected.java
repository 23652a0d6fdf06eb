package io.flinkgpu.testing.internal;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * A test sink that records a stream's elements and watermarks as text, and whether it is idle. The
 * job must run in this process. Any thread may read the results while it runs.
 */
@Internal
public final class Collected {
    // Static, because Flink runs a deserialized copy of the operator.
    private static final Map<UUID, Collected> ALL = new ConcurrentHashMap<>();

    private final List<String> events = Collections.synchronizedList(new ArrayList<>());
    private final List<String> rows = Collections.synchronizedList(new ArrayList<>());
    private volatile long watermark = Long.MIN_VALUE;
    private volatile boolean idle;

    private Collected() {}

    /** Adds a sink of parallelism 1 to the stream. */
    public static <T> Collected from(DataStream<T> stream) {
        UUID id = UUID.randomUUID();
        Collected collected = new Collected();
        ALL.put(id, collected);
        stream.transform("collect", Types.VOID, new Recorder<T>(id)).setParallelism(1);
        return collected;
    }

    /** Returns the elements so far, in order. */
    public List<String> rows() {
        return List.copyOf(rows);
    }

    /**
     * Returns the elements so far as {@code ELEMENT@TIMESTAMP}, and the watermarks between them as
     * {@code watermark@TIME}.
     */
    public List<String> events() {
        return List.copyOf(events);
    }

    public long watermark() {
        return watermark;
    }

    public boolean isIdle() {
        return idle;
    }

    private static final class Recorder<T> extends AbstractStreamOperator<Void>
            implements OneInputStreamOperator<T, Void> {
        private static final long serialVersionUID = 1L;

        private final UUID id;

        Recorder(UUID id) {
            this.id = id;
        }

        private Collected target() {
            return requireNonNull(ALL.get(id));
        }

        @Override
        public void processElement(StreamRecord<T> element) {
            target().events
                    .add(
                            element.getValue()
                                    + (element.hasTimestamp() ? "@" + element.getTimestamp() : ""));
            target().rows.add(element.getValue().toString());
        }

        @Override
        public void processWatermark(org.apache.flink.streaming.api.watermark.Watermark mark) {
            target().events.add("watermark@" + mark.getTimestamp());
            target().watermark = mark.getTimestamp();
        }

        @Override
        public void processWatermarkStatus(WatermarkStatus status) {
            target().idle = status.isIdle();
        }
    }
}
