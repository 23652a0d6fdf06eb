package io.flinkgpu.operators.plan;

import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Gives operators uids of their own. Flink would derive them from the shape of the job graph, which
 * may differ from one release of flink-gpu to the next.
 */
@Internal
public final class Uids {
    private Uids() {}

    /** {@code gpu-NAME}; or, where the job has that already, {@code gpu-NAME-2} and so on. */
    public static String unused(StreamExecutionEnvironment env, String name) {
        Set<String> taken =
                env.getTransformations().stream()
                        .flatMap(each -> each.getTransitivePredecessors().stream())
                        .map(Transformation::getUid)
                        .filter(Objects::nonNull)
                        .collect(Collectors.toSet());
        String uid = "gpu-" + name;
        for (int number = 2; taken.contains(uid); number++) {
            uid = "gpu-" + name + "-" + number;
        }
        return uid;
    }

    public static void ensure(DataStream<?> stream, String name) {
        Transformation<?> operator = stream.getTransformation();
        if (operator.getUid() == null) {
            operator.setUid(unused(stream.getExecutionEnvironment(), name));
        }
    }
}
