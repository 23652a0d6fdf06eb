package io.flinkgpu.udf.substrait.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.substrait.proto.FunctionOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.jspecify.annotations.Nullable;

/**
 * One call of a function in a plan, with its arguments already translated. The function's
 * translation consumes the options and enum arguments that it supports, and {@link
 * #checkAllOptionsConsumed} rejects any that remain.
 */
@Internal
public final class SubstraitCall {
    private final String name;
    private final List<Expr> values;
    private final List<String> keywords;
    private final List<FunctionOption> options;
    private final @Nullable LogicalType output;

    /**
     * Creates a call from the parts of its Protobuf message.
     *
     * @param values the arguments that are expressions
     * @param keywords the arguments that are enums
     * @param output the declared result type, or null if the producer has omitted it
     */
    public SubstraitCall(
            String name,
            List<Expr> values,
            List<String> keywords,
            List<FunctionOption> options,
            @Nullable LogicalType output) {
        this.name = name;
        this.values = List.copyOf(values);
        this.keywords = new ArrayList<>(keywords);
        this.options = new ArrayList<>(options);
        this.output = output;
    }

    public String name() {
        return name;
    }

    Optional<LogicalType> output() {
        return Optional.ofNullable(output);
    }

    /** Casts a result to the type that the plan declares for this call, if it declares one. */
    public Expr toDeclaredType(Expr result) {
        return output == null ? result : SubstraitCasts.toDeclaredType(result, output);
    }

    /** Returns the arguments, or rejects the call if their number is outside this range. */
    List<Expr> values(int min, int max) {
        if (values.size() < min || values.size() > max) {
            throw InvalidPlanException.of(
                    "`%s` takes %s arguments, but got %d.",
                    name,
                    min == max
                            ? min
                            : max == Integer.MAX_VALUE ? "at least " + min : min + " to " + max,
                    values.size());
        }
        return values;
    }

    List<Expr> values(int count) {
        return values(count, count);
    }

    List<Expr> atLeast(int count) {
        return values(count, Integer.MAX_VALUE);
    }

    /** Returns the arguments, or rejects the call unless there are {@code count} of this family. */
    List<Expr> values(int count, LogicalTypeFamily family) {
        require(values(count).stream().allMatch(value -> value.type().is(family)));
        return values;
    }

    /** Rejects the call, naming its arguments' types, unless {@code typesFit}. */
    void require(boolean typesFit) {
        if (!typesFit) {
            throw InvalidPlanException.of(
                    "flink-gpu has no `%s` of %s.", name, ExprTrees.types(values));
        }
    }

    /** Returns the value of an argument, or rejects the call if that is not a literal. */
    <T> T constant(int index, Class<T> kind) {
        if (values.get(index) instanceof Expr.Literal literal && kind.isInstance(literal.value())) {
            return kind.cast(requireNonNull(literal.value()));
        }
        throw InvalidPlanException.of(
                "`%s` needs a constant in place of %s.", name, values.get(index).label());
    }

    /**
     * Consumes an option, and returns the first of the plan's preferences that is supported. If the
     * call does not set the option, returns the first supported value.
     */
    String option(String option, String... supported) {
        return preference(option, supported).orElse(supported[0]);
    }

    /**
     * Consumes an option, and returns the first of the plan's preferences that is supported, or
     * empty if the call does not set it. Rejects the call if no preference is supported.
     */
    Optional<String> preference(String option, String... supported) {
        FunctionOption given =
                options.stream()
                        .filter(each -> each.getName().equalsIgnoreCase(option))
                        .findFirst()
                        .orElse(null);
        if (given == null) {
            return Optional.empty();
        }
        options.remove(given);
        return Optional.of(
                given.getPreferenceList().stream()
                        .map(choice -> choice.toUpperCase(Locale.ROOT))
                        .filter(List.of(supported)::contains)
                        .findFirst()
                        .orElseThrow(
                                () ->
                                        InvalidPlanException.of(
                                                "`%s` of %s cannot honour the option %s = %s. It"
                                                        + " has %s.",
                                                name,
                                                ExprTrees.types(values),
                                                option,
                                                given.getPreferenceList(),
                                                List.of(supported))));
    }

    /** Consumes the next enum argument, if there is one. Rejects an unsupported value. */
    Optional<String> keyword(Collection<String> supported) {
        if (keywords.isEmpty()) {
            return Optional.empty();
        }
        String given = keywords.remove(0).toUpperCase(Locale.ROOT);
        if (!supported.contains(given)) {
            throw InvalidPlanException.of(
                    "`%s` of %s cannot honour %s. It has %s.",
                    name, ExprTrees.types(values), given, new TreeSet<>(supported));
        }
        return Optional.of(given);
    }

    /** Rejects the call if it has an option or an enum argument that was not consumed. */
    void checkAllOptionsConsumed() {
        if (!options.isEmpty()) {
            throw InvalidPlanException.of(
                    "`%s` of %s cannot honour the option %s = %s.",
                    name,
                    ExprTrees.types(values),
                    options.get(0).getName(),
                    options.get(0).getPreferenceList());
        } else if (!keywords.isEmpty()) {
            throw InvalidPlanException.of("`%s` takes no argument %s.", name, keywords.get(0));
        }
    }

    /** Returns an expression that fails the job, for the rows where an option asks for ERROR. */
    Expr failure(String cause, LogicalType type, Expr... arguments) {
        return SubstraitCasts.failure(toString(), cause, type, arguments);
    }

    @Override
    public String toString() {
        return values.stream().map(Expr::label).collect(Collectors.joining(", ", name + "(", ")"));
    }
}
