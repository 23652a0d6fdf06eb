package io.flinkgpu.flinksuite;

import com.fasterxml.jackson.core.JsonProcessingException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.util.ExceptionUtils;
import org.assertj.core.api.Assertions;
import org.assertj.core.presentation.StandardRepresentation;
import org.opentest4j.AssertionFailedError;
import scala.collection.JavaConverters;

/**
 * The expected and the actual value of a failed assertion, each as the texts of all its elements.
 * The elements of a string are its lines, since many tests join their rows.
 */
record Mismatch(List<String> expected, List<String> actual) {
    /**
     * Extracts both values from AssertJ's message. Its assertions about a collection's elements
     * report them nowhere else.
     */
    private static final Pattern MESSAGE =
            Pattern.compile(
                    "(?:Expecting actual|Actual was):\\s+(?<actual>\\[.*])\\s+(?:to contain"
                            + " (?:exactly|sequence).*|Expected was):\\s+(?<expected>\\[.*])");

    /** Makes AssertJ print each collection as one line of JSON, which {@link #of} reads back. */
    static void printCollectionsAsJson() {
        Assertions.useRepresentation(
                new StandardRepresentation() {
                    @Override
                    public String toStringOf(Object value) {
                        return elementsOf(value)
                                .map(elements -> Json.write(elements))
                                .orElseGet(() -> super.toStringOf(value));
                    }
                });
    }

    /**
     * Returns a failure's mismatch, or empty unless an assertion that compares two values caused
     * it.
     */
    static Optional<Mismatch> of(Throwable failure) {
        AssertionError error =
                ExceptionUtils.findThrowable(failure, AssertionError.class).orElse(null);
        if (error instanceof AssertionFailedError sides && sides.isExpectedDefined()) {
            return Optional.of(
                    new Mismatch(
                            read(sides.getExpected().getEphemeralValue()),
                            read(sides.getActual().getEphemeralValue())));
        }
        Matcher message = MESSAGE.matcher(error == null ? "" : String.valueOf(error.getMessage()));
        return message.find()
                ? Optional.of(
                        new Mismatch(
                                read(message.group("expected")), read(message.group("actual"))))
                : Optional.empty();
    }

    private static List<String> read(Object value) {
        if (value instanceof String text && !text.equals("null")) {
            try {
                return Arrays.asList(Json.MAPPER.readValue(text, String[].class));
            } catch (JsonProcessingException notACollection) {
                // AssertJ puts a string in quotes.
                return text.replaceAll("\\A\"|\"\\z", "").lines().toList();
            }
        }
        return elementsOf(value).orElseGet(() -> List.of(String.valueOf(value)));
    }

    private static Optional<List<String>> elementsOf(Object value) {
        Iterable<?> elements;
        if (value instanceof scala.collection.Iterable<?> scalaElements) {
            elements = JavaConverters.asJavaIterable(scalaElements);
        } else if (value instanceof Object[] array) {
            elements = Arrays.asList(array);
        } else if (value instanceof Collection<?> collection) {
            elements = collection;
        } else {
            return Optional.empty();
        }
        List<String> texts = new ArrayList<>();
        elements.forEach(element -> texts.add(String.valueOf(element)));
        return Optional.of(texts);
    }
}
