package io.flinkgpu.core.engine.fused;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNullElse;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compiles a regular expression of {@link Pattern} into steps for the backtracking matcher in
 * regex.cuh.
 *
 * <p>It does not support back references, lookaround, possessive and atomic forms, or flags other
 * than i, m and s. Nor does it support repeating a group that can match the empty string or that
 * contains the group to extract, since Java has special rules for those.
 */
final class RegexCompiler {
    /**
     * The kinds of steps. The order must match {@code enum RegexOp} in regex.cuh, which describes
     * each one's operands.
     */
    private enum Kind {
        REPEAT,
        SPLIT,
        GO_TO,
        MARK,
        TEXT_START,
        LINE_START,
        TEXT_END,
        LAST_LINE_END,
        LINE_END,
        WORD_EDGE,
        ACCEPT
    }

    private record Step(Kind kind, int a, int b, int c) {
        Step(Kind kind, int a) {
            this(kind, a, 0, 0);
        }
    }

    private record Code(List<Step> steps, boolean canBeEmpty) {
        static final Code EMPTY = new Code(List.of(), true);

        static Code of(Step step) {
            return new Code(List.of(step), step.kind != Kind.REPEAT || step.b == 0);
        }

        Code then(Code next) {
            require(size() + next.size() <= MAX_STEPS);
            return new Code(
                    Stream.concat(steps.stream(), next.steps.stream()).toList(),
                    canBeEmpty && next.canBeEmpty);
        }

        int size() {
            return steps.size();
        }
    }

    private static final class UnsupportedPatternException extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    private static final int MAX_STEPS = 2000;
    private static final int STEP_WORDS = 4;
    private static final Pattern QUANTIFIER =
            Pattern.compile("(?:[?*+]|\\{([0-9]{1,9})(,([0-9]{0,9}))?})(\\?)?");
    private static final Pattern GROUP =
            Pattern.compile(
                    "\\((?:\\?([ims]*)(?:-([ims]*))?([:)])|\\?<[a-zA-Z][a-zA-Z0-9]*>|(?!\\?))");
    private static final Pattern SET_ESCAPE =
            Pattern.compile(
                    "\\\\(?:[dDwWsShHvVtnrfea]|[pP](?:[A-Z]|\\{[^}]+})|x\\p{XDigit}{2}|x\\{\\p{XDigit}+}|u\\p{XDigit}{4})");

    /**
     * Finds unsupported syntax: quoting with {@code \Q}, and anything that may match half a
     * surrogate pair.
     */
    private static final Pattern UNSUPPORTED =
            Pattern.compile(
                    "\\\\Q|\\\\(?:u|x\\{0*)[dD][89a-fA-F]|Cs}|(?i:surrogate)|\\\\[pP]\\{?(?:Is|gc=)?C\\b");

    private final String pattern;
    private final int wantedGroup;
    private final List<int[]> sets = new ArrayList<>();
    private int at;
    private int groups;
    private String flags = "";

    private RegexCompiler(String pattern, int wantedGroup) {
        this.pattern = pattern;
        this.wantedGroup = wantedGroup;
    }

    /**
     * Returns the compiled pattern, or empty if the pattern is invalid or not supported.
     *
     * @param wantedGroup the number of the group whose match the kernel records, or -1 for none
     */
    static Optional<byte[]> compile(String pattern, int wantedGroup) {
        try {
            require(
                    wantedGroup <= Pattern.compile(pattern).matcher("").groupCount()
                            && !UNSUPPORTED.matcher(pattern).find());
            RegexCompiler regex = new RegexCompiler(pattern, wantedGroup);
            return Optional.of(
                    regex.toBytes(
                            regex.captured(regex.alternatives(), 0)
                                    .then(Code.of(new Step(Kind.ACCEPT, 0)))));
        } catch (PatternSyntaxException | UnsupportedPatternException e) {
            return Optional.empty();
        }
    }

    private static void require(boolean condition) {
        if (!condition) {
            throw new UnsupportedPatternException();
        }
    }

    private @Nullable Matcher take(Pattern token) {
        Matcher matcher = token.matcher(pattern).region(at, pattern.length());
        if (!matcher.lookingAt()) {
            return null;
        }
        at = matcher.end();
        return matcher;
    }

    private Code alternatives() {
        Code first = Code.EMPTY;
        while (at < pattern.length() && "|)".indexOf(pattern.charAt(at)) < 0) {
            first = first.then(repeated());
        }
        if (!pattern.startsWith("|", at)) {
            return first;
        }
        at++;
        Code rest = alternatives();
        Code both =
                split(1, first.size() + 2, true)
                        .then(first)
                        .then(Code.of(new Step(Kind.GO_TO, rest.size() + 1)))
                        .then(rest);
        return new Code(both.steps, first.canBeEmpty || rest.canBeEmpty);
    }

    private Code repeated() {
        int groupsBefore = groups;
        boolean isGroup = pattern.startsWith("(", at);
        Code atom = isGroup ? group() : single();
        Matcher quantifier = take(QUANTIFIER);
        if (quantifier == null) {
            return atom;
        }
        char sign = quantifier.group().charAt(0);
        int least = sign == '{' ? Integer.parseInt(quantifier.group(1)) : sign == '+' ? 1 : 0;
        String bound =
                sign == '{'
                        ? requireNonNullElse(quantifier.group(3), quantifier.group(1))
                        : sign == '?' ? "1" : "";
        int most = bound.isEmpty() ? Integer.MAX_VALUE : Integer.parseInt(bound);
        boolean greedy = quantifier.group(4) == null;
        require(
                sign == '?'
                        ? atom.size() > 0
                        : !atom.canBeEmpty
                                && (wantedGroup <= groupsBefore || wantedGroup > groups));
        if (!isGroup && greedy && !atom.canBeEmpty) {
            return Code.of(new Step(Kind.REPEAT, atom.steps.get(0).a, least, most));
        }
        return unrolled(atom, least, most, greedy);
    }

    private static Code unrolled(Code atom, int least, int most, boolean greedy) {
        Code code = Code.EMPTY;
        if (most == Integer.MAX_VALUE) {
            code =
                    split(1, atom.size() + 2, greedy)
                            .then(atom)
                            .then(Code.of(new Step(Kind.GO_TO, -atom.size() - 1)));
        }
        for (int count = least; most < Integer.MAX_VALUE && count < most; count++) {
            code = split(1, 1 + atom.size() + code.size(), greedy).then(atom).then(code);
        }
        code = new Code(code.steps, true);
        for (int count = 0; count < least; count++) {
            code = atom.then(code);
        }
        return code;
    }

    private static Code split(int more, int less, boolean greedy) {
        return Code.of(new Step(Kind.SPLIT, greedy ? more : less, greedy ? less : more, 0));
    }

    private Code group() {
        Matcher opening = take(GROUP);
        if (opening == null) {
            throw new UnsupportedPatternException();
        }
        String outer = flags;
        int number = opening.group(3) == null ? ++groups : Integer.MAX_VALUE;
        if (opening.group(3) != null) {
            flags =
                    (flags + opening.group(1))
                            .replaceAll("[ " + requireNonNullElse(opening.group(2), "") + "]", "");
            if (opening.group(3).equals(")")) {
                return Code.EMPTY;
            }
        }
        Code inner = alternatives();
        at++;
        flags = outer;
        return captured(inner, number);
    }

    private Code captured(Code inner, int number) {
        return number == wantedGroup
                ? Code.of(new Step(Kind.MARK, 0)).then(inner).then(Code.of(new Step(Kind.MARK, 1)))
                : inner;
    }

    private Code single() {
        int start = at;
        if (take(SET_ESCAPE) != null) {
            return setFrom(start);
        }
        int point = next();
        return switch (point) {
            case '^' ->
                    Code.of(new Step(flags.contains("m") ? Kind.LINE_START : Kind.TEXT_START, 0));
            case '$' ->
                    Code.of(new Step(flags.contains("m") ? Kind.LINE_END : Kind.LAST_LINE_END, 0));
            case '.' -> setFrom(start);
            case '[' -> {
                do {
                    at = pattern.indexOf(']', at) + 1;
                } while (!isPattern(pattern.substring(start, at)));
                yield setFrom(start);
            }
            case '\\' -> escape(next());
            case '?', '*', '+', '{' -> throw new UnsupportedPatternException();
            default -> one(CharacterSets.of(point, flags.contains("i")));
        };
    }

    private Code escape(int point) {
        return switch (point) {
            case 'A' -> Code.of(new Step(Kind.TEXT_START, 0));
            case 'z' -> Code.of(new Step(Kind.TEXT_END, 0));
            case 'Z' -> Code.of(new Step(Kind.LAST_LINE_END, 0));
            case 'b', 'B' -> Code.of(new Step(Kind.WORD_EDGE, point == 'b' ? 1 : 0));
            default -> {
                require(!Character.isLetterOrDigit(point));
                yield one(CharacterSets.of(point, false));
            }
        };
    }

    private int next() {
        int point = pattern.codePointAt(at);
        at += Character.charCount(point);
        return point;
    }

    private static boolean isPattern(String text) {
        try {
            return Pattern.compile(text).pattern().equals(text);
        } catch (PatternSyntaxException e) {
            return false;
        }
    }

    private Code setFrom(int start) {
        return one(
                CharacterSets.of(
                        (flags.isEmpty() ? "" : "(?" + flags + ")")
                                + pattern.substring(start, at)));
    }

    private Code one(int[] set) {
        int place = sets.stream().mapToInt(words -> words.length).sum();
        sets.add(set);
        return Code.of(new Step(Kind.REPEAT, place, 1, 1));
    }

    /** Returns the steps, followed by the character sets that they refer to. */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    private byte[] toBytes(Code code) {
        int setsAt = STEP_WORDS * code.size();
        ByteBuffer bytes =
                ByteBuffer.allocate(
                                (setsAt + sets.stream().mapToInt(words -> words.length).sum())
                                        * Integer.BYTES)
                        .order(LITTLE_ENDIAN);
        for (Step step : code.steps) {
            bytes.putInt(step.kind.ordinal())
                    .putInt(step.kind == Kind.REPEAT ? setsAt + step.a : step.a)
                    .putInt(step.b)
                    .putInt(step.c);
        }
        sets.forEach(words -> Arrays.stream(words).forEach(bytes::putInt));
        return bytes.array();
    }
}
