package io.flinkgpu.udf.substrait.document;

import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.flinkgpu.core.internals.PrivateField;
import io.substrait.proto.ExtendedExpression;
import io.substrait.proto.Plan;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonProcessingException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.StreamReadConstraints;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.StreamReadFeature;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.DeserializationFeature;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * Parses a plan, or extended expressions, from Protobuf's JSON encoding. Field names may be in
 * camel case or have underscores.
 */
final class JsonPlanParser {
    private static final PrivateField<Integer> RECURSION_LIMIT =
            PrivateField.of("recursionLimit", Integer.class, JsonFormat.Parser.class.getName());

    /** Matches an opening brace after any byte-order mark, white space and UTF-16 zero bytes. */
    private static final Pattern START =
            Pattern.compile("(\\xef\\xbb\\xbf|\\xff\\xfe|\\xfe\\xff)?[\\s\\x00]*+\\{");

    private static final ObjectMapper JSON =
            new ObjectMapper(
                            JsonFactory.builder()
                                    .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                                    .streamReadConstraints(
                                            StreamReadConstraints.builder()
                                                    .maxStringLength(Integer.MAX_VALUE)
                                                    .build())
                                    .build())
                    .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    private JsonPlanParser() {}

    static boolean looksLike(byte[] bytes) {
        return START.matcher(new String(bytes, StandardCharsets.ISO_8859_1)).lookingAt();
    }

    static Message read(byte[] bytes) {
        try {
            ObjectNode tree = (ObjectNode) JSON.readTree(bytes);
            convertUrisToUrns(
                    tree,
                    !tree.path("extensionUrns").isEmpty()
                            || !tree.path("extension_urns").isEmpty());
            dropOptimizations(tree);
            Message.Builder message =
                    tree.has("referredExpr") || tree.has("referred_expr")
                            ? ExtendedExpression.newBuilder()
                            : Plan.newBuilder();
            JsonFormat.Parser parser =
                    JsonFormat.parser()
                            .usingTypeRegistry(
                                    JsonFormat.TypeRegistry.newBuilder()
                                            .add(EmbeddedFunction.LIST)
                                            .build());
            // The default of 100 is a chain of 30 ANDs, and has no public setter.
            RECURSION_LIMIT.write(parser, PlanDocument.MAX_DEPTH);
            parser.merge(JSON.writeValueAsString(tree), message);
            return message.build();
        } catch (JsonProcessingException e) {
            throw InvalidPlanException.of(
                    "Its JSON is damaged%s: %s",
                    e.getLocation() == null
                            ? ""
                            : String.format(
                                    " at line %d, column %d",
                                    e.getLocation().getLineNr(), e.getLocation().getColumnNr()),
                    e.getOriginalMessage());
        } catch (IOException e) {
            throw InvalidPlanException.of(
                    "Its JSON is not Substrait's: %s", PlanDocument.describe(e));
        }
    }

    /**
     * Removes the fields of extension URIs, which Substrait has replaced by URNs. If the plan has
     * no URNs, they are kept under the names of the URN fields.
     */
    private static void convertUrisToUrns(JsonNode node, boolean hasUrns) {
        if (node instanceof ObjectNode object) {
            for (String name : object.properties().stream().map(Map.Entry::getKey).toList()) {
                if (name.matches("uri|extension(Uri|_uri).*")) {
                    JsonNode value = object.remove(name);
                    if (!hasUrns) {
                        object.set(name.replace("uri", "urn").replace("Uri", "Urn"), value);
                    }
                }
            }
        }
        for (JsonNode part : node) {
            convertUrisToUrns(part, hasUrns);
        }
    }

    /**
     * Removes the {@code optimization} extensions. Substrait lets a consumer ignore them, but the
     * JSON parser would need their message types.
     */
    private static void dropOptimizations(JsonNode node) {
        if (node instanceof ObjectNode object) {
            object.remove("optimization");
        }
        node.forEach(JsonPlanParser::dropOptimizations);
    }
}
