package io.flinkgpu.udf;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;

/**
 * Writes plans in JSON as Ibis's compiler does: extensions by URI, names with signatures, and a
 * grouping with its own expressions. Fragments use single quotes, which {@link #plan} turns into
 * double ones.
 */
final class JsonPlans {
    static final String I32 = "{'i32': {}}";
    static final String I64 = "{'i64': {'nullability': 'NULLABILITY_NULLABLE'}}";
    static final String FP64 = "{'fp64': {}}";
    static final String STRING = "{'string': {}}";

    /** A read of a table with the columns {@code k STRING, n BIGINT}. */
    static final String TABLE = read("'k', 'n'", STRING, I64);

    private static final Pattern CALL = Pattern.compile("@(own\\.)?(\\w+)");

    private JsonPlans() {}

    static String read(String names, String... types) {
        return String.format(
                "{'read': {'common': {'direct': {}}, 'baseSchema': {'names': [%s], 'struct':"
                        + " {'types': [%s]}}, 'namedTable': {'names': ['db', 't']}}}",
                names, String.join(", ", types));
    }

    /**
     * Returns a projection that emits only its expressions, over an input of {@code width} columns.
     */
    static String project(String input, int width, String... expressions) {
        return String.format(
                "{'project': {'common': {'emit': {'outputMapping': %s}}, 'input': %s,"
                        + " 'expressions': [%s]}}",
                IntStream.range(width, width + expressions.length).boxed().toList(),
                input,
                String.join(", ", expressions));
    }

    static String filter(String input, String condition) {
        return String.format("{'filter': {'input': %s, 'condition': %s}}", input, condition);
    }

    static String aggregate(String input, String keys, String... measures) {
        return String.format(
                "{'aggregate': {'input': %s, 'groupings': [{'groupingExpressions': [%s]}],"
                        + " 'measures': [%s]}}",
                input,
                keys,
                Stream.of(measures)
                        .map(call -> call.replaceFirst("scalarFunction", "measure"))
                        .collect(Collectors.joining(", ")));
    }

    static String column(int index) {
        return "{'selection': {'directReference': {'structField': {'field': "
                + index
                + "}}, 'rootReference': {}}}";
    }

    static String literal(String kind, Object value) {
        return String.format(
                "{'literal': {'%s': %s}}",
                kind,
                value instanceof String text && !text.startsWith("{") ? "'" + text + "'" : value);
    }

    /**
     * Returns a function call. An argument is an expression, an enum in capitals, or an option as
     * {@code name=A,B}. A name that starts with {@code own.} is declared under a non-standard
     * extension.
     */
    static String call(String name, String output, String... arguments) {
        List<String> values = new ArrayList<>();
        List<String> options = new ArrayList<>();
        for (String argument : arguments) {
            if (argument.matches("\\w+=.*")) {
                options.add(
                        "{'name': '"
                                + argument.replace(",", "', '").replace("=", "', 'preference': ['")
                                + "']}");
            } else {
                values.add(
                        argument.startsWith("{")
                                ? "{'value': " + argument + "}"
                                : "{'enum': '" + argument + "'}");
            }
        }
        return String.format(
                "{'scalarFunction': {'functionReference': @%s, 'outputType': %s, 'arguments': %s,"
                        + " 'options': %s}}",
                name, output, values, options);
    }

    static String plan(String root, String... names) {
        List<String> declarations = new ArrayList<>();
        String relation =
                CALL.matcher(root)
                        .replaceAll(
                                call -> {
                                    declarations.add(
                                            String.format(
                                                    "{'extensionFunction':"
                                                            + " {'extensionUriReference': %d,"
                                                            + " 'functionAnchor': %d, 'name':"
                                                            + " '%s:any'}}",
                                                    call.group(1) == null ? 1 : 2,
                                                    declarations.size() + 1,
                                                    call.group(2)));
                                    return String.valueOf(declarations.size());
                                });
        return String.format(
                        """
                        {'extensionUris': [
                          {'extensionUriAnchor': 1, 'uri': 'https://github.com/substrait-io/substrait/blob/main/extensions/functions_arithmetic.yaml'},
                          {'extensionUriAnchor': 2, 'uri': 'urn:example:own'}],
                         'extensions': %s,
                         'relations': [{'root': {'input': %s, 'names': %s}}]}
                        """,
                        declarations,
                        relation,
                        Stream.of(names).map(name -> "'" + name + "'").toList())
                .replace('\'', '"');
    }

    /** Returns a whole plan that selects one expression from {@link #TABLE}. */
    static String select(String expression) {
        return plan(project(TABLE, 2, expression), "x");
    }

    /** Returns a stream with the columns of {@link #TABLE}, and a row for each number. */
    static GpuStream input(UdfTestJob jobs, Long... numbers) {
        return jobs.tableAtOneTime(
                HostTable.of(
                        Schemas.parse("k STRING, n BIGINT"),
                        Stream.of(numbers)
                                .map(
                                        n ->
                                                GenericRowData.of(
                                                        StringData.fromString(
                                                                n != null && n % 2 == 0
                                                                        ? "even"
                                                                        : "odd"),
                                                        n))
                                .toList()));
    }
}
