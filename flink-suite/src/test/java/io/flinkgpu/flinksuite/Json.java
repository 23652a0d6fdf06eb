package io.flinkgpu.flinksuite;

import com.fasterxml.jackson.databind.ObjectMapper;

/** The encoding of the messages between the processes, and of the results file. */
final class Json {
    static final ObjectMapper MAPPER = new ObjectMapper();

    private Json() {}

    /** Returns the value as one line of JSON. */
    static String write(Object value) {
        return MAPPER.valueToTree(value).toString();
    }
}
