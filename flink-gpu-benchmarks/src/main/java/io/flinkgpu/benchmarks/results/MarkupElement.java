package io.flinkgpu.benchmarks.results;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.xml.stream.XMLOutputFactory;
import javax.xml.stream.XMLStreamException;
import javax.xml.stream.XMLStreamWriter;

/**
 * An element of HTML or SVG. There is no way to add markup as a string: all text and all values of
 * attributes pass through the JDK's XML writer.
 */
final class MarkupElement {
    private interface Content {
        void writeTo(XMLStreamWriter out) throws XMLStreamException;
    }

    private final String tag;
    private final Map<String, String> attributes = new LinkedHashMap<>();
    private final List<Content> contents = new ArrayList<>();

    private MarkupElement(String tag) {
        this.tag = tag;
    }

    static MarkupElement of(String tag) {
        return new MarkupElement(tag);
    }

    static MarkupElement of(String tag, String classes) {
        return of(tag).with("class", classes);
    }

    MarkupElement with(String attribute, String value) {
        attributes.put(attribute, printable(value));
        return this;
    }

    MarkupElement with(String attribute, double value) {
        return with(attribute, FigureFormats.coordinate(value));
    }

    MarkupElement text(String text) {
        contents.add(out -> out.writeCharacters(printable(text)));
        return this;
    }

    MarkupElement add(MarkupElement child) {
        contents.add(child::writeTo);
        return this;
    }

    MarkupElement add(List<MarkupElement> children) {
        children.forEach(this::add);
        return this;
    }

    /** Adds an SVG title, which a browser shows while the pointer rests on this element. */
    MarkupElement tooltip(String text) {
        return add(of("title").text(text));
    }

    /** Writes a document with this element as its root. */
    void save(Path file) throws IOException {
        StringWriter text = new StringWriter();
        try {
            XMLStreamWriter out = XMLOutputFactory.newDefaultFactory().createXMLStreamWriter(text);
            if (tag.equals("html")) {
                out.writeDTD("<!DOCTYPE html>");
            }
            writeTo(out);
            out.close();
        } catch (XMLStreamException e) {
            throw new IllegalStateException(e);
        }
        OutputFiles.prepare(file);
        Files.writeString(file, text + "\n", UTF_8);
    }

    private void writeTo(XMLStreamWriter out) throws XMLStreamException {
        // HTML forbids an end tag for a void element, and requires one for any other.
        boolean isVoid = tag.equals("meta");
        if (isVoid) {
            out.writeEmptyElement(tag);
        } else {
            out.writeStartElement(tag);
        }
        for (Map.Entry<String, String> attribute : attributes.entrySet()) {
            out.writeAttribute(attribute.getKey(), attribute.getValue());
        }
        for (Content content : contents) {
            content.writeTo(out);
        }
        if (!isVoid) {
            out.writeEndElement();
        }
    }

    /**
     * Replaces the characters that XML cannot hold even when escaped: control characters below
     * U+0020 by their Unicode control pictures, and the others by U+FFFD.
     */
    private static String printable(String text) {
        int[] points = text.codePoints().map(MarkupElement::printable).toArray();
        return new String(points, 0, points.length);
    }

    private static int printable(int point) {
        if (point < ' ') {
            return point == '\t' || point == '\n' || point == '\r' ? point : 0x2400 + point;
        }
        boolean forbidden =
                Character.isISOControl(point)
                        || Character.getType(point) == Character.SURROGATE
                        || point == 0xFFFE
                        || point == 0xFFFF;
        return forbidden ? 0xFFFD : point;
    }
}
