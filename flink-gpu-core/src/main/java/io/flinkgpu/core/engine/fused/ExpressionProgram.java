package io.flinkgpu.core.engine.fused;

import static io.flinkgpu.core.engine.fused.InstructionSelector.isFloating;
import static io.flinkgpu.core.engine.fused.InstructionSelector.isTextOrBytes;
import static io.flinkgpu.core.engine.fused.InstructionSelector.width;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.Trees;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.table.Layout;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/**
 * Compiles expressions into a program for the stack machine of expression.cu. The program contains
 * the device addresses of one table's columns, so {@link ExpressionLaunch} compiles a new one for
 * each batch.
 *
 * <p>This class walks the expressions, without recursion, and lays out their control flow. {@link
 * InstructionSelector} chooses the instruction for each operation, and {@link ProgramAssembler}
 * encodes the instructions.
 */
final class ExpressionProgram {
    /** The estimated bytes of text that a function makes for a row, beyond those that it reads. */
    private static final int TEXT_BYTES_PER_ROW = 32;

    /**
     * The functions that return a part of their argument, and so take no memory in the text arena.
     */
    private static final Set<Op> VIEWS =
            EnumSet.of(
                    Op.SUBSTRING, Op.TRIM_LEFT, Op.TRIM_RIGHT, Op.SPLIT_INDEX, Op.REGEXP_EXTRACT);

    /** The most arguments of one CONCAT call. Each argument takes a stack slot for every row. */
    private static final int MAX_CONCAT_ARGUMENTS = 8;

    private final List<DeviceColumn> inputs;
    private final int rows;
    private final ProgramAssembler assembler = new ProgramAssembler();
    private final InstructionSelector selector = new InstructionSelector(assembler);

    /** The position on the stack, from 1, of each variable's value. */
    private final Map<Expr.Variable, Integer> variables = new HashMap<>();

    /** The compilation steps that remain, the next one first. It takes the place of recursion. */
    private final Deque<Runnable> pendingSteps = new ArrayDeque<>();

    private long loadedTextBytes;
    private long expectedTextBytes;

    ExpressionProgram(List<DeviceColumn> inputs, int rows) {
        this.inputs = inputs;
        this.rows = rows;
    }

    /**
     * Adds an expression that gives text or a list of texts. The other parameters are the device
     * addresses that STORE_TEXT in expression.cu writes to.
     */
    void storeText(Expr expression, long lengths, long spans, long validity, long tally) {
        compile(expression);
        assembler.emit(
                isTextOrBytes(expression) ? Opcode.STORE_TEXT : Opcode.STORE_TEXTS,
                lengths,
                spans,
                validity,
                tally);
    }

    /** Adds an expression of fixed width, with the addresses that its results go to. */
    void store(Expr expression, long data, long validity, long nullCount) {
        compile(expression);
        assembler.emit(
                isFloating(expression) ? Opcode.STORE_FLOAT : Opcode.STORE,
                width(expression),
                data,
                validity,
                nullCount);
    }

    /** Returns the number of instructions. */
    int length() {
        return assembler.length();
    }

    /** Returns how many stack slots the kernel needs for each row. */
    int slots() {
        return assembler.slots();
    }

    /** Returns the program as the kernel reads it. */
    ByteBuffer toBytes() {
        return assembler.toBytes();
    }

    /** Returns an estimate of the bytes of text that the program makes, to size the arena. */
    long expectedTextBytes() {
        return expectedTextBytes;
    }

    /** Emits the code that leaves an expression's value on the stack. */
    private void compile(Expr expression) {
        int outer = pendingSteps.size();
        begin(expression);
        while (pendingSteps.size() > outer) {
            pendingSteps.pop().run();
        }
    }

    /** Schedules steps to run in this order, before all steps that are already pending. */
    private void schedule(List<Runnable> steps) {
        for (int step = steps.size() - 1; step >= 0; step--) {
            pendingSteps.push(steps.get(step));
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
            afterArguments(call, () -> assembler.emit(Opcode.ELEMENT_INDEX, 1));
        } else if (expression instanceof Expr.Column
                || (expression instanceof Expr.Call call && call.op().isNestedAccess())) {
            DeviceColumn column = locate(expression);
            loadedTextBytes += isTextOrBytes(expression) ? column.dataBytes() : 0;
            assembler.load(
                    Layout.of(column.type()).hasOffsets()
                            ? Opcode.LOAD_BYTES
                            : isFloating(expression) ? Opcode.LOAD_FLOAT : Opcode.LOAD,
                    column);
        } else if (expression instanceof Expr.Variable variable) {
            assembler.emit(Opcode.PICK, requireNonNull(variables.get(variable)));
        } else if (expression instanceof Expr.Let let) {
            schedule(
                    code(let.value()),
                    () -> variables.put(let.variable(), assembler.depth()),
                    code(let.body()),
                    () -> assembler.emit(Opcode.DROP));
        } else if (expression instanceof Expr.Literal literal) {
            assembler.constant(literal.internalValue());
        } else if (expression instanceof Expr.Case choice) {
            schedule(
                    code(choice.condition()),
                    () -> assembler.openJump(assembler.emit(Opcode.JUMP_UNLESS_TRUE)),
                    code(choice.then()),
                    () -> {
                        long[] toEnd = assembler.emit(Opcode.JUMP);
                        assembler.reduceDepth(1); // Only one of the branches leaves its value.
                        assembler.closeJump();
                        assembler.openJump(toEnd);
                    },
                    code(choice.otherwise()),
                    assembler::closeJump);
        } else {
            call((Expr.Call) expression);
        }
    }

    /**
     * Emits the code that finds a column's value, or a nested part of it, and returns the column
     * that holds such values. The code pushes the value's index in that column, or NULL if there is
     * no value.
     */
    private DeviceColumn locate(Expr expression) {
        if (expression instanceof Expr.Column column) {
            assembler.emit(Opcode.ROW_INDEX);
            return DeviceColumn.at(inputs, column.path());
        }
        Expr.Call access = (Expr.Call) expression;
        DeviceColumn whole = locate(access.argument(0));
        if (access.is(Op.FIELD)) {
            return whole.children().get(access.constant(1, Integer.class));
        }
        assembler.load(Opcode.LOAD_BYTES, whole);
        compile(access.argument(1));
        DeviceColumn elements = whole.children().get(0);
        if (access.is(Op.ELEMENT)) {
            assembler.emit(Opcode.ELEMENT_INDEX);
            return elements;
        }
        assembler.load(Opcode.KEY_INDEX, elements.children().get(0));
        return elements.children().get(1);
    }

    private void call(Expr.Call call) {
        if (call.op() == Op.AND || call.op() == Op.OR) {
            long decisive = call.op() == Op.OR ? 1 : 0;
            schedule(
                    code(call.argument(0)),
                    () -> assembler.openJump(assembler.emit(Opcode.JUMP_IF_DECIDED, 0, decisive)),
                    code(call.argument(1)),
                    () -> assembler.emit(Opcode.LOGIC, decisive),
                    assembler::closeJump);
        } else if (call.is(Op.LOCATE)) {
            locate(call.argument(0));
        } else if (call.is(Op.FAIL)) {
            assembler.emit(Opcode.DEFER);
        } else if (call.is(Op.CONCAT)) {
            concatenate(partsOf(call), call.type());
        } else if (call.op().isFunction()) {
            function(call);
        } else {
            afterArguments(call, () -> selector.operation(call));
        }
    }

    /** Returns the arguments of a CONCAT, with nested CONCATs flattened. */
    private static List<Expr> partsOf(Expr.Call concat) {
        List<Expr> parts = new ArrayList<>();
        Trees.<Expr, Boolean>fold(
                concat,
                node -> node.is(Op.CONCAT) ? ExprTrees.children(node) : List.of(),
                (node, children) -> node.is(Op.CONCAT) || parts.add(node));
        return parts;
    }

    /**
     * Concatenates texts with a shallow tree of calls. In a chain of calls, each call would copy
     * all the text before it again.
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

    /**
     * Schedules the call of a scalar function, with its constant patterns and zones replaced by
     * {@link ConstantTables}. If those cannot be compiled, every row that reaches the call is
     * deferred to the host.
     */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    private void function(Expr.Call call) {
        Map<Integer, byte[]> tables = ConstantTables.of(call).orElse(null);
        if (tables == null) {
            assembler.emit(Opcode.DEFER);
            return;
        }
        int count = 0;
        long utf8Checks = 0;
        List<Runnable> steps = new ArrayList<>();
        for (; count < call.arguments().size() || tables.containsKey(count); count++) {
            byte[] table = tables.get(count);
            if (table != null) {
                steps.add(() -> assembler.constant(table));
            } else {
                Expr argument = call.argument(count);
                steps.add(code(argument));
                boolean unchecked =
                        argument.type().is(LogicalTypeFamily.CHARACTER_STRING)
                                && !(argument instanceof Expr.Literal);
                utf8Checks |=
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
        long toCheck = utf8Checks;
        steps.add(
                () ->
                        selector.callFunction(
                                call.op().ordinal() - Op.ABS.ordinal(),
                                arguments,
                                toCheck,
                                call.argument(0),
                                call));
        schedule(steps);
    }
}
