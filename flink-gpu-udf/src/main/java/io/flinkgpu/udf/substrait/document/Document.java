package io.flinkgpu.udf.substrait.document;

import com.google.protobuf.Message;
import io.substrait.proto.AdvancedExtension;
import io.substrait.proto.ExtendedExpression;
import io.substrait.proto.Plan;
import io.substrait.proto.SimpleExtensionDeclaration;
import io.substrait.proto.SimpleExtensionURN;
import java.io.IOException;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * A plan, or extended expressions, of which each field is one that flink-gpu knows.
 *
 * <p>The library's own model is passed over. It refuses what most producers write: extensions by
 * URI, and functions without their signatures.
 *
 * @param message a {@link Plan} or an {@link ExtendedExpression}
 */
@Internal
public record Document(
        Message message, Declarations declarations, List<EmbeddedFunction> embedded) {
    /**
     * Of messages. An expression's tree is about as deep, and is walked and serialized by
     * recursion.
     */
    static final int MAX_DEPTH = 400;

    /** From the binary form or from JSON. */
    public static Document parse(byte[] bytes) {
        Message message = read(bytes);
        if (message instanceof Plan plan) {
            return of(
                    plan,
                    plan.getExtensionUrnsList(),
                    plan.getExtensionsList(),
                    plan.getAdvancedExtensions());
        }
        ExtendedExpression expressions = (ExtendedExpression) message;
        return of(
                expressions,
                expressions.getExtensionUrnsList(),
                expressions.getExtensionsList(),
                expressions.getAdvancedExtensions());
    }

    private static Document of(
            Message message,
            List<SimpleExtensionURN> extensions,
            List<SimpleExtensionDeclaration> declared,
            AdvancedExtension advanced) {
        KnownFields.check(message);
        return new Document(
                message,
                new Declarations(extensions, declared),
                advanced.hasEnhancement()
                        ? Refusal.at(
                                "advanced_extensions.enhancement",
                                () -> EmbeddedFunction.allOf(advanced.getEnhancement()))
                        : List.of());
    }

    private static Message read(byte[] bytes) {
        if (bytes.length == 0) {
            throw Refusal.of("It is empty.");
        }
        Refusal asJson = null;
        if (JsonForm.looksLike(bytes)) {
            try {
                return JsonForm.read(bytes);
            } catch (Refusal e) {
                // A binary plan may begin with the bytes of a line feed and a brace.
                asJson = e;
            }
        }
        try {
            return BinaryForm.read(bytes);
        } catch (IOException e) {
            throw asJson != null
                    ? asJson
                    : Refusal.of(
                            "It is damaged, or neither Substrait's binary form nor its JSON: %s",
                            describe(e));
        }
    }

    /** Protobuf's advice about its limit is for programmers. */
    static String describe(Exception failure) {
        String message = String.valueOf(failure.getMessage());
        return message.matches("(?s).*(levels of nesting|recursion limit).*")
                ? "Its parts are nested more than " + MAX_DEPTH + " deep."
                : String.format("%.400s", message);
    }
}
