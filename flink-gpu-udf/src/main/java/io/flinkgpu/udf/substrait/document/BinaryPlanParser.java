package io.flinkgpu.udf.substrait.document;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import com.google.protobuf.UnknownFieldSet;
import io.substrait.proto.ExpressionReference;
import io.substrait.proto.ExtendedExpression;
import io.substrait.proto.Plan;
import io.substrait.proto.SimpleExtensionURN;
import java.io.IOException;
import java.util.List;

/** Parses a plan, or extended expressions, from Protobuf's binary encoding. */
final class BinaryPlanParser {
    /**
     * The field number of a plan's list of extension URIs, and of a declaration's reference to one.
     * Substrait has replaced both fields by URNs, so they are parsed as unknown fields.
     */
    private static final int URI_FIELD = 1;

    private BinaryPlanParser() {}

    static Message read(byte[] bytes) throws IOException {
        Message.Builder message =
                hasExpressions(bytes) ? ExtendedExpression.newBuilder() : Plan.newBuilder();
        CodedInputStream input = CodedInputStream.newInstance(bytes);
        input.setRecursionLimit(PlanDocument.MAX_DEPTH);
        message.mergeFrom(input);
        convertUrisToUrns(message);
        return message.build();
    }

    /**
     * Returns whether the bytes are extended expressions and not a plan. Both messages have their
     * content in field 3, but only an expression has a field 3 within that: its output names.
     */
    private static boolean hasExpressions(byte[] bytes) throws IOException {
        List<ByteString> content =
                UnknownFieldSet.parseFrom(bytes)
                        .getField(ExtendedExpression.REFERRED_EXPR_FIELD_NUMBER)
                        .getLengthDelimitedList();
        return !content.isEmpty()
                && UnknownFieldSet.parseFrom(content.get(0))
                        .hasField(ExpressionReference.OUTPUT_NAMES_FIELD_NUMBER);
    }

    /**
     * Removes the extension URIs, and stores them as URNs if the message has no URNs. Both messages
     * have the same wire layout.
     */
    private static void convertUrisToUrns(Message.Builder message) throws IOException {
        FieldDescriptor urns = fieldOf(message, "extension_urns");
        boolean hasNoUrns = message.getRepeatedFieldCount(urns) == 0;
        for (ByteString uri : removeUriField(message).getLengthDelimitedList()) {
            if (hasNoUrns) {
                message.addRepeatedField(urns, SimpleExtensionURN.parseFrom(uri));
            }
        }
        FieldDescriptor declarations = fieldOf(message, "extensions");
        for (int index = 0; index < message.getRepeatedFieldCount(declarations); index++) {
            Message.Builder declaration = message.getRepeatedFieldBuilder(declarations, index);
            for (FieldDescriptor kind : declaration.getAllFields().keySet()) {
                Message.Builder declared = declaration.getFieldBuilder(kind);
                List<Long> references = removeUriField(declared).getVarintList();
                if (hasNoUrns && !references.isEmpty()) {
                    declared.setField(
                            fieldOf(declared, "extension_urn_reference"),
                            references.get(0).intValue());
                }
            }
        }
    }

    private static FieldDescriptor fieldOf(Message.Builder message, String name) {
        return message.getDescriptorForType().findFieldByName(name);
    }

    private static UnknownFieldSet.Field removeUriField(Message.Builder message) {
        UnknownFieldSet unknown = message.getUnknownFields();
        message.setUnknownFields(unknown.toBuilder().clearField(URI_FIELD).build());
        return unknown.getField(URI_FIELD);
    }
}
