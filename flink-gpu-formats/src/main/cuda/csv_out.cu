// Encodes rows as CSV. rows.cuh explains how an encode kernel works.
#include "csv_dialect.cuh"
#include "scalar_text.cuh"

namespace fg::format {

// Jackson quotes a longer text without looking at it.
constexpr int64_t MAX_UNQUOTED_CHARS = 24;

// Receives the content of one field twice: first, without `out`, to find whether it needs quotes,
// and then to write it.
struct Cell {
  const Dialect& dialect;
  Writer* out = nullptr;
  bool quoted = false;
  int64_t chars = 0;

  FG_INLINE void put(int byte) {
    if (out) {
      if (quoted && (byte == dialect.quote || byte == dialect.escape)) out->put(byte);
      out->put(byte);
      return;
    }
    // Java counts two chars for a code point beyond the Basic Multilingual Plane.
    chars += !is_continuation(byte) + (byte >= 0xF0);
    quoted |= chars > MAX_UNQUOTED_CHARS || byte <= dialect.delimiter || byte <= dialect.quote ||
              byte == (dialect.escape == NO_CHARACTER ? '\\' : dialect.escape);
  }

  FG_INLINE void put(const uint8_t* bytes, int64_t count) {
    for (int64_t at = 0; at < count; at++) put(bytes[at]);
  }
};

struct Csv {
  const Parameters& p;
  Writer& out;

  FG_INLINE const Dialect& dialect() { return *reinterpret_cast<const Dialect*>(p.settings); }

  FG_INLINE bool write(int32_t row) {
    for (int32_t field = 0; field < p.nodes[0].child_count; field++) {
      if (field > 0) out.put(dialect().delimiter);
      if (!put_field(p.nodes[p.nodes[0].first_child + field], row)) return false;
    }
    return true;
  }

  // Neither NULL nor a number nor a boolean is ever quoted.
  FG_INLINE bool put_field(const Node& node, int32_t row) {
    Cell cell{dialect()};
    const bool is_text = !node.is_null(row) && node.kind >= STRING;
    if (is_text && dialect().quote != NO_CHARACTER && !put_content(cell, node, row)) return false;
    cell.out = &out;
    if (cell.quoted) out.put(dialect().quote);
    if (!put_content(cell, node, row)) return false;
    if (cell.quoted) out.put(dialect().quote);
    return true;
  }

  // Writes a value, the elements of an ARRAY or the fields of a ROW. CSV allows no deeper nesting.
  FG_OUTLINE bool put_content(Cell& cell, const Node& node, int32_t row) {
    if (node.kind < ROW || node.is_null(row)) return put_leaf(cell, node, row);
    const int32_t parts = node.kind == ROW ? node.child_count : node.size(row);
    for (int32_t part = 0; part < parts && parts <= MAX_VALUE_BYTES; part++) {
      if (part > 0) cell.put(dialect().separator(), dialect().separator_length);
      if (!(node.kind == ROW ? put_leaf(cell, p.nodes[node.first_child + part], row)
                             : put_leaf(cell, p.nodes[node.first_child], node.offsets[row] + part))) {
        return false;
      }
    }
    return parts <= MAX_VALUE_BYTES;
  }

  FG_OUTLINE bool put_leaf(Cell& cell, const Node& node, int32_t row) {
    if (node.is_null(row)) {
      cell.put(dialect().null_text(), dialect().null_length);
      return node.null_branch != NONE;
    }
    if (node.kind == STRING || node.kind == BYTES) {
      if (!is_regular(p, node, row)) return false;
      const Value bytes = node.bytes(row);
      node.kind == STRING ? cell.put(as_bytes(bytes), bytes.high) : put_base64(cell, bytes);
      return true;
    }
    Scalar text;
    if (!to_scalar(node, row, {dialect().has_plain_decimals != 0, false, false}, text)) return false;
    cell.put(text.bytes, text.length);
    return true;
  }
};

}  // namespace fg::format

FG_KERNEL(encode_csv, fg::format::Parameters, fg::format::encode<fg::format::Csv>)
