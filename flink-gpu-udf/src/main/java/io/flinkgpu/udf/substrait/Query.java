package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.substrait.document.Document;
import io.flinkgpu.udf.substrait.document.EmbeddedFunction;
import io.flinkgpu.udf.substrait.document.Refusal;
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
public final class Query {
    private final Document document;
    private final Types types;
    private final RowType table;
    private final String tablePath;

    /** Null for extended expressions. */
    private final @Nullable Chain chain;

    public Query(Document document) {
        this.document = document;
        types = new Types(document.declarations());
        chain = document.message() instanceof Plan plan ? Chain.of(plan) : null;
        tablePath = chain == null ? "base_schema" : chain.links().get(0).path() + ".base_schema";
        NamedStruct schema =
                chain == null ? expressions().getBaseSchema() : chain.read().getBaseSchema();
        table = Refusal.at(tablePath, () -> types.schemaOf(schema));
    }

    private ExtendedExpression expressions() {
        return (ExtendedExpression) document.message();
    }

    public RowType table() {
        return table;
    }

    /** Returns the parts of the input table's qualified name. Extended expressions have none. */
    private List<String> tableName() {
        return chain == null ? List.of() : chain.read().getNamedTable().getNamesList();
    }

    private List<EmbeddedFunction> embedded() {
        return document.embedded();
    }

    public boolean aggregates() {
        return chain != null
                && chain.links().stream().anyMatch(link -> link.relation().hasAggregate());
    }

    /**
     * Returns the name that refers to the plan's table: one that matches its qualified name, or
     * else the last part of that.
     */
    public String tableAmong(Collection<String> names) {
        List<String> parts = tableName();
        if (parts.isEmpty()) {
            if (names.size() != 1) {
                throw Refusal.of(
                        "Extended expressions name no table, so they need one input, but got %s.",
                        new TreeSet<>(names));
            }
            return names.iterator().next();
        }
        return Names.match(String.join(".", parts), names)
                .or(() -> Names.match(parts.get(parts.size() - 1), names))
                .orElseThrow(
                        () ->
                                Refusal.of(
                                        "It reads the table `%s`, which is not among %s.",
                                        String.join(".", parts), new TreeSet<>(names)));
    }

    public GpuStream applyTo(GpuStream input, Choices settings) {
        if (!settings.allowsCode() && !embedded().isEmpty()) {
            throw Refusal.of(
                    "It contains the code of the Python functions %s, which would run with this"
                            + " process's permissions. If you trust the plan, call"
                            + " allowEmbeddedCode(), or pass --allow-embedded-code or"
                            + " allow_embedded_code=True.",
                    embedded().stream().map(EmbeddedFunction::name).toList());
        } else if (settings.filters() && chain != null) {
            throw Refusal.of(
                    "Only an extended expression can be made a filter, and this is a whole plan.");
        }
        Rows rows =
                new Rows(
                        input,
                        Refusal.at(tablePath, () -> TableBinding.columns(table, input.schema())),
                        List.of());
        Functions functions = new Functions(document, input.environment().getConfiguration());
        return chain == null
                ? applyExpressions(
                        rows, new Scalars(types, functions, rows.columns()), settings.filters())
                : new Relations(types, functions, settings).apply(chain, rows);
    }

    private GpuStream applyExpressions(Rows rows, Scalars translator, boolean filters) {
        List<ExpressionReference> references = expressions().getReferredExprList();
        if (references.isEmpty() || (filters && references.size() > 1)) {
            throw Refusal.of(
                    "A filter needs one expression and a projection at least one, but there are"
                            + " %d.",
                    references.size());
        }
        List<Expr> values =
                Refusal.each(
                        "referred_expr",
                        references,
                        reference -> {
                            if (reference.hasMeasure()) {
                                throw Refusal.of(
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
        return Refusal.at("referred_expr", () -> rows.select(values).named(names));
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
                ? Stream.concat(Stream.of(given.get(given.size() - 1)), Names.within(value.type()))
                : given.stream();
    }
}
