package io.flinkgpu.udf.substrait.document;

import com.google.protobuf.Any;
import com.google.protobuf.ByteString;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.TextFormat;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hashing;

/**
 * A Python function that is embedded in a plan, still pickled. Reading one runs none of its code.
 *
 * @param inputs the arguments, written as the columns of a CREATE TABLE
 */
@Internal
public record EmbeddedFunction(String name, String inputs, String returns, ByteString pickle) {
    /**
     * The Protobuf descriptor of the embedded functions, which {@code _embedding.py} writes. This
     * is a stored format, and its version is part of the Protobuf package's name.
     */
    private static final String FORMAT =
            """
            name: "flinkgpu/v1/python_functions.proto" package: "flinkgpu.v1" syntax: "proto3"
            message_type {
              name: "PythonFunctions"
              field { number: 1 name: "functions" label: LABEL_REPEATED type_name: "PythonFunction" }
            }
            message_type {
              name: "PythonFunction"
              field { number: 1 name: "name" type: TYPE_STRING }
              field { number: 2 name: "inputs" type: TYPE_STRING }
              field { number: 3 name: "returns" type: TYPE_STRING }
              field { number: 4 name: "pickle" type: TYPE_BYTES }
              field { number: 5 name: "sha256" type: TYPE_STRING }
            }
            """;

    static final Descriptor LIST = descriptor();

    private static Descriptor descriptor() {
        try {
            return FileDescriptor.buildFrom(
                            TextFormat.parse(FORMAT, FileDescriptorProto.class),
                            new FileDescriptor[0])
                    .getMessageTypes()
                    .get(0);
        } catch (TextFormat.ParseException | DescriptorValidationException e) {
            throw new IllegalStateException(e);
        }
    }

    static List<EmbeddedFunction> allOf(Any enhancement) {
        if (!enhancement.getTypeUrl().endsWith("/" + LIST.getFullName())) {
            throw UnknownFieldCheck.unknownEnhancement(enhancement);
        }
        try {
            DynamicMessage list = DynamicMessage.parseFrom(LIST, enhancement.getValue());
            UnknownFieldCheck.check(list);
            return InvalidPlanException.each(
                    "functions",
                    (List<?>) field(list, "functions"),
                    function -> of((Message) function));
        } catch (InvalidProtocolBufferException e) {
            throw InvalidPlanException.of(
                    "The embedded functions are damaged: %s", PlanDocument.describe(e));
        }
    }

    private static EmbeddedFunction of(Message function) {
        String name = (String) field(function, "name");
        ByteString pickle = (ByteString) field(function, "pickle");
        if (!Hashing.sha256()
                .hashBytes(pickle.asReadOnlyByteBuffer())
                .toString()
                .equals(field(function, "sha256"))) {
            throw InvalidPlanException.of(
                    "The code of the embedded function %s is damaged: it does not match its"
                            + " SHA-256 checksum.",
                    name);
        }
        return new EmbeddedFunction(
                name,
                (String) field(function, "inputs"),
                (String) field(function, "returns"),
                pickle);
    }

    private static Object field(Message message, String name) {
        FieldDescriptor field = message.getDescriptorForType().findFieldByName(name);
        return message.getField(field);
    }
}
