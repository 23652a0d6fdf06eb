// What the decode kernels share: one thread a message, driven by a table of the schema.
//
// A thread decodes what it can get exactly as Flink does, and flags any other message for Flink's
// own deserializer. It checks every declared field, and writes those whose node has addresses.
//
// Where strings or lists are wanted, a kernel runs twice: without addresses, to measure each
// message; and, once a prefix sum has given each message its place, to write.
#pragma once

#include "json_numbers.cuh"
#include "kinds.cuh"

namespace fg::format {

// The same order as in DecodeKernel.java.
enum Status : uint8_t { DECODED, FLAGGED, EMPTY };

// One thread is far slower than a CPU core, and the whole batch waits for it.
constexpr int32_t MAX_MESSAGE_BYTES = 256 * 1024;
constexpr uint64_t BYTE_ORDER_MARK = 0xBFBBEF;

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

struct Place {
  int32_t start;
  int32_t length;  // NONE for a tombstone.
};

struct Parameters {
  const uint8_t* payload;
  const Place* places;
  int64_t messages;
  const Node* nodes;
  const PowerOfTen* powers;
  const int32_t* settings;  // The format's own.
  int64_t counters;
  int32_t* counts;        // Counter by counter, each with a value for every message. Zeroed.
  const int32_t* starts;  // The sums of all counts before each; null while measuring.
  uint32_t* seen;         // A bit for each node, word by word, each with a value for every message.
  Status* status;         // Zeroed before the first run.
  int32_t* undecoded;     // How many messages are not DECODED.
};

// One message, and its rows in the columns. A format adds `Status read()`.
class Columns {
 public:
  FG_INLINE Columns(const Parameters& parameters, int32_t message)
      : p(parameters), message(message), is_tombstone(p.places[message].length == NONE) {
    const Place place = p.places[message];
    in = {p.payload + place.start, p.payload + place.start + (is_tombstone ? 0 : place.length)};
  }

  template <typename Format>
  static FG_INLINE void decode(const Parameters& p, int32_t message) {
    Format format(p, message);
    if (p.status[message] == DECODED) {
      const Status status = p.places[message].length > MAX_MESSAGE_BYTES ? FLAGGED : format.read();
      if (status != DECODED) {
        p.status[message] = status;
        atomic_add(p.undecoded, 1);
        for (int32_t counter = 0; counter < p.counters; counter++) format.count(counter) = 0;
      }
    }
    format.end_row(p.nodes[0], message);
  }

 protected:
  const Parameters& p;
  const int32_t message;
  const bool is_tombstone;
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
    if (p.nodes[node].validity) set_bit(p.nodes[node].validity, row);
  }

  // Adds a row to a list, and gives its index if the list is wanted.
  FG_INLINE int32_t add_element(const Node& list) {
    if (list.counter == NONE) return 0;
    const int32_t row = position(list);
    count(list.counter)++;
    return row;
  }

  // A text has a `length`, and gives so many bytes by `next()`.
  template <typename AnyText>
  FG_INLINE void put_text(int32_t index, int32_t row, AnyText text) {
    const Node& node = p.nodes[index];
    set_valid(index, row);
    if (node.counter == NONE) return;
    if (node.data) {
      uint8_t* out = node.data + position(node);
      for (int32_t at = 0; at < text.length; at++) out[at] = uint8_t(text.next());
    }
    count(node.counter) += text.length;
  }

  FG_INLINE void put_value(int32_t index, int32_t row, Value value) {
    const Node& node = p.nodes[index];
    if (node.data) store(node.width, int64_t(node.data), row, value);
    if (!value.is_null) set_valid(index, row);
  }
};

// Bytes as they are, as a text.
struct Bytes {
  const uint8_t* at;
  int32_t length;

  FG_INLINE int next() { return *at++; }
};

template <typename One, typename Other>
FG_INLINE bool same_text(One one, Other other) {
  if (one.length != other.length) return false;
  for (int32_t index = 0; index < one.length; index++) {
    if (one.next() != other.next()) return false;
  }
  return true;
}

FG_INLINE bool is_utf8(Input in) {
  for (int byte = in.next(); byte != END; byte = in.next()) {
    if (byte >= 0x80 && read_utf8(in, byte) == END) return false;
  }
  return true;
}

}  // namespace fg::format
