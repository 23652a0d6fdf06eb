package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.substrait.document.EmbeddedFunction;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.flinkgpu.udf.substrait.document.PlanDocument;
import io.substrait.proto.Expression;
import io.substrait.proto.ExpressionReference;
import io.substrait.proto.ExtendedExpression;
import io.substrait.proto.NamedStruct;
import io.substrait.proto.Plan;
import java.util.Collection;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A parsed Substrait plan, or extended expressions, whose kinds of relations and input schema have
 * been validated. {@link #applyTo} translates it into calls on a {@link GpuStream}, on the client
 * while the job is built. Immutable.
 */
@Internal
public final class ValidatedPlan {
    private final PlanDocument document;
    private final SubstraitTypes types;
    private final RowType inputSchema;
    private final String tablePath;

    /** Null for extended expressions. */
    private final @Nullable RelationChain chain;

    public ValidatedPlan(PlanDocument document) {
        this.document = document;
        types = new SubstraitTypes(document.declarations());
        chain = document.message() instanceof Plan plan ? RelationChain.of(plan) : null;
        tablePath = chain == null ? "base_schema" : chain.links().get(0).path() + ".base_schema";
        NamedStruct schema =
                chain == null ? expressions().getBaseSchema() : chain.read().getBaseSchema();
        inputSchema = InvalidPlanException.at(tablePath, () -> types.schemaOf(schema));
    }

    private ExtendedExpression expressions() {
        return (ExtendedExpression) document.message();
    }

    public RowType inputSchema() {
        return inputSchema;
    }

    /** Returns the parts of the input table's qualified name. Extended expressions have none. */
    private List<String> tableName() {
        return chain == null ? List.of() : chain.read().getNamedTable().getNamesList();
    }

    private List<EmbeddedFunction> embedded() {
        return document.embedded();
    }

    public boolean hasAggregate() {
        return chain != null
                && chain.links().stream().anyMatch(link -> link.relation().hasAggregate());
    }

    /**
     * Returns the name that refers to the plan's table: one that matches its qualified name, or
     * else the last part of that.
     */
    public String matchTableName(Collection<String> names) {
        List<String> parts = tableName();
        if (parts.isEmpty()) {
            if (names.size() != 1) {
                throw InvalidPlanException.of(
                        "Extended expressions name no table, so they need one input, but got %s.",
                        new TreeSet<>(names));
            }
            return names.iterator().next();
        }
        return SubstraitNames.match(String.join(".", parts), names)
                .or(() -> SubstraitNames.match(parts.get(parts.size() - 1), names))
                .orElseThrow(
                        () ->
                                InvalidPlanException.of(
                                        "It reads the table `%s`, which is not among %s.",
                                        String.join(".", parts), new TreeSet<>(names)));
    }

    public GpuStream applyTo(GpuStream input, PlanSettings settings) {
        if (!settings.allowsCode() && !embedded().isEmpty()) {
            throw InvalidPlanException.of(
                    "It contains the code of the Python functions %s, which would run with this"
                            + " process's permissions. If you trust the plan, call"
                            + " allowEmbeddedCode(), or pass --allow-embedded-code or"
                            + " allow_embedded_code=True.",
                    embedded().stream().map(EmbeddedFunction::name).toList());
        } else if (settings.asFilter() && chain != null) {
            throw InvalidPlanException.of(
                    "Only an extended expression can be made a filter, and this is a whole plan.");
        }
        RelationOutput rows =
                new RelationOutput(
                        input,
                        InvalidPlanException.at(
                                tablePath, () -> TableBinding.columns(inputSchema, input.schema())),
                        List.of());
        PlanFunctionResolver functions =
                new PlanFunctionResolver(document, input.environment().getConfiguration());
        return chain == null
                ? applyExpressions(
                        rows,
                        new SubstraitExpressionTranslator(types, functions, rows.columns()),
                        settings.asFilter())
                : new RelationTranslator(types, functions, settings).apply(chain, rows);
    }

    private GpuStream applyExpressions(
            RelationOutput rows, SubstraitExpressionTranslator translator, boolean filters) {
        List<ExpressionReference> references = expressions().getReferredExprList();
        if (references.isEmpty() || (filters && references.size() > 1)) {
            throw InvalidPlanException.of(
                    "A filter needs one expression and a projection at least one, but there are"
                            + " %d.",
                    references.size());
        }
        List<Expr> values =
                InvalidPlanException.each(
                        "referred_expr",
                        references,
                        reference -> {
                            if (reference.hasMeasure()) {
                                throw InvalidPlanException.of(
                                        "A measure is neither a filter nor a projection. Put it"
                                                + " into a plan's aggregate.");
                            }
                            Expression expression = reference.getExpression();
                            return filters
                                    ? translator.condition("expression", expression)
                                    : translator.of("expression", expression);
                        });
        if (filters) {
            return rows.filter(values.get(0)).stream();
        }
        List<String> names =
                IntStream.range(0, values.size())
                        .boxed()
                        .flatMap(
                                index ->
                                        namesOf(
                                                references.get(index).getOutputNamesList(),
                                                values.get(index)))
                        .toList();
        return InvalidPlanException.at("referred_expr", () -> rows.select(values).named(names));
    }

    /**
     * Returns an output column's name followed by those of its nested fields. pyarrow (Acero) puts
     * the column's name last, after nested names that the value's type already has.
     */
    private Stream<String> namesOf(List<String> given, Expr value) {
        boolean last =
                given.size() == 1
                        || (!given.isEmpty()
                                && expressions().getVersion().getProducer().startsWith("Acero"));
        return last
                ? Stream.concat(
                        Stream.of(given.get(given.size() - 1)),
                        SubstraitNames.nestedNames(value.type()))
                : given.stream();
    }
}
