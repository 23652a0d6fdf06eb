// Decodes JSON messages into columns, one thread a message, driven by a table of the schema.
//
// A thread decodes what it can get exactly as Flink does, and flags any other message for Flink's
// own deserializer. It checks every declared field, and writes those whose node has addresses.
//
// Where strings or lists are wanted, the kernel runs twice: without addresses, to measure each
// message; and, once a prefix sum has given each message its place, to write.
#include "json_numbers.cuh"
#include "json_times.cuh"

namespace fg {

// The same order as in SchemaTable.java.
enum Kind : int32_t {
  BOOLEAN, INTEGER, FLOATING, DECIMAL, STRING, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ,
  ROW, ARRAY, MAP,
};

enum Status : uint8_t { DECODED, FLAGGED, EMPTY };

constexpr int32_t NONE = -1;
constexpr int MAX_DEPTH = 24;
// One thread is far slower than a CPU core, and the whole batch waits for it.
constexpr int32_t MAX_MESSAGE_BYTES = 256 * 1024;
// Looking for a repeated key takes quadratic time.
constexpr int32_t MAX_MAP_ENTRIES = 256;

// A field, element, map entry, key or value. Node 0 is the message, and siblings are neighbours.
struct Node {
  Kind kind;
  int32_t width;
  int32_t precision;
  int32_t scale;
  int32_t first_child;
  int32_t child_count;
  int32_t name_offset;
  int32_t name_length;
  // Counts the bytes or elements of a wanted string or list.
  int32_t counter;
  // The message and each list head a chain of the counted nodes with an offset for each of its rows.
  int32_t first_counted;
  int32_t next_counted;
  int32_t padding;
  uint32_t* validity;
  int32_t* offsets;
  uint8_t* data;
};

struct Parameters {
  const uint8_t* payload;
  const int32_t* bounds;
  int64_t messages;
  const Node* nodes;
  const uint8_t* names;
  const PowerOfTen* powers;
  int64_t iso_timestamps;
  int64_t fail_on_missing_field;
  int64_t counters;
  int32_t* counts;        // Counter by counter, each with a value for every message. Zeroed.
  const int32_t* starts;  // The sums of all counts before each; null while measuring.
  uint32_t* seen;         // A bit for each node, word by word, each with a value for every message.
  Status* status;         // Zeroed before the first run.
  int32_t* undecoded;     // How many messages are not DECODED.
  int32_t* valid_counts;  // For each node.
};

FG_INLINE bool is_true(Text text) {
  // Boolean.parseBoolean of the trimmed text.
  int byte = text.next();
  while (byte != END && byte <= ' ') byte = text.next();
  for (uint64_t rest = WORD_TRUE; rest != 0; rest >>= 8, byte = text.next()) {
    if ((byte | 0x20) != int(rest & 0xff)) return false;
  }
  while (byte != END && byte <= ' ') byte = text.next();
  return byte == END;
}

FG_INLINE int base64_digit(int byte) {
  if (byte >= 'A' && byte <= 'Z') return byte - 'A';
  if (byte >= 'a' && byte <= 'z') return byte - 'a' + 26;
  if (is_digit(byte)) return byte - '0' + 52;
  return byte == '+' ? 62 : byte == '/' ? 63 : NONE;
}

// The count of bytes in padded Base64, or NONE. Writes them, unless `out` is null.
FG_INLINE int32_t decode_base64(Text text, uint8_t* out) {
  if (text.length % 4 != 0) return NONE;
  int32_t count = 0, digits = 0;
  uint32_t bits = 0;
  int byte = text.next();
  for (; base64_digit(byte) != NONE; byte = text.next()) {
    bits = bits << 6 | base64_digit(byte);
    if (digits++ % 4 == 0) continue;
    if (out) out[count] = uint8_t(bits >> (-2 * digits & 6));
    count++;
  }
  while (byte == '=') byte = text.next();
  return byte == END && text.length - digits <= 2 ? count : NONE;
}

FG_INLINE bool same_text(Text one, Text other) {
  if (one.length != other.length) return false;
  for (int32_t index = 0; index < one.length; index++) {
    if (one.next() != other.next()) return false;
  }
  return true;
}

// Whether a checked object has this name before the given one of its members.
FG_OUTLINE bool has_name_before(Input members, int32_t member, Text name) {
  for (Text earlier; member > 0; member--) {
    if (!read_name(members, earlier) || same_text(earlier, name) || !skip_value(members)) return true;
    members.take_token(',');
  }
  return false;
}

class Message {
 public:
  FG_INLINE Message(const Parameters& parameters, int32_t message)
      : p(parameters), message(message),
        in{parameters.payload + parameters.bounds[message],
           parameters.payload + parameters.bounds[message + 1]} {}

  FG_INLINE void decode() {
    if (p.status[message] == DECODED) {
      const Status status = in.peek() == END ? EMPTY : read_message() ? DECODED : FLAGGED;
      if (status != DECODED) {
        p.status[message] = status;
        atomic_add(p.undecoded, 1);
        for (int32_t counter = 0; counter < p.counters; counter++) count(counter) = 0;
      }
    }
    end_row(p.nodes[0], message);
  }

 private:
  // An open object or array.
  struct Frame {
    const uint8_t* first_member;
    int32_t node;
    int32_t row;      // Of a ROW, its own; of a list, its latest element's.
    int32_t members;
    int32_t found;    // How many declared fields a ROW has had.
  };

  const Parameters& p;
  const int32_t message;
  Input in;

  FG_INLINE int32_t& count(int32_t counter) { return p.counts[counter * p.messages + message]; }

  // Where this message's next byte or element of a node goes.
  FG_INLINE int32_t position(const Node& node) {
    if (!p.starts) return 0;
    // The sums wrap around, but their differences are right.
    const int32_t* starts = p.starts + node.counter * p.messages;
    return int32_t(uint32_t(starts[message]) - uint32_t(starts[0])) + count(node.counter);
  }

  // Writes the offsets that end a message or an element, also for what it lacks.
  FG_INLINE void end_row(const Node& head, int32_t row) {
    if (!p.starts) return;
    for (int32_t next = head.first_counted; next != NONE; next = p.nodes[next].next_counted) {
      p.nodes[next].offsets[row + 1] = position(p.nodes[next]);
    }
  }

  FG_INLINE void set_valid(int32_t node, int32_t row) {
    if (!p.nodes[node].validity) return;
    set_bit(p.nodes[node].validity, row);
    atomic_add(&p.valid_counts[node], 1);
  }

  FG_INLINE uint32_t& seen_word(int32_t node) { return p.seen[(node >> 5) * p.messages + message]; }

  // Like Flink, this ignores whatever follows the first object.
  FG_INLINE bool read_message() {
    if (in.end - in.at > MAX_MESSAGE_BYTES) return false;
    constexpr uint64_t BYTE_ORDER_MARK = 0xBFBBEF;
    in.take_word(BYTE_ORDER_MARK);
    Frame frames[MAX_DEPTH];
    if (!open(0, message, frames[0])) return false;
    for (int depth = 1; depth > 0;) {
      Frame& frame = frames[depth - 1];
      const Node& parent = p.nodes[frame.node];
      if (parent.kind != ROW && frame.members > 0) end_row(parent, frame.row);
      if (in.take_token(parent.kind == ARRAY ? ']' : '}')) {
        if (parent.kind == ROW && p.fail_on_missing_field && frame.found < parent.child_count) {
          return false;
        }
        depth--;
        continue;
      }
      int32_t node;
      if (frame.members > 0 && !in.take_token(',')) return false;
      if (!(parent.kind == ROW ? begin_field(frame, node) : begin_element(frame, node))) return false;
      frame.members++;

      in.peek_token();
      if (node == NONE) {
        if (!skip_value(in)) return false;
      } else if (in.take_word(WORD_NULL)) {
        continue;
      } else if (p.nodes[node].kind < ROW) {
        if (!read_leaf(node, frame.row)) return false;
      } else if (depth == MAX_DEPTH || !open(node, frame.row, frames[depth++])) {
        return false;
      }
    }
    return true;
  }

  FG_INLINE bool open(int32_t node, int32_t row, Frame& frame) {
    const Node& container = p.nodes[node];
    if (!in.take_token(container.kind == ARRAY ? '[' : '{')) return false;
    frame = {in.at, node, row, 0, 0};
    set_valid(node, row);
    for (int32_t index = 0; container.kind == ROW && index < container.child_count; index++) {
      const int32_t field = container.first_child + index;
      seen_word(field) &= ~(1u << (field & 31));
    }
    return true;
  }

  // Reads a name, and finds its node or NONE. A repeated field is flagged.
  FG_INLINE bool begin_field(Frame& frame, int32_t& node) {
    const Node& row = p.nodes[frame.node];
    Text name;
    if (!read_name(in, name)) return false;
    // Fields mostly come in their declared order, so the search begins with the next one.
    for (int32_t tried = 0, index = frame.found; tried < row.child_count; tried++, index++) {
      node = row.first_child + (index < row.child_count ? index : index - row.child_count);
      if (!has_name(p.nodes[node], name)) continue;
      const uint32_t bit = 1u << (node & 31);
      if (seen_word(node) & bit) return false;
      seen_word(node) |= bit;
      frame.found++;
      return true;
    }
    node = NONE;
    return true;
  }

  FG_INLINE bool has_name(const Node& node, Text name) {
    if (node.name_length != name.length) return false;
    for (int32_t index = 0; index < name.length; index++) {
      if (p.names[node.name_offset + index] != name.next()) return false;
    }
    return true;
  }

  // Adds a row to a list, reads its key if it is a map, and gives the node of the value.
  FG_INLINE bool begin_element(Frame& frame, int32_t& node) {
    const Node& list = p.nodes[frame.node];
    const bool wanted = list.counter != NONE;
    if (wanted) {
      frame.row = position(list);
      count(list.counter)++;
    }
    node = list.first_child;
    if (list.kind == ARRAY) return true;

    Text key;
    if (!read_name(in, key)) return false;
    // Flink keeps the last of a repeated key. The measuring run finds those.
    if (wanted && !p.starts &&
        (frame.members == MAX_MAP_ENTRIES ||
         has_name_before({frame.first_member, in.end}, frame.members, key))) {
      return false;
    }
    const int32_t key_node = p.nodes[node].first_child;
    set_valid(node, frame.row);
    set_valid(key_node, frame.row);
    put_text(p.nodes[key_node], key);
    node = key_node + 1;
    return true;
  }

  FG_INLINE void put_text(const Node& node, Text text) {
    if (node.counter == NONE) return;
    if (node.data) {
      uint8_t* out = node.data + position(node);
      for (int32_t index = 0; index < text.length; index++) out[index] = uint8_t(text.next());
    }
    count(node.counter) += text.length;
  }

  FG_INLINE bool put_base64(const Node& node, Text text) {
    const int32_t length = decode_base64(text, node.data ? node.data + position(node) : nullptr);
    if (node.counter != NONE) count(node.counter) += length;
    return length != NONE;
  }

  FG_INLINE bool read_leaf(int32_t index, int32_t row) {
    const Node& node = p.nodes[index];
    Text text;
    bool quoted;
    if (!read_scalar(in, text, quoted)) return false;
    Value value = of_exact(0);
    if (node.kind == STRING) {
      put_text(node, text);
    } else if (node.kind == BYTES) {
      if (!quoted || !put_base64(node, text)) return false;
    } else {
      if (!convert(node, text, quoted, value)) return false;
      if (node.data) store(node.width, int64_t(node.data), row, value);
    }
    if (!value.is_null) set_valid(index, row);
    return true;
  }

  // These parse the raw text, so an escape in a number or a time gets the message flagged.
  FG_INLINE bool convert(const Node& node, const Text& text, bool quoted, Value& value) {
    switch (node.kind) {
      case BOOLEAN: value = of_exact(is_true(text)); return true;
      case INTEGER: return parse_integer(text.raw, quoted, node.width, p.powers, value);
      case FLOATING: return parse_float(text.raw, node.width, p.powers, value);
      case DECIMAL: return parse_decimal(text.raw, node.precision, node.scale, value);
      case DATE: return parse_date(text.raw, value);
      case TIME: return parse_time(text.raw, value);
      default: return parse_timestamp(text.raw, p.iso_timestamps, node.kind == TIMESTAMP_LTZ, value);
    }
  }
};

FG_INLINE void decode_message(const Parameters& parameters, int32_t message) {
  Message(parameters, message).decode();
}

}  // namespace fg

FG_KERNEL(decode_json, fg::Parameters, fg::decode_message)
