// The base of every encode kernel: turns a table's rows into messages, with one thread for each
// row. EncodeKernel.java launches these kernels, and raw_out.cu is the smallest one.
//
// A format is a struct with the members `const Parameters& p` and `Writer& out`, in that order, and
// a method `bool write(int32_t row)`. It exports encode<ThatStruct> with FG_KERNEL. write() reads
// the row's values through `p.nodes` and its options from `p.settings`, and appends the message to
// `out`. nested_rows.cuh walks nested values, and scalar_text.cuh formats values as text.
//
// A thread encodes a row only if it can match Flink's bytes exactly. Otherwise write() returns
// false, at any point, and Flink's own serializer encodes the row on the host and reports any
// error.
//
// The kernel runs twice:
// - In the measuring run, `out` has no memory and only counts each message's bytes.
// - The writing run stores each message at the position that a prefix sum of the sizes gives.
//
// Both runs call the same write(), which must append the same bytes both times. The writing run
// skips the rows for which the measuring run has returned false.
#pragma once

#include "call.cuh"
#include "kinds.cuh"

namespace fg::format {

// A row with a longer value is left to Flink. One GPU thread is far slower than a CPU core, and the
// whole batch would wait for it.
constexpr int64_t MAX_VALUE_BYTES = 256 * 1024;
// A row with a message of this size or more is left to Flink. So the 32-bit prefix sums pass the
// host's limit on the output before they can wrap around.
constexpr int64_t MAX_MESSAGE_BYTES = 1 << 24;

// One node of the schema, with its column in Arrow's layout: a field, an ARRAY's element, or a
// MAP's entry, key or value. Node 0 is the row, and the children of a node have consecutive
// indexes. EncodeKernel.java writes this struct.
struct Node {
  Kind kind;
  int32_t width;        // The bytes of a fixed-width value.
  int32_t scale;        // Of a DECIMAL.
  int32_t null_branch;  // NONE if NULL is forbidden. For Avro, null's index in the union.
  int32_t first_child;
  int32_t child_count;
  int32_t name_offset;  // Into Parameters::names.
  int32_t name_length;
  const uint32_t* validity;  // Null where no value is NULL.
  const int32_t* offsets;
  const uint8_t* data;

  FG_INLINE bool is_null(int32_t row) const { return validity && !get_bit(validity, row); }
  // The bytes of a STRING or BYTES, or the elements of an ARRAY or a MAP.
  FG_INLINE int32_t size(int32_t row) const { return offsets[row + 1] - offsets[row]; }
  // A fixed-width value.
  FG_INLINE Value value(int32_t row) const { return load(width, int64_t(data), row); }
  // A STRING or BYTES, with its address in `low` and its length in `high`.
  FG_INLINE Value bytes(int32_t row) const { return {uint64_t(data + offsets[row]), size(row), 0}; }
};

// The kernel's arguments, in the order in which EncodeKernel.java passes them.
//
// A row's size is its message's length plus one, or 0 if the row is left to Flink. The extra byte,
// which is never written, tells an empty message from no message.
struct Parameters {
  const Node* nodes;
  const uint8_t* names;     // The UTF-8 names of all nodes, concatenated.
  const int32_t* settings;  // The format's options, from MessageWriter.settings.
  int32_t* sizes;           // Each row's size, which the measuring run writes.
  const int32_t* ends;      // The inclusive prefix sums of the sizes; null while measuring.
  uint8_t* output;          // Receives the messages; null while measuring.
};

// The body of the kernel, which measures or writes one row's message with Format::write.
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

// Returns whether the kernel may write a STRING or BYTES value: it is short enough, and a STRING is
// valid UTF-8, so that Flink would not replace any of its bytes. Only the measuring run checks.
FG_INLINE bool is_regular(const Parameters& p, const Node& node, int32_t row) {
  return p.ends || (node.size(row) <= MAX_VALUE_BYTES && (node.kind != STRING || is_utf8(node.bytes(row))));
}

}  // namespace fg::format
