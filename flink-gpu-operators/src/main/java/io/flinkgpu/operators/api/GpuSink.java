package io.flinkgpu.operators.api;

import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.streaming.api.datastream.DataStreamSink;

/** A sink for {@link GpuStream#sinkTo}. Only flink-gpu's connectors implement this interface. */
@PublicEvolving
public interface GpuSink {
    /** Adds the operators that write the stream to the job, and returns Flink's sink. */
    @Internal
    DataStreamSink<?> consume(GpuStream stream);
}
