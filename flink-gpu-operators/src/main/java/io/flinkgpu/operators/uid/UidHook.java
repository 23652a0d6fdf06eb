package io.flinkgpu.operators.uid;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.transformations.SourceTransformationWrapper;
import org.apache.flink.table.api.ValidationException;

/**
 * Runs the {@link UidAssignment} when Flink begins to generate a job's graph, which is the first
 * moment at which the job is complete.
 *
 * <p>Flink has no callback for that. Its generator translates a job's transformations in order, and
 * for a {@link SourceTransformationWrapper} it only translates what {@link #getInput} returns. So
 * the hook is put first in the list. Its {@link #getInput} assigns the uids, and returns the
 * transformation that would have been first without it. It adds nothing to the graph.
 */
final class UidHook<T> extends SourceTransformationWrapper<T> {
    private final StreamExecutionEnvironment env;

    /**
     * The SQL plan whose first transformation this hook replaces; empty if the hook is for the
     * environment's whole job.
     */
    private final List<Transformation<?>> plan;

    /**
     * Creates a hook.
     *
     * @param part any transformation whose output type is known, which the superclass requires
     */
    private UidHook(
            StreamExecutionEnvironment env, Transformation<T> part, List<Transformation<?>> plan) {
        super(part);
        this.env = env;
        this.plan = plan;
    }

    /** Puts a hook first among the environment's transformations, unless one is there already. */
    static void addTo(StreamExecutionEnvironment env, Transformation<?> part) {
        List<Transformation<?>> job = env.getTransformations();
        if (job.isEmpty() || !(job.get(0) instanceof UidHook)) {
            job.add(0, new UidHook<>(env, part, List.of()));
        }
    }

    /**
     * Assigns the uids of a SQL plan, and returns the transformations to give to Flink. Flink
     * either runs the plan as a job of its own, with exactly these transformations, or adds them to
     * the environment's job. It does not say which, so this method prepares for both.
     */
    static List<Transformation<?>> addTo(
            StreamExecutionEnvironment env, List<Transformation<?>> plan) {
        addTo(env, plan.get(0));
        try {
            UidAssignment.run(env, plan);
            return plan;
        } catch (ValidationException refusal) {
            // The plan may become part of a larger job whose other operators claim the state. If it
            // does not, the hook repeats the refusal when the graph is generated.
            List<Transformation<?>> deferred = new ArrayList<>(plan);
            deferred.set(0, new UidHook<>(env, plan.get(0), plan));
            return deferred;
        }
    }

    @Override
    @SuppressWarnings("unchecked") // The generator does not look at the type.
    public Transformation<T> getInput() {
        if (!plan.isEmpty()) {
            if (!env.getTransformations().contains(this)) {
                UidAssignment.run(env, plan);
            }
            return (Transformation<T>) plan.get(0);
        }
        List<Transformation<?>> job = new ArrayList<>();
        for (Transformation<?> each : env.getTransformations()) {
            job.addAll(each instanceof UidHook ? each.getInputs() : List.of(each));
        }
        if (job.isEmpty()) {
            // This throws Flink's own error for a job without operators.
            env.generateStreamGraph(job);
        }
        UidAssignment.run(env, job);
        return (Transformation<T>) job.get(0);
    }

    @Override
    public List<Transformation<?>> getInputs() {
        return plan.stream().limit(1).toList();
    }

    @Override
    protected List<Transformation<?>> getTransitivePredecessorsInternal() {
        return plan.isEmpty() ? List.of() : plan.get(0).getTransitivePredecessors();
    }
}
