package io.flinkgpu.udf.substrait.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.udf.substrait.document.Refusal;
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
 * One call of a function. It knows which of its options and keywords the translation has honoured.
 */
@Internal
public final class Call {
    private final String name;
    private final List<Expr> values;
    private final List<String> keywords;
    private final List<FunctionOption> options;
    private final @Nullable LogicalType output;

    /**
     * From the parts of its message.
     *
     * @param keywords the arguments that are enums
     * @param output null where the producer has left it out
     */
    public Call(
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

    /** A result in the type that the plan declares. */
    public Expr declared(Expr result) {
        return output == null ? result : Conversions.declared(result, output);
    }

    /** The arguments, if there are so many. */
    List<Expr> values(int least, int most) {
        if (values.size() < least || values.size() > most) {
            throw Refusal.of(
                    "`%s` takes %s arguments, but got %d.",
                    name,
                    least == most
                            ? least
                            : most == Integer.MAX_VALUE
                                    ? "at least " + least
                                    : least + " to " + most,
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

    /** The same, if all are of this family. */
    List<Expr> values(int count, LogicalTypeFamily family) {
        require(values(count).stream().allMatch(value -> value.type().is(family)));
        return values;
    }

    /** Refuses the arguments' types unless this holds. */
    void require(boolean typesFit) {
        if (!typesFit) {
            throw Refusal.of("flink-gpu has no `%s` of %s.", name, ExprTrees.types(values));
        }
    }

    /** The value of an argument that must be a literal. */
    <T> T constant(int index, Class<T> kind) {
        if (values.get(index) instanceof Expr.Literal literal && kind.isInstance(literal.value())) {
            return kind.cast(requireNonNull(literal.value()));
        }
        throw Refusal.of("`%s` needs a constant in place of %s.", name, values.get(index).label());
    }

    /** The first of the plan's preferences that is among these. Without any, the first of these. */
    String option(String option, String... honoured) {
        return preference(option, honoured).orElse(honoured[0]);
    }

    Optional<String> preference(String option, String... honoured) {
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
                        .filter(List.of(honoured)::contains)
                        .findFirst()
                        .orElseThrow(
                                () ->
                                        Refusal.of(
                                                "`%s` of %s cannot honour the option %s = %s. It"
                                                        + " has %s.",
                                                name,
                                                ExprTrees.types(values),
                                                option,
                                                given.getPreferenceList(),
                                                List.of(honoured))));
    }

    /** Takes the next argument that is an enum, which must be one of these. */
    Optional<String> keyword(Collection<String> honoured) {
        if (keywords.isEmpty()) {
            return Optional.empty();
        }
        String given = keywords.remove(0).toUpperCase(Locale.ROOT);
        if (!honoured.contains(given)) {
            throw Refusal.of(
                    "`%s` of %s cannot honour %s. It has %s.",
                    name, ExprTrees.types(values), given, new TreeSet<>(honoured));
        }
        return Optional.of(given);
    }

    /** Refuses what the translation has not asked for. */
    void checkHonoured() {
        if (!options.isEmpty()) {
            throw Refusal.of(
                    "`%s` of %s cannot honour the option %s = %s.",
                    name,
                    ExprTrees.types(values),
                    options.get(0).getName(),
                    options.get(0).getPreferenceList());
        } else if (!keywords.isEmpty()) {
            throw Refusal.of("`%s` takes no argument %s.", name, keywords.get(0));
        }
    }

    /** What a row gets where an option says ERROR. */
    Expr failure(String cause, LogicalType type, Expr... arguments) {
        return Conversions.failure(toString(), cause, type, arguments);
    }

    @Override
    public String toString() {
        return values.stream().map(Expr::label).collect(Collectors.joining(", ", name + "(", ")"));
    }
}
