package io.flinkgpu.udf.substrait.function;

import static io.flinkgpu.core.expr.Exprs.BOOLEAN;
import static io.flinkgpu.core.expr.Exprs.INT;
import static io.flinkgpu.core.expr.Exprs.STRING;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.CHARACTER_STRING;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TextExprs;
import java.util.List;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/** Translates Substrait's string functions, and {@code cardinality}. */
final class SubstraitStrings {
    private static final String CASE_OPTION = "`case_sensitivity` CASE_SENSITIVE";

    static final List<StandardFunction<Expr>> ALL =
            List.of(
                    new StandardFunction<>(
                            "concat",
                            "`null_handling` ACCEPT_NULLS, IGNORE_NULLS",
                            SubstraitStrings::concat),
                    new StandardFunction<>(
                            "concat_ws",
                            "It skips NULLs",
                            call -> {
                                List<Expr> texts =
                                        call.values(call.atLeast(2).size(), CHARACTER_STRING);
                                return TextExprs.concatWs(
                                        texts.get(0), texts.subList(1, texts.size()));
                            }),
                    new StandardFunction<>(
                            "like",
                            CASE_OPTION
                                    + ". The only escape character is the optional third argument",
                            SubstraitStrings::like),
                    new StandardFunction<>(
                            "starts_with, ends_with",
                            CASE_OPTION,
                            call -> {
                                List<Expr> texts = caseSensitiveArguments(call, 2);
                                return Exprs.let(
                                        texts.get(1),
                                        part ->
                                                Exprs.compare(
                                                        Op.EQUAL,
                                                        TextExprs.leftOrRight(
                                                                texts.get(0),
                                                                TextExprs.length(part),
                                                                call.name().equals("starts_with")),
                                                        part));
                            }),
                    new StandardFunction<>(
                            "contains",
                            CASE_OPTION,
                            call -> Exprs.compare(Op.GREATER, position(call), Exprs.literal(0))),
                    new StandardFunction<>("strpos", CASE_OPTION, SubstraitStrings::position),
                    new StandardFunction<>(
                            "replace",
                            CASE_OPTION,
                            call ->
                                    new Expr.Call(
                                            Op.REPLACE, caseSensitiveArguments(call, 3), STRING)),
                    new StandardFunction<>(
                            "substring",
                            "`negative_start` WRAP_FROM_END",
                            call -> {
                                call.option("negative_start", "WRAP_FROM_END");
                                return TextExprs.substring(
                                        text(call, call.values(2, 3)),
                                        count(call, 1),
                                        call.values(2, 3).size() == 2
                                                ? Exprs.literal(Integer.MAX_VALUE)
                                                : count(call, 2));
                            }),
                    new StandardFunction<>(
                            "left, right",
                            call ->
                                    TextExprs.leftOrRight(
                                            text(call, call.values(2)),
                                            count(call, 1),
                                            call.name().equals("left"))),
                    new StandardFunction<>(
                            "trim, ltrim, rtrim",
                            call -> {
                                List<Expr> texts =
                                        call.values(call.values(1, 2).size(), CHARACTER_STRING);
                                return TextExprs.trim(
                                        texts.get(0),
                                        texts.size() == 1 ? Exprs.literal(" ") : texts.get(1),
                                        !call.name().equals("rtrim"),
                                        !call.name().equals("ltrim"));
                            }),
                    new StandardFunction<>(
                            "upper, lower",
                            "`char_set` UTF8",
                            call -> changeCase(call, call.name().equals("upper"))),
                    new StandardFunction<>(
                            "char_length", call -> TextExprs.length(text(call, call.values(1)))),
                    new StandardFunction<>(
                            "octet_length",
                            call -> Exprs.call(Op.CARDINALITY, INT, text(call, call.values(1)))),
                    new StandardFunction<>(
                            "cardinality",
                            call ->
                                    Exprs.call(
                                            Op.CARDINALITY,
                                            INT,
                                            call.values(1, LogicalTypeFamily.COLLECTION).get(0))));

    private SubstraitStrings() {}

    private static Expr text(SubstraitCall call, List<Expr> values) {
        call.require(values.get(0).type().is(CHARACTER_STRING));
        return values.get(0);
    }

    private static Expr count(SubstraitCall call, int index) {
        Expr count = call.atLeast(index + 1).get(index);
        call.require(count.type().is(LogicalTypeFamily.INTEGER_NUMERIC));
        return NumericCasts.cast(count, INT, false);
    }

    private static List<Expr> caseSensitiveArguments(SubstraitCall call, int count) {
        call.option("case_sensitivity", "CASE_SENSITIVE");
        return call.values(count, CHARACTER_STRING);
    }

    /**
     * Translates {@code like}. DataFusion always writes the escape character, as NULL where there
     * is none.
     */
    private static Expr like(SubstraitCall call) {
        List<Expr> texts = caseSensitiveArguments(call, call.values(2, 3).size());
        return new Expr.Call(
                Op.LIKE,
                texts.size() == 3 && texts.get(2).equals(Exprs.nullOf(STRING))
                        ? texts.subList(0, 2)
                        : texts,
                BOOLEAN);
    }

    private static Expr position(SubstraitCall call) {
        List<Expr> texts = caseSensitiveArguments(call, 2);
        return Exprs.call(Op.POSITION, INT, texts.get(1), texts.get(0), Exprs.literal(1));
    }

    private static Expr concat(SubstraitCall call) {
        boolean skips =
                call.option("null_handling", "ACCEPT_NULLS", "IGNORE_NULLS").equals("IGNORE_NULLS");
        return new Expr.Call(
                Op.CONCAT,
                call.values(call.atLeast(1).size(), CHARACTER_STRING).stream()
                        .map(text -> skips ? Exprs.coalesce(text, Exprs.literal("")) : text)
                        .toList(),
                STRING);
    }

    static Expr changeCase(SubstraitCall call, boolean upper) {
        call.option("char_set", "UTF8");
        return Exprs.call(upper ? Op.UPPER : Op.LOWER, STRING, text(call, call.values(1)));
    }
}
