package io.flinkgpu.formats.avro;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.formats.avro.AvroSchema.Field;
import io.flinkgpu.formats.spi.KernelSettingsBuilder;
import io.flinkgpu.formats.spi.SchemaTable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntUnaryOperator;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/**
 * Compiles Avro's schema resolution into the steps that the kernel in avro.cu interprets. Each
 * writer's schema is resolved against the reader's. Where Avro's rules give an error, or are not
 * implemented here, the step flags the message, and Flink's deserializer reads it.
 *
 * <p>A step consists of 32-bit words: an {@link Op}, the index of the {@link SchemaTable} node to
 * write, a count, and then the arguments. The methods here refer to a step by the index of its
 * first word.
 */
final class AvroProgram {
    /** The operations, which {@code Op} in avro.cu describes. The order must match that enum. */
    private enum Op {
        FAIL,
        NOTHING,
        BOOLEAN,
        INT,
        LONG,
        FLOAT,
        DOUBLE,
        SIZED,
        FIXED,
        ENUM,
        DEFAULT,
        NO_ITEMS,
        UNION,
        RECORD,
        ARRAY,
        MAP
    }

    private static final int NONE = -1;
    private static final int STEP_WORDS = 3;

    /** For each type of a writer, the types of a reader to which Avro promotes it. */
    private static final Map<AvroSchema.Type, Set<AvroSchema.Type>> PROMOTIONS =
            Map.of(
                    AvroSchema.Type.INT,
                            Set.of(
                                    AvroSchema.Type.LONG,
                                    AvroSchema.Type.FLOAT,
                                    AvroSchema.Type.DOUBLE),
                    AvroSchema.Type.LONG, Set.of(AvroSchema.Type.FLOAT, AvroSchema.Type.DOUBLE),
                    AvroSchema.Type.FLOAT, Set.of(AvroSchema.Type.DOUBLE),
                    AvroSchema.Type.STRING, Set.of(AvroSchema.Type.BYTES),
                    AvroSchema.Type.BYTES, Set.of(AvroSchema.Type.STRING));

    private record StepKey(AvroSchema writer, int node) {}

    private final SchemaTable nodes;
    private final boolean hasAliases;
    private final KernelSettingsBuilder words = new KernelSettingsBuilder();
    private final Map<StepKey, Integer> compiledSteps = new HashMap<>();

    private AvroProgram(SchemaTable nodes, AvroSchema reader) {
        this.nodes = nodes;
        this.hasAliases = reader.hasAliasesWithin();
    }

    /**
     * Returns the settings of avro.cu.
     *
     * @param writers the writers' schemas by registry id; for plain Avro, one schema under any id
     * @param framed whether each message begins with Confluent's zero byte and schema id
     */
    static ByteBuffer compile(
            SchemaTable nodes,
            AvroSchema reader,
            Map<Integer, AvroSchema> writers,
            boolean framed) {
        AvroProgram program = new AvroProgram(nodes, reader);
        program.words.add(framed ? 1 : 0, writers.size());
        int at = program.words.add(new int[2 * writers.size()]);
        for (Map.Entry<Integer, AvroSchema> writer : writers.entrySet()) {
            program.words.set(at++, writer.getKey());
            program.words.set(at++, program.resolve(writer.getValue(), reader, 0));
        }
        return program.words.toBytes();
    }

    /**
     * Adds a step with room for its arguments, which {@link #fill} sets afterwards, so that the
     * steps of a recursive schema can refer to themselves.
     */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    private int add(Op op, int node, int count) {
        int step = words.add(op.ordinal(), node, count);
        words.add(new int[op == Op.FIXED ? 0 : count]);
        return step;
    }

    private int fill(int step, int count, IntUnaryOperator argument) {
        for (int index = 0; index < count; index++) {
            words.set(step + STEP_WORDS + index, argument.applyAsInt(index));
        }
        return step;
    }

    private int addWith(Op op, int node, int count, IntUnaryOperator argument) {
        return fill(add(op, node, count), count, argument);
    }

    private int fail() {
        return add(Op.FAIL, NONE, 0);
    }

    /** Returns the step that skips a value which the reader does not declare. */
    private int skip(AvroSchema writer) {
        Integer found = compiledSteps.get(new StepKey(writer, NONE));
        if (found != null) {
            return found;
        } else if (writer.type == AvroSchema.Type.ENUM) {
            int empty = words.addWithLength(new byte[0]);
            return remember(
                    writer, NONE, addWith(Op.ENUM, NONE, writer.symbols().size(), any -> empty));
        } else if (writer.parts.isEmpty() && writer.fields.isEmpty()) {
            return leaf(writer, NONE);
        }
        List<AvroSchema> parts =
                writer.type == AvroSchema.Type.RECORD
                        ? writer.fields.stream().map(Field::schema).toList()
                        : writer.parts;
        int step = remember(writer, NONE, add(Op.valueOf(writer.type.name()), NONE, parts.size()));
        return fill(step, parts.size(), part -> skip(parts.get(part)));
    }

    private int remember(AvroSchema writer, int node, int step) {
        compiledSteps.put(new StepKey(writer, node), step);
        return step;
    }

    private int leaf(AvroSchema writer, int node) {
        return switch (writer.type) {
            case NULL -> add(Op.NOTHING, node, 0);
            case STRING, BYTES -> add(Op.SIZED, node, 0);
            case FIXED -> add(Op.FIXED, node, writer.size());
            default -> add(Op.valueOf(writer.type.name()), node, 0);
        };
    }

    /** Returns the step that reads a value into a node. */
    private int resolve(AvroSchema writer, AvroSchema reader, int node) {
        Integer found = compiledSteps.get(new StepKey(writer, node));
        return found != null ? found : remember(writer, node, resolveAnew(writer, reader, node));
    }

    private int resolveAnew(AvroSchema writer, AvroSchema declared, int node) {
        AvroSchema reader = declared.withoutNull();
        if (writer.type == AvroSchema.Type.UNION) {
            return addWith(
                    Op.UNION,
                    NONE,
                    writer.parts.size(),
                    branch -> resolve(writer.parts.get(branch), declared, node));
        } else if (writer.type == AvroSchema.Type.NULL) {
            return declared.nullBranch() >= 0 && node > 0 ? leaf(writer, node) : fail();
        } else if (!reader.matchesColumn(nodes.type(node))) {
            return fail();
        } else if (writer.type != reader.type) {
            return PROMOTIONS.getOrDefault(writer.type, Set.of()).contains(reader.type)
                    ? leaf(writer, node)
                    : fail();
        }
        // Avro ignores a record's name when it resolves schemas, except to apply aliases.
        if (!writer.name.equals(reader.name)
                && (writer.type != AvroSchema.Type.RECORD || hasAliases)) {
            return fail();
        }
        return switch (writer.type) {
            case RECORD -> resolveRecord(writer, reader, node);
            case ENUM -> resolveEnum(writer, reader, node);
            case FIXED -> writer.size() == reader.size() ? leaf(writer, node) : fail();
            case ARRAY, MAP -> {
                int element = nodes.child(node, 0);
                int item = writer.type == AvroSchema.Type.MAP ? nodes.child(element, 1) : element;
                yield addWith(
                        Op.valueOf(writer.type.name()),
                        node,
                        1,
                        any -> resolve(writer.parts.get(0), reader.parts.get(0), item));
            }
            default -> leaf(writer, node);
        };
    }

    private int resolveEnum(AvroSchema writer, AvroSchema reader, int node) {
        List<String> written = writer.symbols();
        Set<String> readable = Set.copyOf(reader.symbols());
        return addWith(
                Op.ENUM,
                node,
                written.size(),
                index ->
                        Optional.of(written.get(index))
                                .filter(readable::contains)
                                .or(reader::defaultSymbol)
                                .map(symbol -> words.addWithLength(symbol.getBytes(UTF_8)))
                                .orElse(NONE));
    }

    private int resolveRecord(AvroSchema writer, AvroSchema reader, int node) {
        Map<String, Integer> byName = new HashMap<>();
        for (int index = 0; index < reader.fields.size(); index++) {
            byName.putIfAbsent(reader.fields.get(index).name(), index);
            for (String alias : reader.fields.get(index).aliases()) {
                byName.put(alias, index);
            }
        }
        List<Integer> steps = new ArrayList<>();
        BitSet written = new BitSet();
        for (Field field : writer.fields) {
            Integer index = byName.get(field.name());
            if (index == null) {
                steps.add(skip(field.schema()));
            } else if (written.get(index)) {
                return fail();
            } else {
                written.set(index);
                steps.add(
                        resolve(
                                field.schema(),
                                reader.fields.get(index).schema(),
                                nodes.child(node, index)));
            }
        }
        for (int index = 0; index < reader.fields.size(); index++) {
            if (!written.get(index)) {
                steps.add(defaultStep(reader.fields.get(index), nodes.child(node, index)));
            }
        }
        return addWith(Op.RECORD, node, steps.size(), steps::get);
    }

    /**
     * Returns the step that writes the default of a field which the writer lacks. The default of a
     * union has the type of its first branch.
     */
    private int defaultStep(Field field, int node) {
        JsonNode value = field.defaultValue();
        AvroSchema schema =
                field.schema().type == AvroSchema.Type.UNION
                        ? field.schema().parts.get(0)
                        : field.schema();
        if (value == null) {
            return fail();
        } else if (schema.type == AvroSchema.Type.NULL) {
            return value.isNull() ? leaf(schema, node) : fail();
        } else if (!schema.matchesColumn(nodes.type(node))) {
            return fail();
        } else if (schema.type == AvroSchema.Type.ARRAY || schema.type == AvroSchema.Type.MAP) {
            return value.isContainerNode() && value.isEmpty() ? add(Op.NO_ITEMS, node, 0) : fail();
        }
        return encode(schema, value)
                .map(
                        bytes -> {
                            int constant = words.addWithLength(bytes);
                            int step = resolve(schema, schema, node);
                            return addWith(
                                    Op.DEFAULT, node, 2, index -> index == 0 ? constant : step);
                        })
                .orElseGet(this::fail);
    }

    /**
     * Returns a default value in Avro's binary encoding, or empty if it is not of a primitive type
     * or an enum.
     */
    private static Optional<byte[]> encode(AvroSchema schema, JsonNode value) {
        byte[] text =
                value.asText().getBytes(schema.type == AvroSchema.Type.STRING ? UTF_8 : ISO_8859_1);
        ByteBuffer out = ByteBuffer.allocate(text.length + 2 * Long.BYTES).order(LITTLE_ENDIAN);
        AvroSchema.Type type = schema.type;
        if (type == AvroSchema.Type.BOOLEAN && value.isBoolean()) {
            out.put((byte) (value.booleanValue() ? 1 : 0));
        } else if ((type == AvroSchema.Type.INT || type == AvroSchema.Type.LONG)
                && (value.isInt() || value.isLong())) {
            writeNumber(value.longValue(), out);
        } else if (type == AvroSchema.Type.FLOAT && value.isNumber()) {
            out.putFloat(value.floatValue());
        } else if (type == AvroSchema.Type.DOUBLE && value.isNumber()) {
            out.putDouble(value.doubleValue());
        } else if ((type == AvroSchema.Type.STRING || type == AvroSchema.Type.BYTES)
                && value.isTextual()) {
            writeNumber(text.length, out);
            out.put(text);
        } else if (type == AvroSchema.Type.ENUM && value.isTextual()) {
            writeNumber(schema.symbols().indexOf(value.asText()), out);
        } else {
            return Optional.empty();
        }
        return Optional.of(Arrays.copyOf(out.array(), out.position()));
    }

    private static void writeNumber(long number, ByteBuffer out) {
        long zigzag = (number << 1) ^ (number >> 63);
        for (; (zigzag & ~0x7fL) != 0; zigzag >>>= 7) {
            out.put((byte) (zigzag | 0x80));
        }
        out.put((byte) zigzag);
    }
}
