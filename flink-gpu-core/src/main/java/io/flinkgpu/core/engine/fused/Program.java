package io.flinkgpu.core.engine.fused;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.table.Int128;
import io.flinkgpu.core.table.Layout;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.jspecify.annotations.Nullable;

/** Expressions compiled for the stack machine of expression.cu, against one table's addresses. */
final class Program {
    private static final int INSTRUCTION_LONGS = 5;
    private static final List<Op> ARITHMETIC =
            List.of(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO);

    private final List<DeviceColumn> inputs;
    private final List<long[]> instructions = new ArrayList<>();
    private final Map<Integer, Expr.Call> arithmetic = new HashMap<>();
    private final ByteArrayOutputStream constants = new ByteArrayOutputStream();
    private int depth;
    private int maxDepth;

    Program(List<DeviceColumn> inputs) {
        this.inputs = inputs;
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

    int maxDepth() {
        return maxDepth;
    }

    /** The division at an instruction that reported a failure. */
    Expr.Call callAt(int instruction) {
        return requireNonNull(arithmetic.get(instruction));
    }

    /** The instructions, and then the bytes of the constants. */
    ByteBuffer toBytes() {
        ByteBuffer bytes =
                ByteBuffer.allocate(length() * INSTRUCTION_LONGS * Long.BYTES + constants.size())
                        .order(LITTLE_ENDIAN);
        instructions.forEach(fields -> Arrays.stream(fields).forEach(bytes::putLong));
        return bytes.put(constants.toByteArray()).flip();
    }

    private void compile(Expr expression) {
        if (expression instanceof Expr.Column column) {
            load(column);
        } else if (expression instanceof Expr.Literal literal) {
            constant(literal.internalValue());
        } else if (expression instanceof Expr.Case choice) {
            compile(choice.condition());
            long[] toOtherwise = emit(Opcode.JUMP_UNLESS_TRUE);
            compile(choice.then());
            long[] toEnd = emit(Opcode.JUMP);
            depth--; // Only one of the branches leaves its value.
            land(toOtherwise);
            compile(choice.otherwise());
            land(toEnd);
        } else {
            call((Expr.Call) expression);
        }
    }

    private void load(Expr.Column reference) {
        DeviceColumn column = DeviceColumn.at(inputs, reference.path());
        long validity = column.nullCount() == 0 ? 0 : column.validity();
        Opcode opcode =
                isVariable(reference)
                        ? Opcode.LOAD_BYTES
                        : isFloating(reference) ? Opcode.LOAD_FLOAT : Opcode.LOAD;
        emit(opcode, width(reference), column.data(), validity, column.offsets());
    }

    private void constant(@Nullable Object value) {
        if (value == null) {
            emit(Opcode.CONSTANT, 0, 0, 1);
        } else if (value instanceof StringData || value instanceof byte[]) {
            byte[] bytes = value instanceof StringData text ? text.toBytes() : (byte[]) value;
            emit(Opcode.CONSTANT_BYTES, constants.size(), bytes.length);
            constants.writeBytes(bytes);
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
            compile(call.argument(0));
            long[] toEnd = emit(Opcode.JUMP_IF_DECIDED, 0, decisive);
            compile(call.argument(1));
            emit(Opcode.LOGIC, decisive);
            land(toEnd);
            return;
        }
        call.arguments().forEach(this::compile);
        switch (call.op()) {
            case ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO -> arithmetic(call);
            case EQUAL, NOT_EQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL -> compare(call);
            case CAST -> cast(call.argument(0), call);
            case HASH -> emit(isVariable(call.argument(1)) ? Opcode.HASH_BYTES : Opcode.HASH);
            // The others have an instruction of their own name.
            default -> emit(Opcode.valueOf(call.op().name()), width(call));
        }
    }

    private void arithmetic(Expr.Call call) {
        arithmetic.put(length(), call);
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
        if (to.type() instanceof DecimalType type) {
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

    /** Points a jump at the next instruction. */
    private void land(long[] jump) {
        jump[1] = length();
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
