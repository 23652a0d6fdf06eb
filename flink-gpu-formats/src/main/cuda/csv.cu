// Decodes CSV messages into columns. columns.cuh explains how a decode kernel works.
#include "csv_dialect.cuh"
#include "text_columns.cuh"

namespace fg::format {

// 1583-01-01 in days since the epoch. Earlier dates are flagged: Flink reads a DATE through
// java.sql.Date, which uses the Julian calendar until late 1582.
constexpr int64_t YEAR_1583 = -141349;

// A checked field or element. `next` gives its bytes with quotes and escapes resolved.
struct Cell {
  Input raw;
  int32_t length;
  int quote;  // NO_CHARACTER outside quotes.
  int escape;

  FG_INLINE bool is_plain() const { return raw.end - raw.at == length; }

  FG_INLINE int next() {
    const int byte = raw.next();
    if (byte != quote && byte != escape) return byte;
    const int second = raw.next();
    if (byte == quote) return byte;
    return second == '0' ? 0 : second == 'n' ? '\n' : second == 'r' ? '\r' : second == 't' ? '\t' : second;
  }
};

FG_INLINE Cell plain_cell(Input raw) {
  return {raw, int32_t(raw.end - raw.at), NO_CHARACTER, NO_CHARACTER};
}

FG_INLINE Input trimmed(Input text) {
  while (text.at < text.end && *text.at <= ' ') text.at++;
  while (text.at < text.end && text.end[-1] <= ' ') text.end--;
  return text;
}

// The JVM takes a plus sign and leading zeros, which the JSON grammar of parse_integer does not.
FG_INLINE Input without_padding(Input text) {
  if (text.end - text.at > 1 && *text.at == '+' && is_digit(text.at[1])) text.at++;
  while (text.end - text.at > 1 && *text.at == '0' && is_digit(text.at[1])) text.at++;
  return text;
}

FG_INLINE bool ends_line(int byte) { return byte == END || byte == '\n' || byte == '\r'; }

class Csv : public TextColumns {
 public:
  using TextColumns::TextColumns;

  FG_INLINE Status read() { return is_tombstone ? EMPTY : read_line() ? DECODED : FLAGGED; }

 private:
  FG_INLINE const Dialect& dialect() { return *reinterpret_cast<const Dialect*>(p.settings); }

  // Like Flink, this ignores any further line.
  FG_INLINE bool read_line() {
    in.take_word(BYTE_ORDER_MARK);
    // Jackson reads a message as UTF-16 if one of its first two bytes is zero.
    if (in.peek() <= 0 || (in.end - in.at > 1 && in.at[1] == 0)) return false;
    if (dialect().allows_comments && (in.peek() <= ' ' || in.peek() == '#')) return false;
    const Node& row = p.nodes[0];
    for (int32_t field = 0; field < row.child_count; field++) {
      Cell cell;
      if ((field > 0 && !in.take(dialect().delimiter)) || !read_cell(cell)) return false;
      const int32_t node = row.first_child + field;
      if (!(p.nodes[node].kind < ROW ? put_leaf(node, message, cell) : put_parts(node, cell))) {
        return false;
      }
    }
    return ends_line(in.peek()) && is_utf8(in);
  }

  // Reads one field, and stops before the delimiter or the end of the line.
  FG_INLINE bool read_cell(Cell& cell) {
    const int delimiter = dialect().delimiter, escape = dialect().escape;
    const bool quoted = in.take(dialect().quote);
    cell = {in, 0, quoted ? dialect().quote : NO_CHARACTER, escape};
    int32_t dropped = 0;
    while (true) {
      cell.raw.end = in.at;
      if (!quoted && (in.peek() == delimiter || ends_line(in.peek()))) break;
      const int byte = in.next();
      if (byte == cell.quote) {
        if (!in.take(byte)) break;
        dropped++;
      } else if (byte == escape) {
        const int second = in.next();
        if (second == END || second >= 0x80) return false;
        dropped++;
      } else if (byte == END || (byte >= 0x80 && read_utf8(in, byte) == END)) {
        return false;
      }
    }
    cell.length = int32_t(cell.raw.end - cell.raw.at) - dropped;
    return true;
  }

  // Splits a cell into the elements of an ARRAY or the fields of a ROW, and writes them. CSV allows
  // no deeper nesting.
  FG_INLINE bool put_parts(int32_t index, const Cell& cell) {
    if (!cell.is_plain()) return false;
    const Node& node = p.nodes[index];
    Input rest = cell.raw;
    const bool blank = find_separator(rest) == rest.end && trimmed(rest).peek() == END;
    if (node.kind == ARRAY || !blank) set_valid(index, message);
    if (blank) return true;
    for (int32_t part = 0;; part++) {
      const uint8_t* end = find_separator(rest);
      const Cell element = plain_cell({rest.at, end});
      if (node.kind == ARRAY) {
        const int32_t row = add_element(node);
        if (!put_leaf(node.first_child, row, element)) return false;
        end_row(node, row);
      } else if (part < node.child_count && !put_leaf(node.first_child + part, message, element)) {
        return false;
      }
      if (end == rest.end) return node.kind == ARRAY || part + 1 >= node.child_count;
      rest.at = end + dialect().separator_length;
    }
  }

  // Returns where the first separator of array elements begins, or the text's end if it has none.
  FG_INLINE const uint8_t* find_separator(Input text) {
    const Bytes separator{dialect().separator(), dialect().separator_length};
    for (; text.end - text.at >= separator.length; text.at++) {
      if (same_text(Bytes{text.at, separator.length}, separator)) return text.at;
    }
    return text.end;
  }

  FG_OUTLINE bool put_leaf(int32_t index, int32_t row, const Cell& cell) {
    const Node& node = p.nodes[index];
    if (same_text(cell, Bytes{dialect().null_text(), dialect().null_length})) return true;
    if (node.kind == STRING) {
      put_text(index, row, cell);
      return true;
    }
    if (!cell.is_plain()) return false;
    if (node.kind == BYTES) return put_base64(index, row, cell);
    // An empty cell is a parse error in Flink, and NULL if errors are ignored. It is the usual way
    // to leave a value out, so the kernel handles it.
    if (cell.length == 0 && node.kind != BOOLEAN) return dialect().is_lenient;
    Value value;
    if (!convert(node, cell, value)) return false;
    put_value(index, row, value);
    return true;
  }

  // Flink trims the text of some types and not of others.
  FG_INLINE bool convert(const Node& node, const Cell& cell, Value& value) {
    const Input text = trimmed(cell.raw);
    switch (node.kind) {
      case BOOLEAN: value = of_exact(is_true(cell)); return true;
      case INTEGER: return parse_integer(without_padding(text), true, node.width, p.powers, value);
      case FLOATING: return parse_float(without_padding(text), node.width, p.powers, value);
      case DECIMAL: return parse_decimal(without_padding(cell.raw), node.precision, node.scale, value);
      case DATE: return parse_date(cell.raw, value) && as_exact(value) >= YEAR_1583;
      case TIME: return parse_iso_time(cell.raw, node.precision, value);
      default: return parse_timestamp(text, false, node.kind == TIMESTAMP_LTZ, value);
    }
  }

  static FG_INLINE bool parse_iso_time(Input text, int32_t precision, Value& value) {
    int32_t seconds, nanos;
    if (!read_time(text, true, seconds, nanos)) return false;
    const int32_t unit = precision == 0 ? 1000 : precision == 1 ? 100 : precision == 2 ? 10 : 1;
    value = of_exact(seconds * 1000 + nanos / 1000000 / unit * unit);
    return text.peek() == END;
  }
};

}  // namespace fg::format

FG_KERNEL(decode_csv, fg::format::Parameters, fg::format::Columns::decode<fg::format::Csv>)
