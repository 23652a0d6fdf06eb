package io.flinkgpu.udf.substrait.document;

import io.substrait.proto.SimpleExtensionDeclaration;
import io.substrait.proto.SimpleExtensionURN;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;

/** What the anchors of a plan's functions and types stand for. */
@Internal
public final class Declarations {
    /**
     * Producers spell the address of a standard file in many ways, and Isthmus gave only its name.
     */
    private static final Pattern STANDARD =
            Pattern.compile(
                    "/?|extension:io\\.substrait:.*|(.*substrait-io/substrait/.*|/?)functions_\\w+\\.yaml|.*substrait-io/substrait/.*/extensions/?");

    private final Map<Integer, String> extensions = new HashMap<>();
    private final Map<Integer, Name> functions = new HashMap<>();
    private final Map<Integer, String> types = new HashMap<>();

    /**
     * A function's name, without its signature.
     *
     * @param extension its URN or URI; empty if the plan does not say
     */
    public record Name(String extension, String name) {
        /** Whether it may be one of Substrait's own. */
        public boolean isStandard() {
            return STANDARD.matcher(extension).matches();
        }

        @Override
        public String toString() {
            return "`" + name + "`" + (isStandard() ? "" : " of " + extension);
        }
    }

    Declarations(List<SimpleExtensionURN> urns, List<SimpleExtensionDeclaration> declarations) {
        urns.forEach(urn -> extensions.put(urn.getExtensionUrnAnchor(), urn.getUrn()));
        Refusal.each("extensions", declarations, this::add);
    }

    private SimpleExtensionDeclaration add(SimpleExtensionDeclaration declaration) {
        if (declaration.hasExtensionType()) {
            types.put(
                    declaration.getExtensionType().getTypeAnchor(),
                    declaration.getExtensionType().getName());
        } else if (declaration.hasExtensionFunction()) {
            SimpleExtensionDeclaration.ExtensionFunction function =
                    declaration.getExtensionFunction();
            Name name =
                    new Name(
                            extensions.getOrDefault(function.getExtensionUrnReference(), ""),
                            function.getName().replaceFirst("(?s):.*", ""));
            Name before = functions.put(function.getFunctionAnchor(), name);
            if (before != null && !before.equals(name)) {
                throw Refusal.of("The functions %s and %s have the same anchor.", before, name);
            }
        }
        return declaration;
    }

    public Name function(int anchor) {
        Name name = functions.get(anchor);
        if (name == null) {
            throw Refusal.of(
                    "No function is declared with the anchor %s.",
                    Integer.toUnsignedString(anchor));
        }
        return name;
    }

    /** For messages. */
    public String type(int anchor) {
        return types.getOrDefault(anchor, "with the anchor " + Integer.toUnsignedString(anchor));
    }
}
