// What the encode kernels share: one thread a row, driven by a table of the columns.
//
// A thread writes what it can get exactly as Flink does, and leaves any other row to Flink's own
// serializer. A kernel runs twice: to measure each message; and, once a prefix sum has given each
// its place, to write.
#pragma once

#include "call.cuh"
#include "kinds.cuh"

namespace fg::format {

// One thread is far slower than a CPU core, and the whole batch waits for it.
constexpr int64_t MAX_VALUE_BYTES = 256 * 1024;
// So that the host can tell where the sum of the sizes wraps around.
constexpr int64_t MAX_MESSAGE_BYTES = 1 << 24;

// A field, element, map entry, key or value. Node 0 is the row, and siblings are neighbours.
struct Node {
  Kind kind;
  int32_t width;
  int32_t scale;
  int32_t null_branch;  // NONE where the format's schema forbids NULL. Avro has it in a union.
  int32_t first_child;
  int32_t child_count;
  int32_t name_offset;
  int32_t name_length;
  const uint32_t* validity;  // Null where no value is NULL.
  const int32_t* offsets;
  const uint8_t* data;

  FG_INLINE bool is_null(int32_t row) const { return validity && !get_bit(validity, row); }
  FG_INLINE int32_t size(int32_t row) const { return offsets[row + 1] - offsets[row]; }
  FG_INLINE Value value(int32_t row) const { return load(width, int64_t(data), row); }
  FG_INLINE Value bytes(int32_t row) const { return {uint64_t(data + offsets[row]), size(row), 0}; }
};

struct Parameters {
  const Node* nodes;
  const uint8_t* names;
  const int32_t* settings;  // The format's own.
  int32_t* sizes;           // One more than each message's length; or 0 for a row that is left.
  const int32_t* ends;      // The running sums of the sizes; null while measuring.
  uint8_t* output;
};

// A format has `bool write(int32_t row)`, for the parameters and a writer.
template <typename Format>
FG_INLINE void encode(const Parameters& p, int32_t row) {
  Writer out;
  if (p.ends) {
    if (p.sizes[row] == 0) return;
    out.memory = p.output + p.ends[row] - p.sizes[row];
  }
  const bool written = Format{p, out}.write(row) && out.length < MAX_MESSAGE_BYTES;
  if (!p.ends) p.sizes[row] = written ? int32_t(out.length) + 1 : 0;
}

// Whether a STRING or BYTES is short enough, and is not one that Flink would mend.
FG_INLINE bool is_regular(const Parameters& p, const Node& node, int32_t row) {
  return p.ends || (node.size(row) <= MAX_VALUE_BYTES && (node.kind != STRING || is_utf8(node.bytes(row))));
}

}  // namespace fg::format
