// Decodes Avro messages into columns. columns.cuh explains how a decode kernel works.
//
// AvroProgram.java resolves each writer's schema against the reader's into steps, which this kernel
// interprets. The settings hold, in order: whether messages have Confluent's prefix; the number of
// writers' schemas; each schema's id and first step; and the steps and their constants. A step or a
// constant is identified by the index of its first word in the settings.
#include "columns.cuh"

namespace fg::format {

// The operation of a step. The order must match Op in AvroProgram.java.
enum class Op : int32_t {
  FAIL,     // Flags the message.
  NOTHING,  // Avro's null, which takes no bytes.
  BOOLEAN,
  INT,
  LONG,
  FLOAT,
  DOUBLE,
  SIZED,    // A string or bytes.
  FIXED,    // Of `count` bytes.
  ENUM,     // An argument for each symbol: the constant of its name, or NONE.
  DEFAULT,  // Two arguments: a constant with an encoded default, and the step that reads it.
  NO_ITEMS, // A default that is an empty array or map.
  UNION,    // A step for each branch.
  RECORD,   // A step for each field.
  ARRAY,    // A step for the items.
  MAP,      // A step for the values.
};

struct Step {
  Op op;
  int32_t node;  // The node to write; NONE for a value that the reader does not declare.
  int32_t count;

  FG_INLINE int32_t argument(int32_t index) const {
    return reinterpret_cast<const int32_t*>(this + 1)[index];
  }
};

constexpr int MAX_DEPTH = 24;
// The most keys in all open maps together. Looking for a repeated key takes quadratic time.
constexpr int MAX_KEYS = 64;
constexpr int FRAME_BYTES = 5;

FG_INLINE bool read_long(Input& in, int64_t& value, int max_bytes = 10) {
  uint64_t zigzag = 0;
  for (int index = 0; index < max_bytes; index++) {
    const int byte = in.next();
    if (byte == END) return false;
    zigzag |= uint64_t(byte & 0x7f) << (7 * index);
    if (byte < 0x80) {
      value = int64_t(zigzag >> 1) ^ -int64_t(zigzag & 1);
      return true;
    }
  }
  return false;
}

FG_INLINE bool read_int(Input& in, int32_t& value) {
  int64_t wide_value;
  if (!read_long(in, wide_value, 5)) return false;
  value = int32_t(wide_value);
  return value == wide_value;
}

FG_INLINE bool read_index(Input& in, int32_t count, int32_t& index) {
  return read_int(in, index) && index >= 0 && index < count;
}

FG_INLINE bool read_fixed(Input& in, int32_t length, Bytes& bytes) {
  if (length < 0 || length > in.end - in.at) return false;
  bytes = {in.at, length};
  in.at += length;
  return true;
}

FG_INLINE bool read_sized(Input& in, Bytes& bytes) {
  int32_t length;
  return read_int(in, length) && read_fixed(in, length, bytes);
}

FG_INLINE uint64_t little_endian(Bytes bytes) {
  uint64_t bits = 0;
  for (int32_t index = 0; index < bytes.length; index++) bits |= uint64_t(bytes.next()) << (8 * index);
  return bits;
}

class Avro : public Columns {
 public:
  using Columns::Columns;

  FG_INLINE Status read() { return is_tombstone ? EMPTY : read_message() ? DECODED : FLAGGED; }

 private:
  // An open record, array or map.
  struct Frame {
    const Step* step;
    int32_t row;        // A record's row; or the row of a list's latest element, or NONE.
    int32_t left;       // The unread fields, or the unread items of the current block.
    int32_t first_key;
    int32_t behind;     // The bytes after the current block, if it states its size; or NONE.
  };

  // How many more bytes and items this message may produce. Defaults, enum symbols and empty items
  // take few or no bytes of the message, so this limit keeps a batch's totals within 32 bits.
  int32_t room;
  int32_t key_count;
  int32_t keys[MAX_KEYS];  // Where each key of the open maps begins, counted from the end.

  FG_INLINE const Step& step_at(int32_t word) { return *reinterpret_cast<const Step*>(p.settings + word); }

  FG_INLINE Bytes constant(int32_t word) {
    return {reinterpret_cast<const uint8_t*>(p.settings + word + 1), p.settings[word]};
  }

  FG_INLINE int32_t first_step() {
    if (!p.settings[0]) return p.settings[3];
    Bytes frame;
    if (!read_fixed(in, FRAME_BYTES, frame) || frame.next() != 0) return NONE;
    uint32_t id = 0;
    for (int index = 1; index < FRAME_BYTES; index++) id = id << 8 | frame.next();
    for (int32_t writer = 0; writer < p.settings[1]; writer++) {
      if (uint32_t(p.settings[2 + 2 * writer]) == id) return p.settings[3 + 2 * writer];
    }
    return NONE;
  }

  // Like Flink, this ignores whatever follows the record.
  FG_INLINE bool read_message() {
    const int32_t length = int32_t(in.end - in.at);
    room = length + int32_t(p.messages > (1 << 20) ? (1 << 30) / p.messages : 1024);
    key_count = 0;
    Frame frames[MAX_DEPTH];
    int depth = 0;
    int32_t next = first_step(), row = message;
    for (int32_t steps = 16 * length + 4096; next != NONE && steps > 0; steps--) {
      const Step& step = step_at(next);
      int32_t branch;
      if (step.op == Op::UNION) {
        if (!read_index(in, step.count, branch)) return false;
        next = step.argument(branch);
        continue;
      } else if (step.op > Op::UNION) {
        if (depth == MAX_DEPTH) return false;
        if (step.node != NONE) set_valid(step.node, row);
        const bool is_record = step.op == Op::RECORD;
        frames[depth++] = {&step, is_record ? row : NONE, is_record ? step.count : 0, key_count, NONE};
      } else if (step.op == Op::DEFAULT) {
        const Bytes bytes = constant(step.argument(0));
        Input source{bytes.at, bytes.at + bytes.length};
        if (!read_leaf(step_at(step.argument(1)), source, row)) return false;
      } else if (!read_leaf(step, in, row)) {
        return false;
      }
      for (next = NONE; next == NONE; depth -= next == NONE) {
        if (depth == 0) return true;
        if (!advance(frames[depth - 1], next)) return false;
        row = frames[depth - 1].row;
      }
    }
    return false;
  }

  // Sets `next` to the step of a container's next field or item, or leaves it NONE at the
  // container's end. Returns false to flag the message.
  FG_INLINE bool advance(Frame& frame, int32_t& next) {
    const Step& step = *frame.step;
    if (step.op == Op::RECORD) {
      if (frame.left > 0) next = step.argument(step.count - frame.left--);
      return true;
    }
    const bool declared = step.node != NONE;
    if (declared && frame.row != NONE) end_row(p.nodes[step.node], frame.row);
    if (frame.left == 0 && !begin_block(frame)) return false;
    if (frame.left == 0) {
      key_count = frame.first_key;
      return true;
    }
    frame.left--;
    frame.row = declared ? add_element(p.nodes[step.node]) : 0;
    next = step.argument(0);
    return --room >= 0 && (step.op == Op::ARRAY || read_key(frame));
  }

  // Reads the header of a block of items. A negative count is followed by the block's size in
  // bytes.
  FG_INLINE bool begin_block(Frame& frame) {
    if (frame.behind != NONE && frame.behind != in.end - in.at) return false;
    frame.behind = NONE;
    if (!read_int(in, frame.left) || frame.left < -room || frame.left > room) return false;
    if (frame.left >= 0) return true;
    frame.left = -frame.left;
    Bytes block;
    if (!read_sized(in, block)) return false;
    frame.behind = int32_t(in.end - in.at);
    in.at = block.at;
    return true;
  }

  FG_INLINE bool read_key(const Frame& frame) {
    const int32_t place = int32_t(in.end - in.at);
    Bytes key;
    if (!read_sized(in, key)) return false;
    if (frame.step->node == NONE || p.nodes[frame.step->node].counter == NONE) return true;
    // Flink keeps only the last value of a repeated key, so such a message is flagged.
    for (int32_t index = frame.first_key; index < key_count; index++) {
      Input at{in.end - keys[index], in.end};
      Bytes earlier;
      if (!read_sized(at, earlier) || same_text(earlier, key)) return false;
    }
    if (key_count == MAX_KEYS) return false;
    keys[key_count++] = place;
    const int32_t entry = p.nodes[frame.step->node].first_child;
    set_valid(entry, frame.row);
    return put_bytes(p.nodes[entry].first_child, frame.row, key);
  }

  FG_OUTLINE bool read_leaf(const Step& step, Input& source, int32_t row) {
    Bytes bytes;
    int32_t small;
    int64_t large;
    switch (step.op) {
      case Op::NOTHING: return true;
      case Op::NO_ITEMS: set_valid(step.node, row); return true;
      case Op::BOOLEAN: return read_fixed(source, 1, bytes) && put_integer(step.node, row, bytes.next() == 1);
      case Op::INT: return read_int(source, small) && put_integer(step.node, row, small);
      case Op::LONG: return read_long(source, large) && put_integer(step.node, row, large);
      case Op::FLOAT: return read_fixed(source, 4, bytes) && put_floating(step.node, row, bytes);
      case Op::DOUBLE: return read_fixed(source, 8, bytes) && put_floating(step.node, row, bytes);
      case Op::SIZED: return read_sized(source, bytes) && put_bytes(step.node, row, bytes);
      case Op::FIXED: return read_fixed(source, step.count, bytes) && put_bytes(step.node, row, bytes);
      case Op::ENUM:
        return read_index(source, step.count, small) && step.argument(small) != NONE &&
               put_bytes(step.node, row, constant(step.argument(small)));
      default: return false;
    }
  }

  // Flink reads every timestamp as milliseconds, and cuts an int down to a smaller type.
  FG_INLINE bool put_integer(int32_t index, int32_t row, int64_t number) {
    if (index == NONE) return true;
    const Node& node = p.nodes[index];
    Value value = of_exact(number);
    if (node.kind == TIMESTAMP || node.kind == TIMESTAMP_LTZ) {
      value = {0, number, 0};
    } else if (node.kind == FLOATING) {
      value.low = node.width == 4 ? bit_cast<uint32_t>(float(number)) : bit_cast<uint64_t>(double(number));
    }
    put_value(index, row, value);
    return true;
  }

  FG_INLINE bool put_floating(int32_t index, int32_t row, Bytes bytes) {
    if (index == NONE) return true;
    uint64_t bits = little_endian(bytes);
    if (p.nodes[index].width > bytes.length) bits = bit_cast<uint64_t>(double(bit_cast<float>(uint32_t(bits))));
    put_value(index, row, of_exact(bits));
    return true;
  }

  FG_INLINE bool put_bytes(int32_t index, int32_t row, Bytes bytes) {
    if (index == NONE) return true;
    const Node& node = p.nodes[index];
    if (node.kind == DECIMAL) return put_decimal(index, row, bytes);
    if (node.counter == NONE) return true;
    room -= bytes.length;
    // Flink replaces the invalid bytes of a string that is not UTF-8, so the measuring run flags
    // it.
    if (room < 0 || (node.kind == STRING && !p.starts && !is_utf8({bytes.at, bytes.at + bytes.length}))) {
      return false;
    }
    put_text(index, row, bytes);
    return true;
  }

  // As in Flink, a number that is too large for the type becomes NULL, without an error.
  FG_INLINE bool put_decimal(int32_t index, int32_t row, Bytes bytes) {
    if (bytes.length < 1 || bytes.length > 16) return false;
    const bool negative = *bytes.at >= 0x80;
    uint128 bits = negative ? ~uint128(0) : 0;
    for (int32_t at = 0; at < bytes.length; at++) bits = bits << 8 | bytes.next();
    const bool fits = (negative ? -bits : bits) < power_of_ten(p.nodes[index].precision).low;
    put_value(index, row, fits ? of_exact(int128(bits)) : null_value());
    return true;
  }
};

}  // namespace fg::format

FG_KERNEL(decode_avro, fg::format::Parameters, fg::format::Columns::decode<fg::format::Avro>)
