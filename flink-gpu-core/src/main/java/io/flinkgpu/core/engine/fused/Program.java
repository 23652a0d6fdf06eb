package io.flinkgpu.core.engine.fused;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.Trees;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.table.Int128;
import io.flinkgpu.core.table.Layout;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.jspecify.annotations.Nullable;

/** Expressions compiled for the stack machine of expression.cu, against one table's addresses. */
final class Program {
    private static final int INSTRUCTION_LONGS = 5;
    private static final List<Op> ARITHMETIC =
            List.of(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO);

    /** What a function may need for a row's text, beside the bytes of the columns that it reads. */
    private static final int TEXT_BYTES_PER_ROW = 32;

    /** The same order as TypeKind in call.cuh. */
    private static final List<Predicate<LogicalType>> TYPE_KINDS =
            List.of(
                    type -> type.is(LogicalTypeRoot.BOOLEAN),
                    type -> type.is(LogicalTypeFamily.INTEGER_NUMERIC),
                    type -> type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC),
                    type -> type.is(LogicalTypeRoot.DECIMAL),
                    type -> type.is(LogicalTypeFamily.CHARACTER_STRING),
                    type -> type.is(LogicalTypeFamily.BINARY_STRING),
                    type -> type.is(LogicalTypeRoot.DATE),
                    type -> type.is(LogicalTypeFamily.TIME),
                    type -> type.is(LogicalTypeFamily.TIMESTAMP));

    private static final Set<Op> VIEWS =
            EnumSet.of(
                    Op.SUBSTRING, Op.TRIM_LEFT, Op.TRIM_RIGHT, Op.SPLIT_INDEX, Op.REGEXP_EXTRACT);
    private static final int FLOAT_TO_EXACT = -1;

    /** Each text that waits for a CONCAT takes a slot of the stack, for every row. */
    private static final int MAX_CONCAT_ARGUMENTS = 8;

    private final List<DeviceColumn> inputs;
    private final int rows;
    private final List<long[]> instructions = new ArrayList<>();
    private final Map<Expr.Variable, Integer> variables = new HashMap<>();
    private final ByteArrayOutputStream constants = new ByteArrayOutputStream();
    private final Map<ByteBuffer, Integer> constantPlaces = new HashMap<>();
    private final Deque<Runnable> agenda = new ArrayDeque<>();

    /** The jumps that have no target yet, the latest first. */
    private final Deque<long[]> jumps = new ArrayDeque<>();

    private int depth;
    private int maxDepth;
    private long loadedTextBytes;
    private long expectedTextBytes;

    Program(List<DeviceColumn> inputs, int rows) {
        this.inputs = inputs;
        this.rows = rows;
    }

    /** Adds an expression that gives text or a list of texts. See STORE_TEXT for the addresses. */
    void storeText(Expr expression, long lengths, long spans, long validity, long tally) {
        compile(expression);
        emit(
                isVariable(expression) ? Opcode.STORE_TEXT : Opcode.STORE_TEXTS,
                lengths,
                spans,
                validity,
                tally);
    }

    /** Adds an expression of fixed width, with the addresses that its results go to. */
    void store(Expr expression, long data, long validity, long nullCount) {
        compile(expression);
        emit(
                isFloating(expression) ? Opcode.STORE_FLOAT : Opcode.STORE,
                width(expression),
                data,
                validity,
                nullCount);
    }

    int length() {
        return instructions.size();
    }

    /** The height of the stack. A call also puts its top value there. */
    int slots() {
        return maxDepth + 1;
    }

    /** A guess at the bytes of text that the functions make. */
    long expectedTextBytes() {
        return expectedTextBytes;
    }

    /** The instructions, and then the bytes of the constants. */
    ByteBuffer toBytes() {
        ByteBuffer bytes =
                ByteBuffer.allocate(length() * INSTRUCTION_LONGS * Long.BYTES + constants.size())
                        .order(LITTLE_ENDIAN);
        instructions.forEach(fields -> Arrays.stream(fields).forEach(bytes::putLong));
        return bytes.put(constants.toByteArray()).flip();
    }

    /** Emits the code that leaves an expression's value on the stack. */
    private void compile(Expr expression) {
        int outer = agenda.size();
        begin(expression);
        while (agenda.size() > outer) {
            agenda.pop().run();
        }
    }

    /** Puts steps before those that wait, so that no expression is too deep to compile. */
    private void schedule(List<Runnable> steps) {
        for (int step = steps.size() - 1; step >= 0; step--) {
            agenda.push(steps.get(step));
        }
    }

    private void schedule(Runnable... steps) {
        schedule(List.of(steps));
    }

    private Runnable code(Expr expression) {
        return () -> begin(expression);
    }

    /** Schedules the code of a call's arguments, and then a step. */
    private void afterArguments(Expr.Call call, Runnable last) {
        schedule(last);
        schedule(call.arguments().stream().map(this::code).toList());
    }

    /** Emits or schedules the code of an expression. */
    private void begin(Expr expression) {
        if (expression instanceof Expr.Call call
                && call.is(Op.ELEMENT)
                && call.argument(0).is(Op.REGEXP_EXTRACT_ALL)) {
            afterArguments(call, () -> emit(Opcode.ELEMENT_INDEX, 1));
        } else if (expression instanceof Expr.Column
                || (expression instanceof Expr.Call call && call.op().isAccess())) {
            DeviceColumn column = locate(expression);
            loadedTextBytes += isVariable(expression) ? column.dataBytes() : 0;
            load(
                    Layout.of(column.type()).hasOffsets()
                            ? Opcode.LOAD_BYTES
                            : isFloating(expression) ? Opcode.LOAD_FLOAT : Opcode.LOAD,
                    column);
        } else if (expression instanceof Expr.Variable variable) {
            emit(Opcode.PICK, requireNonNull(variables.get(variable)));
        } else if (expression instanceof Expr.Let let) {
            schedule(
                    code(let.value()),
                    () -> variables.put(let.variable(), depth),
                    code(let.body()),
                    () -> emit(Opcode.DROP));
        } else if (expression instanceof Expr.Literal literal) {
            constant(literal.internalValue());
        } else if (expression instanceof Expr.Case choice) {
            schedule(
                    code(choice.condition()),
                    () -> jumps.push(emit(Opcode.JUMP_UNLESS_TRUE)),
                    code(choice.then()),
                    () -> {
                        long[] toEnd = emit(Opcode.JUMP);
                        depth--; // Only one of the branches leaves its value.
                        land();
                        jumps.push(toEnd);
                    },
                    code(choice.otherwise()),
                    this::land);
        } else {
            call((Expr.Call) expression);
        }
    }

    /** Leaves the index of a value in the column that this returns, or NULL if there is none. */
    private DeviceColumn locate(Expr expression) {
        if (expression instanceof Expr.Column column) {
            emit(Opcode.ROW_INDEX);
            return DeviceColumn.at(inputs, column.path());
        }
        Expr.Call access = (Expr.Call) expression;
        DeviceColumn whole = locate(access.argument(0));
        if (access.is(Op.FIELD)) {
            return whole.children().get(access.constant(1, Integer.class));
        }
        load(Opcode.LOAD_BYTES, whole);
        compile(access.argument(1));
        DeviceColumn elements = whole.children().get(0);
        if (access.is(Op.ELEMENT)) {
            emit(Opcode.ELEMENT_INDEX);
            return elements;
        }
        load(Opcode.KEY_INDEX, elements.children().get(0));
        return elements.children().get(1);
    }

    private void load(Opcode opcode, DeviceColumn column) {
        Layout layout = Layout.of(column.type());
        emit(
                opcode,
                layout.width(),
                layout.isNested() ? 0 : column.data(),
                column.nullCount() == 0 ? 0 : column.validity(),
                column.offsets());
    }

    private void constant(@Nullable Object value) {
        if (value == null) {
            emit(Opcode.CONSTANT, 0, 0, 1);
        } else if (value instanceof StringData || value instanceof byte[]) {
            byte[] bytes = value instanceof StringData text ? text.toBytes() : (byte[]) value;
            int place =
                    constantPlaces.computeIfAbsent(
                            ByteBuffer.wrap(bytes), unknown -> constants.size());
            emit(Opcode.CONSTANT_BYTES, place, bytes.length);
            if (place == constants.size()) {
                // A table's entries must be aligned.
                constants.writeBytes(
                        Arrays.copyOf(bytes, (bytes.length / Long.BYTES + 1) * Long.BYTES));
            }
        } else if (value instanceof Float || value instanceof Double) {
            emit(Opcode.CONSTANT, Double.doubleToLongBits(((Number) value).doubleValue()));
        } else {
            Int128 exact = Int128.ofValue(value);
            emit(Opcode.CONSTANT, exact.low(), exact.high());
        }
    }

    private void call(Expr.Call call) {
        if (call.op() == Op.AND || call.op() == Op.OR) {
            long decisive = call.op() == Op.OR ? 1 : 0;
            schedule(
                    code(call.argument(0)),
                    () -> jumps.push(emit(Opcode.JUMP_IF_DECIDED, 0, decisive)),
                    code(call.argument(1)),
                    () -> emit(Opcode.LOGIC, decisive),
                    this::land);
        } else if (call.is(Op.LOCATE)) {
            locate(call.argument(0));
        } else if (call.is(Op.FAIL)) {
            emit(Opcode.DEFER);
        } else if (call.is(Op.CONCAT)) {
            concatenate(partsOf(call), call.type());
        } else if (call.op().isFunction()) {
            function(call);
        } else {
            afterArguments(call, () -> operation(call));
        }
    }

    /** The texts that a CONCAT joins, also through those that it nests. */
    private static List<Expr> partsOf(Expr.Call concat) {
        List<Expr> parts = new ArrayList<>();
        Trees.<Expr, Boolean>fold(
                concat,
                node -> node.is(Op.CONCAT) ? ExprTrees.children(node) : List.of(),
                (node, children) -> node.is(Op.CONCAT) || parts.add(node));
        return parts;
    }

    /**
     * Joins texts by a low tree of calls. A chain of calls would copy its beginning for each link.
     */
    private void concatenate(List<Expr> parts, LogicalType type) {
        int size = Math.max(1, (parts.size() + MAX_CONCAT_ARGUMENTS - 1) / MAX_CONCAT_ARGUMENTS);
        List<Expr> groups = new ArrayList<>();
        for (int from = 0; from < parts.size(); from += size) {
            List<Expr> group = parts.subList(from, Math.min(parts.size(), from + size));
            groups.add(group.size() == 1 ? group.get(0) : new Expr.Call(Op.CONCAT, group, type));
        }
        function(new Expr.Call(Op.CONCAT, groups, type));
    }

    private void operation(Expr.Call call) {
        switch (call.op()) {
            case ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO -> arithmetic(call);
            case EQUAL, NOT_EQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL -> compare(call);
            case CAST -> cast(call.argument(0), call);
            case HASH -> emit(isVariable(call.argument(1)) ? Opcode.HASH_BYTES : Opcode.HASH);
            // The others have an instruction of their own name.
            default -> emit(Opcode.valueOf(call.op().name()), width(call));
        }
    }

    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    private void function(Expr.Call call) {
        Map<Integer, byte[]> tables = Tables.of(call).orElse(null);
        if (tables == null) {
            emit(Opcode.DEFER);
            return;
        }
        int count = 0;
        long texts = 0;
        List<Runnable> steps = new ArrayList<>();
        for (; count < call.arguments().size() || tables.containsKey(count); count++) {
            byte[] table = tables.get(count);
            if (table != null) {
                steps.add(() -> constant(table));
            } else {
                Expr argument = call.argument(count);
                steps.add(code(argument));
                boolean unchecked =
                        argument.type().is(LogicalTypeFamily.CHARACTER_STRING)
                                && !(argument instanceof Expr.Literal);
                texts |=
                        unchecked && !call.is(Op.CONCAT) && !call.is(Op.CARDINALITY)
                                ? 1L << count
                                : 0;
            }
        }
        if (width(call) == 0 && !VIEWS.contains(call.op())) {
            long loadedBefore = loadedTextBytes;
            steps.add(
                    () ->
                            expectedTextBytes +=
                                    loadedTextBytes
                                            - loadedBefore
                                            + (long) rows * TEXT_BYTES_PER_ROW);
        }
        int arguments = count;
        long toCheck = texts;
        steps.add(
                () ->
                        callFunction(
                                call.op().ordinal() - Op.ABS.ordinal(),
                                arguments,
                                toCheck,
                                call.argument(0),
                                call));
        schedule(steps);
    }

    private void callFunction(int function, int count, long texts, Expr from, Expr to) {
        depth -= count;
        emit(Opcode.CALL, function, count | texts << Integer.SIZE, describe(from), describe(to));
    }

    /** A Type of call.cuh. */
    private static long describe(Expr expression) {
        LogicalType type = expression.type();
        long kind = TYPE_KINDS.stream().takeWhile(test -> !test.test(type)).count();
        boolean precise =
                type instanceof DecimalType
                        || type.isAnyOf(LogicalTypeFamily.TIME, LogicalTypeFamily.TIMESTAMP);
        return kind
                | width(expression) << 8
                | (precise ? LogicalTypeChecks.getPrecision(type) : 0) << 16
                | scale(expression) << 24;
    }

    private void arithmetic(Expr.Call call) {
        int operation = ARITHMETIC.indexOf(call.op());
        if (call.type() instanceof DecimalType type) {
            long scales = scale(call.argument(0)) | (long) scale(call.argument(1)) << Integer.SIZE;
            emit(
                    Opcode.DECIMAL_ARITHMETIC,
                    operation,
                    scales,
                    type.getPrecision(),
                    type.getScale());
        } else {
            emit(
                    isFloating(call) ? Opcode.FLOAT_ARITHMETIC : Opcode.INTEGER_ARITHMETIC,
                    operation,
                    width(call));
        }
    }

    private void compare(Expr.Call call) {
        // One bit for each outcome that makes it TRUE: less, equal, greater and unordered.
        long outcomes = call.op() == Op.NOT_EQUAL ? 1 << 3 : 0;
        for (int order = -1; order <= 1; order++) {
            outcomes |= call.op().holdsFor(order) ? 1L << (order + 1) : 0;
        }
        Expr left = call.argument(0);
        Opcode opcode =
                isVariable(left)
                        ? Opcode.COMPARE_BYTES
                        : isFloating(left) ? Opcode.COMPARE_FLOAT : Opcode.COMPARE_EXACT;
        emit(opcode, outcomes, scale(left), scale(call.argument(1)));
    }

    private void cast(Expr from, Expr to) {
        if (isFloating(from) && !isFloating(to)) {
            callFunction(FLOAT_TO_EXACT, 1, 0, from, to);
        } else if (to.type() instanceof DecimalType type) {
            emit(Opcode.TO_DECIMAL, scale(from), type.getPrecision(), type.getScale());
        } else if (to.type().is(LogicalTypeFamily.INTEGER_NUMERIC)) {
            emit(Opcode.TO_INTEGER, width(to), scale(from));
        } else if (isFloating(to) && from.type().is(LogicalTypeFamily.INTEGER_NUMERIC)) {
            emit(Opcode.INTEGER_TO_FLOAT, width(to));
        } else if (isFloating(to)) {
            if (from.type() instanceof DecimalType type) {
                emit(
                        Opcode.DECIMAL_TO_DOUBLE,
                        type.getScale(),
                        DecimalData.isCompact(type.getPrecision()) ? 1 : 0);
            }
            emit(Opcode.ROUND_TO_FLOAT, width(to));
        }
    }

    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    private long[] emit(Opcode opcode, long... operands) {
        long[] instruction = new long[INSTRUCTION_LONGS];
        instruction[0] = opcode.ordinal();
        System.arraycopy(operands, 0, instruction, 1, operands.length);
        instructions.add(instruction);
        depth += opcode.growth;
        maxDepth = Math.max(maxDepth, depth);
        return instruction;
    }

    /** Points the latest open jump at the next instruction. */
    private void land() {
        jumps.pop()[1] = length();
    }

    private static int width(Expr expression) {
        return Layout.of(expression.type()).width();
    }

    private static int scale(Expr expression) {
        return expression.type() instanceof DecimalType type ? type.getScale() : 0;
    }

    private static boolean isFloating(Expr expression) {
        return expression.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC);
    }

    private static boolean isVariable(Expr expression) {
        return Layout.of(expression.type()) == Layout.VARIABLE;
    }
}
