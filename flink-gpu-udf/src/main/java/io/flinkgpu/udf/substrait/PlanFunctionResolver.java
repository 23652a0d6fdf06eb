package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.udf.python.PythonFiles;
import io.flinkgpu.udf.python.PythonFunction;
import io.flinkgpu.udf.substrait.document.EmbeddedFunction;
import io.flinkgpu.udf.substrait.document.ExtensionDeclarations;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.flinkgpu.udf.substrait.document.PlanDocument;
import io.flinkgpu.udf.substrait.function.Measure;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.flink.configuration.ReadableConfig;

/**
 * Resolves the functions that one plan calls: first among its embedded Python functions, and then
 * among Substrait's standard ones.
 */
final class PlanFunctionResolver {
    private static final String ARROW_EXTENSION = "urn:arrow:substrait_simple_extension_function";

    private final ExtensionDeclarations declarations;
    private final SortedMap<String, PythonFunction> embeddedByName;

    /**
     * Loads the plan's embedded functions. Unpickling runs their code, so the caller must first
     * check that embedded code is allowed.
     */
    PlanFunctionResolver(PlanDocument document, ReadableConfig options) {
        declarations = document.declarations();
        embeddedByName =
                document.embedded().isEmpty()
                        ? new TreeMap<>()
                        : InvalidPlanException.at(
                                "advanced_extensions.enhancement",
                                () -> load(document.embedded(), options));
    }

    private static SortedMap<String, PythonFunction> load(
            List<EmbeddedFunction> embedded, ReadableConfig options) {
        SortedMap<String, byte[]> pickles = new TreeMap<>();
        for (EmbeddedFunction function : embedded) {
            // The name comes from the plan, so it is sanitized before it becomes a file name.
            pickles.put(
                    String.format(
                            "%d-%.60s.pkl", pickles.size(), function.name().replaceAll("\\W", "_")),
                    function.pickle().toByteArray());
        }
        SortedMap<String, PythonFunction> loaded = PythonFiles.unpickle(options, pickles);
        InvalidPlanException.each(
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
                        throw InvalidPlanException.of(
                                "The pickle does not hold a scalar or an aggregate function %s(%s)"
                                        + " that returns %s.",
                                function.name(), function.inputs(), function.returns());
                    }
                    return found;
                });
        return loaded;
    }

    ExtensionDeclarations.ExtensionFunctionName nameOf(int anchor) {
        return declarations.function(anchor);
    }

    /**
     * Returns the embedded function with this name, if any. A function that the plan declares under
     * a standard extension never resolves to an embedded one.
     */
    Optional<PythonFunction> embedded(
            ExtensionDeclarations.ExtensionFunctionName name, PythonFunction.Kind kind) {
        PythonFunction function =
                name.isStandard() && !name.extension().isEmpty()
                        ? null
                        : embeddedByName.get(name.name());
        if (function != null && function.kind() != kind) {
            throw InvalidPlanException.of(
                    "The embedded function %s is of the kind %s, and not %s.",
                    name.name(), function.kind(), kind);
        }
        return Optional.ofNullable(function);
    }

    StandardFunction<Expr> scalar(ExtensionDeclarations.ExtensionFunctionName name) {
        return find(
                name,
                name.extension().equals(ARROW_EXTENSION)
                        ? StandardFunction.ofArrow()
                        : name.isStandard() ? StandardFunction.scalars() : List.of(),
                "function");
    }

    StandardFunction<Measure> aggregate(ExtensionDeclarations.ExtensionFunctionName name) {
        return find(
                name,
                name.isStandard() ? StandardFunction.aggregates() : List.of(),
                "aggregate function");
    }

    private <T> StandardFunction<T> find(
            ExtensionDeclarations.ExtensionFunctionName name,
            List<StandardFunction<T>> functions,
            String noun) {
        return functions.stream()
                .filter(function -> function.names().contains(name.name()))
                .findFirst()
                .orElseThrow(
                        () ->
                                InvalidPlanException.of(
                                        "The %s %s is not among those that flink-gpu has, nor among"
                                                + " the plan's embedded ones%s.",
                                        noun,
                                        name,
                                        embeddedByName.isEmpty()
                                                ? ""
                                                : ", " + embeddedByName.keySet()));
    }
}
