// The string functions. Positions count code points from 1. A result that is a part of an argument
// points into it, and is not copied.
#pragma once

#include "call.cuh"

namespace fg {

FG_OUTLINE int64_t count_characters(Value text) {
  int64_t count = 0;
  for (int64_t at = 0; at < text.high; at++) count += !is_continuation(as_bytes(text)[at]);
  return count;
}

// Returns the byte offset that is `characters` code points after `at`, or the end of the text.
FG_OUTLINE int64_t advance(Value text, int64_t at, int64_t characters) {
  for (; characters > 0 && at < text.high; characters--) {
    for (at++; at < text.high && is_continuation(as_bytes(text)[at]);) at++;
  }
  return at;
}

// Returns the first byte offset from `at` on at which `part` begins, or -1.
FG_OUTLINE int64_t find(Value text, Value part, int64_t at) {
  for (; at + part.high <= text.high; at++) {
    if (same_bytes(as_bytes(text) + at, as_bytes(part), part.high)) return at;
  }
  return -1;
}

FG_OUTLINE Value substring(const Call& call) {
  const Value text = call[0];
  const int64_t position = call.integer(1), length = call.integer(2);
  if (length < 0) return null_value();
  const int64_t skipped = position < 0 ? count_characters(text) + position : position - (position > 0);
  if (skipped < 0) return part_of(text, 0, 0);
  const int64_t from = advance(text, 0, skipped);
  return part_of(text, from, advance(text, from, length));
}

FG_OUTLINE Value trim(const Call& call, bool left) {
  const Value text = call[0];
  int64_t from = 0, to = text.high;
  while (from < to) {
    int64_t start = left ? from : to - 1;
    while (is_continuation(as_bytes(text)[start])) start--;
    const int64_t end = advance(text, start, 1);
    if (find(call[1], part_of(text, start, end), 0) < 0) break;
    if (left) {
      from = end;
    } else {
      to = start;
    }
  }
  return part_of(text, from, to);
}

FG_OUTLINE Value position(const Call& call) {
  const Value part = call[0], text = call[1];
  if (part.high == 0) return of_exact(1);
  const int64_t at = find(text, part, advance(text, 0, int32_t(call.integer(2) - 1)));
  return of_exact(at < 0 ? 0 : count_characters(part_of(text, 0, at)) + 1);
}

FG_OUTLINE Value concat(const Call& call) {
  Writer out;
  while (call.pass(out)) {
    for (int index = 0; index < call.count; index++) out.put(call[index]);
  }
  return out.text();
}

FG_OUTLINE Value pad(const Call& call) {
  const int64_t blanks = call.integer(1) - count_characters(call[0]);
  if (blanks <= 0) return call[0];
  Writer out;
  while (call.pass(out)) {
    out.put(call[0]);
    for (int64_t count = 0; count < blanks; count++) out.put(' ');
  }
  return out.text();
}

FG_OUTLINE Value replace(const Call& call) {
  const Value text = call[0], part = call[1];
  // Java finds an empty part even within a surrogate pair.
  if (part.high == 0) return deferred();
  const int64_t first = find(text, part, 0);
  if (first < 0) return text;
  Writer out;
  while (call.pass(out)) {
    int64_t done = 0;
    for (int64_t at = first; at >= 0; at = find(text, part, done)) {
      out.put(part_of(text, done, at));
      out.put(call[2]);
      done = at + part.high;
    }
    out.put(part_of(text, done, text.high));
  }
  return out.text();
}

FG_OUTLINE Value split_index(const Call& call) {
  const Value text = call[0], separator = call[1];
  if (separator.high == 0) return deferred();  // Flink then splits at any white space.
  if (text.high == 0 || call.integer(2) < 0) return null_value();
  int64_t from = 0;
  for (int64_t index = 0; index < call.integer(2); index++) {
    const int64_t at = find(text, separator, from);
    if (at < 0) return null_value();
    from = at + separator.high;
  }
  const int64_t to = find(text, separator, from);
  return part_of(text, from, to < 0 ? text.high : to);
}

// The UTF-8 of a code point's upper or lower case in the JVM. The length is negative where the
// result depends on the neighbouring characters.
struct CaseMapping {
  int32_t code_point;
  int32_t length;
  uint8_t bytes[8];
};

// UPPER or LOWER. The second argument is a sorted table of the code points beyond ASCII that
// change, built by ConstantTables.java.
FG_OUTLINE Value change_case(const Call& call, int first_letter) {
  const CaseMapping* table = call.table<CaseMapping>(1);
  const int64_t entries = call[1].high / int64_t(sizeof(CaseMapping));
  Writer out;
  while (call.pass(out)) {
    for (Input in = as_input(call[0]); in.at < in.end;) {
      const uint8_t* start = in.at;
      const int32_t c = next_code_point(in);
      if (c < 0x80) {
        out.put(c >= first_letter && c < first_letter + 26 ? c ^ 0x20 : c);
        continue;
      }
      int64_t low = 0;
      for (int64_t high = entries; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        (table[middle].code_point <= c ? low : high) = middle;
      }
      if (table[low].code_point != c) {
        out.put(start, in.at - start);
      } else if (table[low].length < 0) {
        return deferred();
      } else {
        out.put(table[low].bytes, table[low].length);
      }
    }
  }
  return out.text();
}

// LIKE. It backtracks only to the latest %, which is enough since every other item of a pattern
// matches exactly one character.
FG_OUTLINE Value like(const Call& call) {
  const bool escapes = call.count == 3;
  if (escapes && (call[2].high != 1 || *as_bytes(call[2]) == 0)) return deferred();
  const int escape = escapes ? *as_bytes(call[2]) : INT32_MAX;
  for (Input rest = as_input(call[1]); rest.at < rest.end;) {
    if (rest.next() == escape && !rest.take('%') && !rest.take('_') && !rest.take(escape)) {
      return deferred();
    }
  }
  Input text = as_input(call[0]), pattern = as_input(call[1]);
  const uint8_t *retry_text = nullptr, *retry_pattern = nullptr;
  while (text.at < text.end || pattern.at < pattern.end) {
    const bool escaped = pattern.take(escape);
    const int32_t wanted = next_code_point(pattern);
    if (wanted == '%' && !escaped) {
      if (pattern.at == pattern.end) return of_exact(true);
      retry_text = text.at;
      retry_pattern = pattern.at;
      continue;
    }
    const int32_t found = next_code_point(text);
    if (found == END) return of_exact(false);
    // Flink turns _ into a regular expression's dot, which matches no line terminator.
    if (wanted == '_' && !escaped ? !is_line_end(found) : wanted == found) continue;
    if (retry_pattern == nullptr) return of_exact(false);
    text.at = retry_text;
    next_code_point(text);
    retry_text = text.at;
    pattern.at = retry_pattern;
  }
  return of_exact(true);
}

}  // namespace fg
