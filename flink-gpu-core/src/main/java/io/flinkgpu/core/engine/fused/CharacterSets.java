package io.flinkgpu.core.engine.fused;

import java.util.Arrays;
import java.util.BitSet;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Builds the character classes of a regular expression for regex.cuh. It finds the members of a
 * class by running the JVM's own matcher over all code points, and caches the result.
 */
final class CharacterSets {
    private static final int ASCII = 128;
    private static final int MAX_CACHED = 1024;
    private static final Map<String, int[]> CACHE = new ConcurrentHashMap<>();

    private CharacterSets() {}

    /**
     * Returns the set that a pattern for one character matches, in the layout of {@code in_set} in
     * regex.cuh.
     */
    static int[] of(String pattern) {
        if (CACHE.size() > MAX_CACHED) {
            CACHE.clear();
        }
        return CACHE.computeIfAbsent(pattern, CharacterSets::findMembers);
    }

    /**
     * Returns the set of one code point. {@code anyCase} adds the other case only for an ASCII
     * letter, as Java does without its flag for Unicode case.
     */
    static int[] of(int point, boolean anyCase) {
        BitSet members = new BitSet();
        members.set(point);
        if (anyCase && point < ASCII && Character.isLetter(point)) {
            members.set(point ^ 0x20);
        }
        return pack(members);
    }

    private static int[] findMembers(String pattern) {
        StringBuilder all = new StringBuilder();
        IntStream.rangeClosed(0, Character.MAX_CODE_POINT)
                .filter(point -> point < Character.MIN_SURROGATE || point > Character.MAX_SURROGATE)
                .forEach(all::appendCodePoint);
        BitSet members = new BitSet();
        for (Matcher run = Pattern.compile(pattern + "+").matcher(all); run.find(); ) {
            members.set(all.codePointAt(run.start()), all.codePointBefore(run.end()) + 1);
        }
        return pack(members);
    }

    private static int[] pack(BitSet members) {
        int[] head = new int[ASCII / Integer.SIZE + 1];
        members.get(0, ASCII).stream().forEach(point -> head[point / Integer.SIZE] |= 1 << point);
        IntStream.Builder bounds = IntStream.builder();
        for (int at = members.nextSetBit(ASCII); at >= 0; at = members.nextSetBit(at)) {
            bounds.add(at);
            at = members.nextClearBit(at);
            bounds.add(at);
            head[head.length - 1] += 2;
        }
        return IntStream.concat(Arrays.stream(head), bounds.build()).toArray();
    }
}
