// Encodes rows as Avro. rows.cuh explains how an encode kernel works.
#include "nested_rows.cuh"

namespace fg::format {

// p.settings[0] is the number of bytes to leave in front of a message, for Confluent's prefix.
struct Avro {
  static constexpr bool REHASHES_MAPS = true;

  const Parameters& p;
  Writer& out;

  FG_INLINE bool write(int32_t row) {
    for (int32_t index = 0; index < p.settings[0]; index++) out.put(0);
    return write_nested(*this, p, row);
  }

  FG_INLINE bool skips_null() { return false; }
  FG_INLINE void begin_field(const Node&, int32_t) {}
  FG_INLINE void begin_element(int32_t) {}
  FG_INLINE void put_null(const Node& node) { put_long(node.null_branch); }

  // An array or a map is written as one block of items, followed by the empty block that ends it.
  FG_INLINE void begin(const Node& node, int32_t count) {
    put_branch(node);
    if (node.kind != ROW && count > 0) put_long(count);
  }

  FG_INLINE void end(const Node& node) {
    if (node.kind != ROW) put_long(0);
  }

  FG_INLINE void put_key(Value key) {
    put_long(key.high);
    out.put(key);
  }

  // Flink writes every timestamp as milliseconds.
  FG_INLINE bool put_leaf(const Node& node, int32_t row) {
    put_branch(node);
    if (node.kind == STRING || node.kind == BYTES) {
      put_key(node.bytes(row));
      return is_regular(p, node, row);
    }
    const Value value = node.value(row);
    if (node.kind == BOOLEAN || node.kind == FLOATING) {
      for (int32_t index = 0; index < node.width; index++) out.put(value.low >> 8 * index & 0xff);
    } else if (node.kind == DECIMAL) {
      put_unscaled(as_exact(value));
    } else {
      put_long(node.kind >= TIMESTAMP ? value.high : int64_t(value.low));
    }
    return true;
  }

  FG_INLINE void put_branch(const Node& node) {
    if (node.null_branch != NONE) put_long(1 - node.null_branch);
  }

  FG_INLINE void put_long(int64_t number) {
    uint64_t zigzag = uint64_t(number) << 1 ^ uint64_t(number >> 63);
    for (; zigzag >= 0x80; zigzag >>= 7) out.put((zigzag & 0x7f) | 0x80);
    out.put(int(zigzag));
  }

  // BigInteger.toByteArray: the fewest bytes that hold the number and its sign.
  FG_INLINE void put_unscaled(int128 number) {
    int length = 1;
    while (length < 16 && number >> (8 * length - 1) != number >> 127) length++;
    put_long(length);
    for (int index = length - 1; index >= 0; index--) out.put(int(number >> 8 * index & 0xff));
  }
};

}  // namespace fg::format

FG_KERNEL(encode_avro, fg::format::Parameters, fg::format::encode<fg::format::Avro>)
