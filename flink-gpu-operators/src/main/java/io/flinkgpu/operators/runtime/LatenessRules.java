package io.flinkgpu.operators.runtime;

import io.flinkgpu.operators.shuffle.KeyedPiece;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;

/**
 * The {@link Lateness} of the operators downstream of one that collects batches. They decide where
 * a batch must end, so that a watermark stays in front of a row that it makes late.
 *
 * <p>The rules are added while the job is built, and only read once it runs.
 */
@Internal
public final class LatenessRules implements Serializable {
    private static final long serialVersionUID = 1L;

    private final List<Lateness> rules = new ArrayList<>();

    /** Adds a rule to each operator that could let a row of this stream overtake a watermark. */
    public static void announce(Transformation<?> stream, Lateness rule) {
        announce(stream, rule, new HashSet<>());
    }

    private record Visit(Transformation<?> step, Lateness rule) {}

    private static void announce(Transformation<?> step, Lateness rule, Set<Visit> visited) {
        if (!visited.add(new Visit(step, rule))) {
            return;
        }
        Lateness upstream = rule;
        if (step instanceof OneInputTransformation<?, ?> single
                && single.getOperatorFactory() instanceof SimpleOperatorFactory<?> factory) {
            Object operator = factory.getOperator();
            boolean passesTime =
                    single.getStateKeySelector() == null
                            || (operator instanceof BufferingOperator<?> buffering
                                    && buffering.passesEventTime());
            if (rule == Lateness.Standard.INPUT_WATERMARKS
                    && (single.getStateKeySelector() != null
                            || operator instanceof WatermarkOperator)) {
                return;
            } else if (!passesTime && rule != Lateness.Standard.EVERY_WATERMARK) {
                // Its results have no event time, or it has announced a rule of its own.
                return;
            } else if (operator instanceof WatermarkOperator assigner) {
                assigner.downstream().add(rule);
                return;
            } else if (operator instanceof BufferingOperator<?> buffering) {
                buffering.downstream().add(rule);
                if (operator instanceof BatchingOperator) {
                    return;
                }
            } else if (operator instanceof TableFunctionOperator) {
                // Its results get their event time from their own columns.
                upstream = Lateness.Standard.EVERY_WATERMARK;
            }
        }
        for (Transformation<?> input : step.getInputs()) {
            announce(input, upstream, visited);
        }
    }

    private void add(Lateness rule) {
        if (!rules.contains(rule)) {
            rules.add(rule);
        }
    }

    boolean needEveryWatermark() {
        return rules.contains(Lateness.Standard.EVERY_WATERMARK)
                || rules.contains(Lateness.Standard.INPUT_WATERMARKS);
    }

    /**
     * Whether a held watermark must go downstream before a row.
     *
     * @param time the row's event time, or {@link KeyedPiece#UNKNOWN_TIME}
     * @param passed the last watermark that has gone downstream
     */
    boolean mustPrecede(long time, long passed, long held) {
        for (Lateness rule : rules) {
            if (time == KeyedPiece.UNKNOWN_TIME || rule.differs(time, passed, held)) {
                return true;
            }
        }
        return false;
    }
}
