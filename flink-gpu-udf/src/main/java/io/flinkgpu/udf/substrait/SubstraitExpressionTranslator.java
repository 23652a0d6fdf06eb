package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.udf.python.PythonFunction;
import io.flinkgpu.udf.substrait.document.ExtensionDeclarations;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import io.flinkgpu.udf.substrait.function.SubstraitCall;
import io.flinkgpu.udf.substrait.function.SubstraitCasts;
import io.substrait.proto.Expression;
import io.substrait.proto.FunctionArgument;
import io.substrait.proto.FunctionOption;
import io.substrait.proto.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Translates Substrait's scalar expressions into {@link Expr}s.
 *
 * @param columns the input columns, to which a field reference refers by position
 */
record SubstraitExpressionTranslator(
        SubstraitTypes types, PlanFunctionResolver functions, List<Expr> columns) {
    /** The most branches of an if-then or a switch. Each adds a level to the expression tree. */
    private static final int MAX_BRANCHES = 300;

    Expr of(String field, Expression expression) {
        return InvalidPlanException.at(field, () -> of(expression));
    }

    Expr of(Expression expression) {
        String kind = InvalidPlanException.nameOf(expression.getRexTypeCase());
        Supplier<Expr> translation =
                switch (expression.getRexTypeCase()) {
                    case LITERAL -> () -> SubstraitLiterals.of(expression.getLiteral(), types);
                    case SELECTION -> () -> selection(expression.getSelection());
                    case SCALAR_FUNCTION -> () -> function(expression.getScalarFunction());
                    case IF_THEN -> () -> ifThen(expression.getIfThen());
                    case SWITCH_EXPRESSION -> () -> switchOf(expression.getSwitchExpression());
                    case SINGULAR_OR_LIST -> () -> in(expression.getSingularOrList());
                    case CAST -> () -> cast(expression.getCast());
                    case NESTED -> () -> struct(expression.getNested());
                    case REXTYPE_NOT_SET ->
                            throw InvalidPlanException.of("An expression is missing.");
                    default ->
                            throw InvalidPlanException.of(
                                    "flink-gpu has no expression of the kind %s.", kind);
                };
        return InvalidPlanException.at(kind, translation);
    }

    Expr condition(String field, Expression expression) {
        return InvalidPlanException.at(
                field, () -> Exprs.requireBoolean(of(expression), "A condition"));
    }

    private Expr selection(Expression.FieldReference reference) {
        if (!reference.hasDirectReference()
                || reference.hasOuterReference()
                || reference.hasLambdaParameterReference()) {
            throw InvalidPlanException.of(
                    "flink-gpu takes only a direct reference into the input, or into an"
                            + " expression.");
        }
        Expression.ReferenceSegment first = reference.getDirectReference();
        if (reference.hasExpression()) {
            return dereference(of("expression", reference.getExpression()), first);
        } else if (!first.hasStructField()) {
            throw InvalidPlanException.of("A reference into the input begins with a struct_field.");
        }
        return dereference(
                InvalidPlanException.pick(columns, first.getStructField().getField(), "column"),
                first.getStructField().getChild());
    }

    private Expr dereference(Expr whole, Expression.ReferenceSegment segment) {
        if (segment.hasStructField() && whole.type() instanceof RowType row) {
            int index = segment.getStructField().getField();
            InvalidPlanException.pick(row.getFields(), index, "field");
            return dereference(Exprs.field(whole, index), segment.getStructField().getChild());
        } else if (segment.hasListElement() && whole.type() instanceof ArrayType array) {
            long offset = segment.getListElement().getOffset();
            Expr position =
                    offset >= 0
                            ? Exprs.literal(offset + 1)
                            : TimeExprs.plus(
                                    Exprs.call(Op.CARDINALITY, Exprs.INT, whole), offset + 1);
            return dereference(
                    Exprs.call(Op.ELEMENT, array.getElementType(), whole, position),
                    segment.getListElement().getChild());
        } else if (segment.hasMapKey()
                && whole.type() instanceof MapType map
                && map.getKeyType()
                        .isAnyOf(
                                LogicalTypeFamily.CHARACTER_STRING,
                                LogicalTypeFamily.INTEGER_NUMERIC)) {
            Expr key =
                    SubstraitCasts.toDeclaredType(
                            SubstraitLiterals.of(segment.getMapKey().getMapKey(), types),
                            map.getKeyType());
            return dereference(
                    Exprs.call(Op.MAP_VALUE, map.getValueType(), whole, key),
                    segment.getMapKey().getChild());
        } else if (segment.getReferenceTypeCase()
                != Expression.ReferenceSegment.ReferenceTypeCase.REFERENCETYPE_NOT_SET) {
            throw InvalidPlanException.of(
                    "Cannot take a %s of %s, which is %s.",
                    InvalidPlanException.nameOf(segment.getReferenceTypeCase()),
                    whole.label(),
                    whole.type());
        }
        return whole;
    }

    @SuppressWarnings("deprecation") // Producers still write args.
    private Expr function(Expression.ScalarFunction function) {
        ExtensionDeclarations.ExtensionFunctionName name =
                functions.nameOf(function.getFunctionReference());
        Optional<PythonFunction> embeddedFunction =
                functions.embedded(name, PythonFunction.Kind.SCALAR);
        StandardFunction<Expr> target =
                embeddedFunction
                        .map(StandardFunction::ofScalar)
                        .orElseGet(() -> functions.scalar(name));
        SubstraitCall call =
                call(
                        name,
                        function.getArgumentsList(),
                        function.getArgsList(),
                        function.getOptionsList(),
                        function.getOutputType());
        return call.toDeclaredType(target.apply(call));
    }

    /**
     * Translates the arguments of a call to a scalar or an aggregate function.
     *
     * @param legacyArguments those in Substrait's deprecated field {@code args}
     */
    SubstraitCall call(
            ExtensionDeclarations.ExtensionFunctionName name,
            List<FunctionArgument> arguments,
            List<Expression> legacyArguments,
            List<FunctionOption> options,
            Type output) {
        List<Expr> values =
                new ArrayList<>(InvalidPlanException.each("args", legacyArguments, this::of));
        List<String> keywords = new ArrayList<>();
        InvalidPlanException.each(
                "arguments",
                arguments,
                argument ->
                        argument.hasEnum()
                                ? keywords.add(argument.getEnum())
                                : values.add(argument(argument.getValue(), name, values)));
        return new SubstraitCall(
                name.name(),
                values,
                keywords,
                options,
                output.getKindCase() == Type.KindCase.KIND_NOT_SET
                        ? null
                        : InvalidPlanException.at("output_type", () -> types.of(output)));
    }

    private Expr argument(
            Expression argument,
            ExtensionDeclarations.ExtensionFunctionName function,
            List<Expr> earlierArguments) {
        boolean expectsInterval =
                Set.of("add", "subtract").contains(function.name())
                        && function.isStandard()
                        && earlierArguments.size() == 1
                        && earlierArguments.get(0).type().is(LogicalTypeFamily.DATETIME);
        return (expectsInterval
                        ? SubstraitLiterals.interval(argument.getLiteral())
                        : Optional.<Expr>empty())
                .orElseGet(() -> of("value", argument));
    }

    private Expr ifThen(Expression.IfThen choice) {
        return choice(
                InvalidPlanException.each(
                        "ifs", choice.getIfsList(), branch -> condition("if", branch.getIf())),
                InvalidPlanException.each(
                        "ifs", choice.getIfsList(), branch -> of("then", branch.getThen())),
                choice.hasElse() ? of("else", choice.getElse()) : null);
    }

    private Expr switchOf(Expression.SwitchExpression choice) {
        return Exprs.let(
                of("match", choice.getMatch()),
                value ->
                        choice(
                                InvalidPlanException.each(
                                        "ifs",
                                        choice.getIfsList(),
                                        branch ->
                                                SubstraitCasts.compare(
                                                        Op.EQUAL,
                                                        value,
                                                        SubstraitLiterals.of(
                                                                branch.getIf(), types))),
                                InvalidPlanException.each(
                                        "ifs",
                                        choice.getIfsList(),
                                        branch -> of("then", branch.getThen())),
                                choice.hasElse() ? of("else", choice.getElse()) : null));
    }

    private static Expr choice(
            List<Expr> conditions, List<Expr> branches, @Nullable Expr otherwise) {
        List<Expr> results =
                Stream.concat(branches.stream(), Stream.ofNullable(otherwise)).toList();
        if (results.isEmpty() || conditions.size() > MAX_BRANCHES) {
            throw InvalidPlanException.of(
                    "An if_then or a switch must have from 1 to %d branches, but this one has"
                            + " %d.",
                    MAX_BRANCHES, conditions.size());
        }
        return Exprs.caseOf(conditions, SubstraitCasts.toCommonType(results));
    }

    private Expr in(Expression.SingularOrList list) {
        Expr value = of("value", list.getValue());
        return list.getOptionsCount() == 0
                ? Exprs.literal(false)
                : Exprs.let(
                        value,
                        bound ->
                                Exprs.balancedLogic(
                                        Op.OR,
                                        InvalidPlanException.each(
                                                "options",
                                                list.getOptionsList(),
                                                option ->
                                                        SubstraitCasts.compare(
                                                                Op.EQUAL, bound, of(option)))));
    }

    private Expr cast(Expression.Cast cast) {
        return SubstraitCasts.cast(
                of("input", cast.getInput()),
                InvalidPlanException.at("type", () -> types.ofCast(cast.getType())),
                cast.getFailureBehavior()
                        == Expression.Cast.FailureBehavior.FAILURE_BEHAVIOR_RETURN_NULL);
    }

    private Expr struct(Expression.Nested nested) {
        if (!nested.hasStruct()) {
            throw InvalidPlanException.of(
                    "flink-gpu supports a nested expression only for a struct, but this is a %s.",
                    InvalidPlanException.nameOf(nested.getNestedTypeCase()));
        }
        List<Expr> fields =
                InvalidPlanException.each(
                        "struct.fields", nested.getStruct().getFieldsList(), this::of);
        return new Expr.Call(Op.ROW, fields, SubstraitTypes.struct(ExprTrees.types(fields)));
    }
}
