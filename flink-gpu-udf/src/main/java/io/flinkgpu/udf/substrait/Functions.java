package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.udf.python.PythonFiles;
import io.flinkgpu.udf.python.PythonFunction;
import io.flinkgpu.udf.substrait.document.Declarations;
import io.flinkgpu.udf.substrait.document.Document;
import io.flinkgpu.udf.substrait.document.EmbeddedFunction;
import io.flinkgpu.udf.substrait.document.Refusal;
import io.flinkgpu.udf.substrait.function.Measure;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.flink.configuration.ReadableConfig;

/** The functions that one plan can call: its own, and then the standard ones. */
final class Functions {
    private static final String ARROW = "urn:arrow:substrait_simple_extension_function";

    private final Declarations declarations;
    private final SortedMap<String, PythonFunction> own;

    /**
     * Runs the code of any embedded functions, and so is only for a plan whose caller allows that.
     */
    Functions(Document document, ReadableConfig options) {
        declarations = document.declarations();
        own =
                document.embedded().isEmpty()
                        ? new TreeMap<>()
                        : Refusal.at(
                                "advanced_extensions.enhancement",
                                () -> load(document.embedded(), options));
    }

    private static SortedMap<String, PythonFunction> load(
            List<EmbeddedFunction> embedded, ReadableConfig options) {
        SortedMap<String, byte[]> pickles = new TreeMap<>();
        for (EmbeddedFunction function : embedded) {
            // The name is the plan's text, and must not be taken for a path.
            pickles.put(
                    String.format(
                            "%d-%.60s.pkl", pickles.size(), function.name().replaceAll("\\W", "_")),
                    function.pickle().toByteArray());
        }
        SortedMap<String, PythonFunction> loaded = PythonFiles.unpickle(options, pickles);
        Refusal.each(
                "functions",
                embedded,
                function -> {
                    PythonFunction found = loaded.get(function.name());
                    if (found == null
                            || found.kind() == PythonFunction.Kind.TABLE
                            || !found.signature()
                                    .equals(
                                            Signature.ofValue(
                                                    function.name(),
                                                    function.inputs(),
                                                    function.returns()))) {
                        throw Refusal.of(
                                "The pickle does not hold a scalar or an aggregate function %s(%s)"
                                        + " that returns %s.",
                                function.name(), function.inputs(), function.returns());
                    }
                    return found;
                });
        return loaded;
    }

    Declarations.Name nameOf(int anchor) {
        return declarations.function(anchor);
    }

    /** Empty for a function that the plan says is Substrait's own, whatever else has its name. */
    Optional<PythonFunction> embedded(Declarations.Name name, PythonFunction.Kind kind) {
        PythonFunction function =
                name.isStandard() && !name.extension().isEmpty() ? null : own.get(name.name());
        if (function != null && function.kind() != kind) {
            throw Refusal.of(
                    "The embedded function %s is of the kind %s, and not %s.",
                    name.name(), function.kind(), kind);
        }
        return Optional.ofNullable(function);
    }

    StandardFunction<Expr> scalar(Declarations.Name name) {
        return find(
                name,
                name.extension().equals(ARROW)
                        ? StandardFunction.ofArrow()
                        : name.isStandard() ? StandardFunction.scalars() : List.of(),
                "function");
    }

    StandardFunction<Measure> aggregate(Declarations.Name name) {
        return find(
                name,
                name.isStandard() ? StandardFunction.aggregates() : List.of(),
                "aggregate function");
    }

    private <T> StandardFunction<T> find(
            Declarations.Name name, List<StandardFunction<T>> functions, String noun) {
        return functions.stream()
                .filter(function -> function.names().contains(name.name()))
                .findFirst()
                .orElseThrow(
                        () ->
                                Refusal.of(
                                        "The %s %s is not among those that flink-gpu has, nor among"
                                                + " the plan's embedded ones%s.",
                                        noun, name, own.isEmpty() ? "" : ", " + own.keySet()));
    }
}
