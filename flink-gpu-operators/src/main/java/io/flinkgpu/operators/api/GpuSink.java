package io.flinkgpu.operators.api;

import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.streaming.api.datastream.DataStreamSink;

/** Where {@link GpuStream#sinkTo} writes. Only flink-gpu's connectors implement it. */
@PublicEvolving
public interface GpuSink {
    @Internal
    DataStreamSink<?> consume(GpuStream stream);
}
