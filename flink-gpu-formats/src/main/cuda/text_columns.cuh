// What the decode kernels of JSON and CSV share. The `next()` of an AnyText here must return END
// after the last byte.
#pragma once

#include "columns.cuh"
#include "json_times.cuh"

namespace fg::format {

template <typename AnyText>
FG_INLINE bool is_true(AnyText text) {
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

// Decodes padded Base64 into `out`, unless that is null. Returns the number of bytes, or NONE if
// the text is not valid.
template <typename AnyText>
FG_INLINE int32_t decode_base64(AnyText text, uint8_t* out) {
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

class TextColumns : public Columns {
 public:
  using Columns::Columns;

 protected:
  template <typename AnyText>
  FG_INLINE bool put_base64(int32_t index, int32_t row, AnyText text) {
    const Node& node = p.nodes[index];
    const int32_t length = decode_base64(text, node.data ? node.data + position(node) : nullptr);
    if (node.counter != NONE) count(node.counter) += length;
    set_valid(index, row);
    return length != NONE;
  }
};

}  // namespace fg::format
