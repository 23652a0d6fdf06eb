package io.flinkgpu.core.expr;

import static io.flinkgpu.core.expr.Exprs.INT;
import static io.flinkgpu.core.expr.Exprs.STRING;

import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.CharType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Builds string functions, most of them from several {@link Op}s. Positions and lengths are INTs.
 */
@Internal
public final class TextExprs {
    private TextExprs() {}

    public static Expr substring(Expr text, Expr from, Expr length) {
        return Exprs.call(Op.SUBSTRING, STRING, text, from, length);
    }

    public static Expr length(Expr text) {
        return Exprs.call(Op.CHAR_LENGTH, INT, text);
    }

    /**
     * Returns CONCAT_WS: the texts that are not NULL, with the separator between them. It puts the
     * separator in front of each text, and then cuts off the first separator.
     */
    public static Expr concatWs(Expr separator, List<Expr> texts) {
        return Exprs.let(
                separator,
                bound -> {
                    List<Expr> parts =
                            texts.stream()
                                    .map(
                                            text ->
                                                    Exprs.coalesce(
                                                            Exprs.call(
                                                                    Op.CONCAT, STRING, bound, text),
                                                            Exprs.literal("")))
                                    .toList();
                    return substring(
                            new Expr.Call(Op.CONCAT, parts, STRING),
                            Exprs.arithmetic(Op.ADD, length(bound), Exprs.literal(1)),
                            Exprs.literal(Integer.MAX_VALUE));
                });
    }

    /**
     * Returns LEFT or RIGHT: the first or last characters of a text. A negative count gives the
     * empty string.
     */
    public static Expr leftOrRight(Expr whole, Expr characters, boolean left) {
        return Exprs.let(
                whole,
                text ->
                        Exprs.let(
                                characters,
                                wanted -> {
                                    Expr count =
                                            Exprs.ifElse(
                                                    Exprs.compare(
                                                            Op.LESS, wanted, Exprs.literal(0)),
                                                    Exprs.literal(0),
                                                    wanted);
                                    Expr from =
                                            left
                                                    ? Exprs.literal(1)
                                                    : Exprs.ifElse(
                                                            Exprs.compare(
                                                                    Op.LESS, count, length(text)),
                                                            Exprs.negate(count),
                                                            Exprs.literal(1));
                                    return substring(text, from, count);
                                }));
    }

    public static Expr trim(Expr text, Expr characters, boolean leading, boolean trailing) {
        return Exprs.let(
                characters,
                set -> {
                    Expr rest = leading ? Exprs.call(Op.TRIM_LEFT, STRING, text, set) : text;
                    return trailing ? Exprs.call(Op.TRIM_RIGHT, STRING, rest, set) : rest;
                });
    }

    /**
     * Cuts a text to the length of the type {@code to}, and pads it with spaces if that is a CHAR.
     *
     * @param declaredLength the length of the text's own type. As in Flink, the text is assumed to
     *     be no longer than this.
     */
    public static Expr fitToLength(Expr text, int declaredLength, LogicalType to) {
        int length = LogicalTypeChecks.getLength(to);
        boolean pads = to instanceof CharType && length < Integer.MAX_VALUE;
        Expr cut =
                declaredLength > length || pads
                        ? substring(text, Exprs.literal(1), Exprs.literal(length))
                        : text;
        return pads ? Exprs.call(Op.PAD, STRING, cut, Exprs.literal(length)) : cut;
    }
}
