package io.flinkgpu.tools.common;

import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/** Prints a table as text. A column of numbers is aligned right, and any other column left. */
@Internal
public final class TextTable {
    private static final Pattern NUMBER = Pattern.compile("-?[0-9][0-9,.]*");

    private final List<List<String>> rows = new ArrayList<>();

    public TextTable(String... headings) {
        add(List.of(headings));
    }

    public void add(List<String> cells) {
        rows.add(cells);
    }

    public void print(PrintWriter out) {
        String format =
                IntStream.range(0, rows.get(0).size())
                        .mapToObj(this::formatOf)
                        .collect(Collectors.joining("  "));
        rows.forEach(row -> out.println(String.format(format, row.toArray()).stripTrailing()));
    }

    private String formatOf(int column) {
        int width = rows.stream().mapToInt(row -> row.get(column).length()).max().orElseThrow();
        boolean numbers =
                rows.stream().skip(1).allMatch(row -> NUMBER.matcher(row.get(column)).matches());
        return "%" + (numbers ? "" : "-") + Math.max(1, width) + "s";
    }
}
