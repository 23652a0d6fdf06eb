package io.flinkgpu.tools.common;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/** Reads the files that users name, as editors and shells write them. */
@Internal
public final class TextFiles {
    private static final Map<Charset, byte[]> MARKS =
            Stream.of(UTF_8, StandardCharsets.UTF_16LE, StandardCharsets.UTF_16BE)
                    .collect(Collectors.toUnmodifiableMap(charset -> charset, "\uFEFF"::getBytes));

    /** Takes a line that is not blank, in UTF-8 and without its end. */
    interface LineConsumer {
        void accept(byte[] line, long number) throws IOException;
    }

    private TextFiles() {}

    public static InputStream open(Path file) throws IOException {
        try {
            if (Files.isDirectory(file)) {
                throw new IOException(file + " is a folder, and not a file.");
            }
            return new BufferedInputStream(Files.newInputStream(file));
        } catch (NoSuchFileException e) {
            throw new IOException("There is no file " + file + ".", e);
        }
    }

    /** Passes over a byte-order mark, and returns what it says. */
    private static Optional<Charset> skipMark(InputStream in) throws IOException {
        for (Map.Entry<Charset, byte[]> mark : MARKS.entrySet()) {
            in.mark(mark.getValue().length);
            if (Arrays.equals(in.readNBytes(mark.getValue().length), mark.getValue())) {
                return Optional.of(mark.getKey());
            }
            in.reset();
        }
        return Optional.empty();
    }

    /** The text, with each line end as a line feed. */
    public static String read(Path file) throws IOException {
        try (InputStream in = open(file)) {
            Charset charset = skipMark(in).orElse(UTF_8);
            return charset.newDecoder()
                    .decode(ByteBuffer.wrap(in.readAllBytes()))
                    .toString()
                    .replaceAll("\r\n?", "\n");
        } catch (CharacterCodingException e) {
            throw new IOException(file + " is not text in UTF-8. Save it in that encoding.", e);
        }
    }

    /** Without a mark the bytes stay as they are, so that a job sees a damaged message as it is. */
    static void forEachLine(Path file, LineConsumer consumer) throws IOException {
        try (InputStream in = open(file)) {
            Charset wide = skipMark(in).filter(charset -> !charset.equals(UTF_8)).orElse(null);
            BufferedReader lines =
                    new BufferedReader(
                            new InputStreamReader(
                                    in, requireNonNullElse(wide, StandardCharsets.ISO_8859_1)));
            // Files that were joined have a mark within.
            String mark =
                    wide != null
                            ? "\uFEFF"
                            : new String(MARKS.get(UTF_8), StandardCharsets.ISO_8859_1);
            long number = 1;
            for (String line = lines.readLine(); line != null; line = lines.readLine(), number++) {
                String text = line.startsWith(mark) ? line.substring(mark.length()) : line;
                if (!text.isBlank()) {
                    consumer.accept(
                            text.getBytes(wide != null ? UTF_8 : StandardCharsets.ISO_8859_1),
                            number);
                }
            }
        }
    }
}
