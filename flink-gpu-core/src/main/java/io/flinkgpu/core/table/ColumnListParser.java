package io.flinkgpu.core.table;

import static java.util.Objects.requireNonNullElse;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.utils.EncodingUtils;

/**
 * Parses a column list as it may be pasted from a CREATE TABLE statement: with comments, enclosing
 * parentheses or a trailing comma, and with keywords as names. Flink's parser reads each column's
 * type.
 */
final class ColumnListParser {
    private static final Pattern TOKEN =
            Pattern.compile(
                    "(?s)(?<skipped>\\s+|\\uFEFF|--[^\\n"
                        + "]*|/\\*.*?\\*/)|'[^']*(?:''[^']*)*'|`[^`]*(?:``[^`]*)*`|\"[^\"]*\"|[\\p{L}\\p{N}_$@]+(?:-[\\p{L}\\p{N}_]+)*|.");

    /** Matches what is not a physical column: watermarks, keys, computed and metadata columns. */
    private static final Pattern UNSUPPORTED_CLAUSE =
            Pattern.compile(
                    "(?i)(WATERMARK FOR|PRIMARY KEY|CONSTRAINT \\S+ PRIMARY) .*|\\S+ AS .*|\\S+"
                            + " [^<']+ (METADATA|PRIMARY KEY)( .*)?");

    private ColumnListParser() {}

    static RowType parse(String text) {
        List<String> tokens = new ArrayList<>();
        for (Matcher token = TOKEN.matcher(text); token.find(); ) {
            if (token.group("skipped") == null) {
                tokens.add(token.group());
            }
        }
        if (tokens.size() > 1
                && tokens.get(0).equals("(")
                && tokens.get(tokens.size() - 1).equals(")")) {
            tokens = tokens.subList(1, tokens.size() - 1);
        }
        List<RowType.RowField> columns =
                split(tokens).stream().map(ColumnListParser::column).toList();
        if (columns.isEmpty()) {
            throw new ValidationException(
                    "A schema needs at least one column, such as: id BIGINT.");
        }
        return new RowType(columns);
    }

    /** Splits at the commas outside any brackets. */
    private static List<List<String>> split(List<String> tokens) {
        List<List<String>> parts = new ArrayList<>();
        int start = 0;
        int depth = 0;
        for (int at = 0; at < tokens.size(); at++) {
            depth += opens(tokens.get(at)) ? 1 : closes(tokens.get(at)) ? -1 : 0;
            if (depth == 0 && tokens.get(at).equals(",")) {
                parts.add(tokens.subList(start, at));
                start = at + 1;
            }
        }
        parts.add(tokens.subList(start, tokens.size()));
        parts.removeIf(List::isEmpty);
        return parts;
    }

    private static RowType.RowField column(List<String> tokens) {
        String written = String.join(" ", tokens);
        if (UNSUPPORTED_CLAUSE.matcher(written).matches()) {
            throw new ValidationException(
                    "A schema lists only the fields of a message, so it cannot have: "
                            + written
                            + ". Compute columns with select, and give the event time to the"
                            + " watermark strategy.");
        }
        try {
            return ((RowType)
                            LogicalTypeParser.parse(
                                    asRow(tokens), ColumnListParser.class.getClassLoader()))
                    .getFields()
                    .get(0);
        } catch (ValidationException e) {
            // Flink's text for a syntax error is left out, since its position refers to the
            // rewritten column and not to what the user wrote.
            String cause = String.valueOf(requireNonNullElse(e.getCause(), e).getMessage());
            throw new ValidationException(
                    String.format(
                            "Cannot read a name and a type from: %s. %s",
                            written,
                            cause.startsWith("Could not parse")
                                    ? "A name with punctuation needs backticks."
                                    : cause),
                    e);
        }
    }

    /**
     * Returns the text of a ROW type with this one column, and with all field names in backticks.
     */
    private static String asRow(List<String> tokens) {
        StringBuilder row = new StringBuilder("ROW<");
        Deque<Boolean> inRow = new ArrayDeque<>(List.of(true));
        boolean isName = true;
        String last = "";
        for (String token : tokens) {
            row.append(' ')
                    .append(
                            isName
                                    ? quoted(token)
                                    : token.equalsIgnoreCase("COMMENT") ? "" : token);
            if (opens(token)) {
                inRow.push(last.equalsIgnoreCase("ROW"));
            } else if (closes(token) && inRow.size() > 1) {
                inRow.pop();
            }
            isName = inRow.getFirst() && (opens(token) || token.equals(","));
            last = token;
        }
        return row.append('>').toString();
    }

    private static String quoted(String name) {
        return name.startsWith("`") || closes(name)
                ? name
                : EncodingUtils.escapeIdentifier(name.replaceAll("^([\"'])(.*)\\1$", "$2"));
    }

    private static boolean opens(String token) {
        return token.equals("<") || token.equals("(");
    }

    private static boolean closes(String token) {
        return token.equals(">") || token.equals(")");
    }
}
