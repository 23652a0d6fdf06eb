package io.flinkgpu.udf.substrait.document;

import com.google.protobuf.Any;
import com.google.protobuf.Descriptors.EnumValueDescriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import io.substrait.proto.AdvancedExtension;
import io.substrait.proto.RelCommon;
import io.substrait.proto.Version;
import java.util.List;
import java.util.Set;

/**
 * Rejects unknown fields, enum values and enhancements. Protobuf's parser skips them silently, but
 * they may change the plan's result or be a sign of damage.
 */
final class UnknownFieldCheck {
    private UnknownFieldCheck() {}

    static void check(Message message) {
        check(message, 0);
    }

    private static Message check(Message message, int depth) {
        if (message instanceof Version || message instanceof RelCommon.Hint) {
            return message;
        }
        Set<Integer> unknown = message.getUnknownFields().asMap().keySet();
        if (!unknown.isEmpty()) {
            throw InvalidPlanException.of(
                    "A %s has the unknown field number %d. The plan is damaged, or of a later"
                            + " release of Substrait.",
                    message.getDescriptorForType().getFullName(), unknown.iterator().next());
        } else if (depth > 1
                && message instanceof AdvancedExtension extension
                && extension.hasEnhancement()) {
            throw unknownEnhancement(extension.getEnhancement());
        }
        message.getAllFields().forEach((field, value) -> check(field, value, depth + 1));
        return message;
    }

    private static void check(FieldDescriptor field, Object value, int depth) {
        if (value instanceof EnumValueDescriptor constant
                && field.getEnumType().findValueByNumber(constant.getNumber()) == null) {
            throw InvalidPlanException.of(
                    "The field %s has the unknown value %d.",
                    field.getName(), constant.getNumber());
        } else if (value instanceof Message part) {
            InvalidPlanException.at(field.getName(), () -> check(part, depth));
        } else if (value instanceof List<?> parts
                && field.getJavaType() == FieldDescriptor.JavaType.MESSAGE) {
            InvalidPlanException.each(field.getName(), parts, part -> check((Message) part, depth));
        }
    }

    static InvalidPlanException unknownEnhancement(Any enhancement) {
        return InvalidPlanException.of(
                "The enhancement %s is unknown, and may change the result.",
                enhancement.getTypeUrl());
    }
}
