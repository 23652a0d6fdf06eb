package io.flinkgpu.udf.substrait.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/**
 * A group of Substrait functions that share one translation, and one row in the generated tables of
 * docs/substrait.md.
 *
 * @param honours the supported options and other limits, in Markdown, for that row
 * @param <T> {@link Expr} for a scalar function, or {@link Measure} for an aggregate
 */
@Internal
public record StandardFunction<T>(
        List<String> names, String honours, Function<SubstraitCall, T> translation) {
    StandardFunction(String names, String honours, Function<SubstraitCall, T> translation) {
        this(List.of(names.split(", ")), honours, translation);
    }

    StandardFunction(String names, Function<SubstraitCall, T> translation) {
        this(names, "", translation);
    }

    public static List<StandardFunction<Expr>> scalars() {
        return Stream.of(
                        SubstraitConditions.ALL,
                        SubstraitArithmetic.ALL,
                        SubstraitRounding.ALL,
                        SubstraitStrings.ALL,
                        SubstraitDateTimes.ALL)
                .flatMap(List::stream)
                .toList();
    }

    public static List<StandardFunction<Measure>> aggregates() {
        return SubstraitAggregates.ALL;
    }

    /**
     * Returns the functions that pyarrow declares under Arrow's own extension, and that have a
     * standard equivalent.
     */
    public static List<StandardFunction<Expr>> ofArrow() {
        return List.of(
                new StandardFunction<>("xor, floor, ceil, ln", call -> scalar(call.name(), call)),
                new StandardFunction<>("utf8_length", call -> scalar("char_length", call)),
                new StandardFunction<>(
                        "utf8_upper, utf8_lower",
                        call -> SubstraitStrings.changeCase(call, call.name().endsWith("upper"))),
                new StandardFunction<>(
                        "year, quarter, month, day, day_of_year, hour, minute, second",
                        call ->
                                SubstraitDateTimes.extract(
                                        call, call.name().toUpperCase(Locale.ROOT))));
    }

    private static Expr scalar(String name, SubstraitCall call) {
        return scalars().stream()
                .filter(each -> each.names().contains(name))
                .findFirst()
                .orElseThrow()
                .apply(call);
    }

    /** Wraps a user's scalar function, so that a plan calls it like a standard one. */
    public static StandardFunction<Expr> ofScalar(DeclaredFunction function) {
        return new StandardFunction<>(
                List.of(),
                "",
                call ->
                        Exprs.call(
                                function,
                                arguments(function, call),
                                function.signature().result(),
                                call.toString()));
    }

    public static StandardFunction<Measure> ofAggregate(DeclaredFunction function) {
        return new StandardFunction<>(
                List.of(),
                "",
                call ->
                        new Measure(
                                arguments(function, call),
                                columns -> Aggregates.callAggregate(() -> function, columns),
                                UnaryOperator.identity()));
    }

    private static List<Expr> arguments(DeclaredFunction function, SubstraitCall call) {
        Signature signature = function.signature();
        if (!SubstraitCasts.isLossless(
                signature.result(), call.output().orElse(signature.result()))) {
            throw InvalidPlanException.of(
                    "The plan declares %s for %s, but the embedded function returns %s.",
                    call.output().orElseThrow(), call, signature.result());
        }
        return signature.bind(call.atLeast(0));
    }

    /** Translates a call, and rejects it if it has an option that the translation did not read. */
    public T apply(SubstraitCall call) {
        T result = translation.apply(call);
        call.checkAllOptionsConsumed();
        return result;
    }
}
