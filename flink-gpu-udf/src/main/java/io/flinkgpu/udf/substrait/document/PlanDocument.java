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
 * A parsed plan, or extended expressions, in which flink-gpu knows every field.
 *
 * <p>It holds the raw Protobuf message, and not the object model of Substrait's Java library,
 * because that model rejects what most producers write: extensions named by URI, and functions
 * without their signatures.
 *
 * @param message a {@link Plan} or an {@link ExtendedExpression}
 */
@Internal
public record PlanDocument(
        Message message, ExtensionDeclarations declarations, List<EmbeddedFunction> embedded) {
    /**
     * The deepest allowed nesting of Protobuf messages. The translated expression tree is about as
     * deep, and is walked and serialized by recursion.
     */
    static final int MAX_DEPTH = 400;

    /** Parses Protobuf's binary or JSON encoding. */
    public static PlanDocument parse(byte[] bytes) {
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

    private static PlanDocument of(
            Message message,
            List<SimpleExtensionURN> extensions,
            List<SimpleExtensionDeclaration> declared,
            AdvancedExtension advanced) {
        UnknownFieldCheck.check(message);
        return new PlanDocument(
                message,
                new ExtensionDeclarations(extensions, declared),
                advanced.hasEnhancement()
                        ? InvalidPlanException.at(
                                "advanced_extensions.enhancement",
                                () -> EmbeddedFunction.allOf(advanced.getEnhancement()))
                        : List.of());
    }

    private static Message read(byte[] bytes) {
        if (bytes.length == 0) {
            throw InvalidPlanException.of("It is empty.");
        }
        InvalidPlanException jsonFailure = null;
        if (JsonPlanParser.looksLike(bytes)) {
            try {
                return JsonPlanParser.read(bytes);
            } catch (InvalidPlanException e) {
                // A binary plan may begin with the bytes of a line feed and a brace, so try the
                // binary encoding too.
                jsonFailure = e;
            }
        }
        try {
            return BinaryPlanParser.read(bytes);
        } catch (IOException e) {
            throw jsonFailure != null
                    ? jsonFailure
                    : InvalidPlanException.of(
                            "It is damaged, or neither Substrait's binary form nor its JSON: %s",
                            describe(e));
        }
    }

    /**
     * Returns a parser's failure as a short message for users. Protobuf's own message about its
     * nesting limit gives advice that only a programmer could follow, so it is replaced.
     */
    static String describe(Exception failure) {
        String message = String.valueOf(failure.getMessage());
        return message.matches("(?s).*(levels of nesting|recursion limit).*")
                ? "Its parts are nested more than " + MAX_DEPTH + " deep."
                : String.format("%.400s", message);
    }
}
