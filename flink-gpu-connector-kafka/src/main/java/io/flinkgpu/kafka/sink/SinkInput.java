package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.kafka.sink.encode.RecordLayout;
import io.flinkgpu.operators.runtime.UnbatchingOperator;
import java.util.function.Predicate;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.SourceTransformationWrapper;
import org.apache.flink.streaming.api.transformations.UnionTransformation;
import org.apache.flink.table.runtime.operators.sink.StreamRecordTimestampInserter;
import org.apache.flink.table.runtime.operators.sink.constraint.ConstraintEnforcer;
import org.apache.flink.table.runtime.operators.sink.constraint.ConstraintEnforcerExecutor;
import org.apache.flink.table.types.logical.RowType;

/**
 * Lets tables reach a sink in place of their rows. That works through unions, changes of the
 * parallelism and the checks that SQL puts before a sink. It ends at a shuffle by key, at any other
 * stock operator, and at one whose rows also go elsewhere.
 */
final class SinkInput {
    private final JobOptions options;
    private final RowType schema;
    private final RecordLayout layout;
    private final Predicate<Transformation<?>> isShared;

    SinkInput(
            JobOptions options,
            RowType schema,
            RecordLayout layout,
            Predicate<Transformation<?>> isShared) {
        this.options = options;
        this.schema = schema;
        this.layout = layout;
        this.isShared = isShared;
    }

    /** Makes a step give tables wherever it can, and returns whether it may give any. */
    boolean passTables(Transformation<?> step) {
        boolean givesTables = !isShared.test(step) && rewrite(step);
        if (givesTables) {
            RuntimeMembers.OUTPUT_TYPE.write(
                    step, new BorrowedTypeInfo<>(Object.class, new RowOrTableSerializer(schema)));
        }
        return givesTables;
    }

    private boolean rewrite(Transformation<?> step) {
        if (step instanceof UnionTransformation || step instanceof SourceTransformationWrapper) {
            return passTablesTo(step);
        }
        return step instanceof OneInputTransformation<?, ?> single
                && single.getOperatorFactory() instanceof SimpleOperatorFactory<?> factory
                && rewriteOperator(step, factory);
    }

    private boolean rewriteOperator(Transformation<?> step, SimpleOperatorFactory<?> factory) {
        Object operator = factory.getOperator();
        if (operator instanceof UnbatchingOperator<?> toRows) {
            toRows.keepTables(options);
            return true;
        }
        // The Kafka sink of a table never reads the timestamp that the second of these sets.
        if (!(operator instanceof ConstraintEnforcer
                        || operator instanceof StreamRecordTimestampInserter)
                || !passTablesTo(step)) {
            return false;
        }
        ConstraintEnforcerExecutor constraints =
                operator instanceof ConstraintEnforcer
                        ? RuntimeMembers.CONSTRAINT_EXECUTOR.read(operator)
                        : null;
        SimpleOperatorFactory<Object> replacement =
                SimpleOperatorFactory.of(
                        new ConstraintOperator(options, schema, layout, constraints));
        replacement.setChainingStrategy(factory.getChainingStrategy());
        RuntimeMembers.OPERATOR_FACTORY.write(step, replacement);
        return true;
    }

    private boolean passTablesTo(Transformation<?> step) {
        boolean any = false;
        for (Transformation<?> input : step.getInputs()) {
            any |= passTables(input);
        }
        return any;
    }
}
