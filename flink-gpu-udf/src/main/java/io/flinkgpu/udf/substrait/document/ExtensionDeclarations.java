package io.flinkgpu.udf.substrait.document;

import io.substrait.proto.SimpleExtensionDeclaration;
import io.substrait.proto.SimpleExtensionURN;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;

/**
 * A plan's extension declarations, which map the anchors in its expressions to the names of
 * functions and types.
 */
@Internal
public final class ExtensionDeclarations {
    /**
     * Matches the URN or URI of a standard extension. Producers spell it in many ways, and some
     * Isthmus releases write only the file's name.
     */
    private static final Pattern STANDARD =
            Pattern.compile(
                    "/?|extension:io\\.substrait:.*|(.*substrait-io/substrait/.*|/?)functions_\\w+\\.yaml|.*substrait-io/substrait/.*/extensions/?");

    private final Map<Integer, String> extensions = new HashMap<>();
    private final Map<Integer, ExtensionFunctionName> functions = new HashMap<>();
    private final Map<Integer, String> types = new HashMap<>();

    /**
     * A function's name, without its signature.
     *
     * @param extension the URN or URI of its extension, or empty if the plan gives none
     */
    public record ExtensionFunctionName(String extension, String name) {
        /** Returns whether the extension is one of Substrait's standard ones, or is not given. */
        public boolean isStandard() {
            return STANDARD.matcher(extension).matches();
        }

        @Override
        public String toString() {
            return "`" + name + "`" + (isStandard() ? "" : " of " + extension);
        }
    }

    ExtensionDeclarations(
            List<SimpleExtensionURN> urns, List<SimpleExtensionDeclaration> declarations) {
        urns.forEach(urn -> extensions.put(urn.getExtensionUrnAnchor(), urn.getUrn()));
        InvalidPlanException.each("extensions", declarations, this::add);
    }

    private SimpleExtensionDeclaration add(SimpleExtensionDeclaration declaration) {
        if (declaration.hasExtensionType()) {
            types.put(
                    declaration.getExtensionType().getTypeAnchor(),
                    declaration.getExtensionType().getName());
        } else if (declaration.hasExtensionFunction()) {
            SimpleExtensionDeclaration.ExtensionFunction function =
                    declaration.getExtensionFunction();
            ExtensionFunctionName name =
                    new ExtensionFunctionName(
                            extensions.getOrDefault(function.getExtensionUrnReference(), ""),
                            function.getName().replaceFirst("(?s):.*", ""));
            ExtensionFunctionName before = functions.put(function.getFunctionAnchor(), name);
            if (before != null && !before.equals(name)) {
                throw InvalidPlanException.of(
                        "The functions %s and %s have the same anchor.", before, name);
            }
        }
        return declaration;
    }

    public ExtensionFunctionName function(int anchor) {
        ExtensionFunctionName name = functions.get(anchor);
        if (name == null) {
            throw InvalidPlanException.of(
                    "No function is declared with the anchor %s.",
                    Integer.toUnsignedString(anchor));
        }
        return name;
    }

    /** Returns the name of a user-defined type, for error messages. */
    public String type(int anchor) {
        return types.getOrDefault(anchor, "with the anchor " + Integer.toUnsignedString(anchor));
    }
}
