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
 * The {@link Lateness} rules of the operators downstream of one operator that collects batches or
 * generates watermarks. They decide where a batch must end, so that no row overtakes a watermark
 * that makes it late.
 *
 * <p>The instance belongs to its operator, and is serialized with it. Rules are added while the job
 * is built, and only read once it runs.
 */
@Internal
public final class LatenessRules implements Serializable {
    private static final long serialVersionUID = 1L;

    private final List<Lateness> rules = new ArrayList<>();

    /**
     * Adds a rule to each upstream operator that could let a row of this stream overtake a
     * watermark.
     */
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
                // The results of this keyed operator have no event time, or it has announced a rule
                // of its own.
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
                // A table function's results get their event time from their own columns.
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

    /** Returns whether no row may overtake a watermark, so that each watermark ends a batch. */
    boolean needEveryWatermark() {
        return rules.contains(Lateness.Standard.EVERY_WATERMARK)
                || rules.contains(Lateness.Standard.INPUT_WATERMARKS);
    }

    /**
     * Returns whether a held watermark must be forwarded before a row.
     *
     * @param time the row's event time, or {@link KeyedPiece#UNKNOWN_TIME}
     * @param passed the last watermark that has been forwarded
     */
    boolean mustPrecede(long time, long passed, long held) {
        for (Lateness rule : rules) {
            if (time == KeyedPiece.UNKNOWN_TIME || rule.outcomeMayDiffer(time, passed, held)) {
                return true;
            }
        }
        return false;
    }
}
