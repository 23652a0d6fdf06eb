package io.flinkgpu.udf.substrait.document;

import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.jspecify.annotations.Nullable;

/**
 * Reports why a Substrait plan cannot run, with the path of Protobuf fields that leads to the
 * offending part.
 */
@Internal
public final class InvalidPlanException extends ValidationException {
    private static final long serialVersionUID = 1L;

    private final String path;
    private final String reason;

    private InvalidPlanException(String path, String reason, @Nullable Throwable cause) {
        super(
                String.format(
                        "Cannot run the Substrait plan. %s%s",
                        reason, path.isEmpty() ? "" : "\n  at " + path),
                cause);
        this.path = path;
        this.reason = reason;
    }

    /** Creates an exception with an empty path. Each enclosing {@link #at} prepends its field. */
    @SuppressWarnings("AnnotateFormatMethod")
    public static InvalidPlanException of(String format, Object... arguments) {
        return new InvalidPlanException("", String.format(format, arguments), null);
    }

    /**
     * Runs the work for one field of a message. If it throws a {@link ValidationException},
     * rethrows that with the field prepended to its path.
     */
    public static <T> T at(String field, Supplier<T> work) {
        try {
            return work.get();
        } catch (InvalidPlanException e) {
            throw new InvalidPlanException(
                    e.path.isEmpty() ? field : field + "." + e.path, e.reason, e.getCause());
        } catch (ValidationException e) {
            throw new InvalidPlanException(field, String.valueOf(e.getMessage()), e);
        }
    }

    /**
     * Maps each element of a repeated field, and prepends {@code field[index]} to the path of a
     * failure.
     */
    public static <T, R> List<R> each(String field, List<T> parts, Function<T, R> work) {
        return IntStream.range(0, parts.size())
                .mapToObj(
                        index -> at(field + "[" + index + "]", () -> work.apply(parts.get(index))))
                .toList();
    }

    /**
     * Returns the element at an index that the plan gives, or rejects the plan if there is none.
     *
     * @param noun what the elements are called in the error message
     */
    public static <T> T pick(List<T> choices, int index, String noun) {
        if (index < 0 || index >= choices.size()) {
            throw of(
                    "There is no %s %d. There are %d, counted from 0.",
                    noun, index, choices.size());
        }
        return choices.get(index);
    }

    /** Returns the name of the field that is set in a {@code oneof}, given its case constant. */
    public static String nameOf(Enum<?> kind) {
        return kind.name().endsWith("_NOT_SET") ? "none" : kind.name().toLowerCase(Locale.ROOT);
    }
}
