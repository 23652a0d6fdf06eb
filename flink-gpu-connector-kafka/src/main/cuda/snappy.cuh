// Decompresses one bare block of Snappy. The rules for all decompressors are in inflating.cuh.
#pragma once

#include "inflating.cuh"

namespace fg::inflate {

struct Snappy {
  static FG_INLINE bool decompress(Bytes in, Output& out) {
    uint32_t size = 0;
    for (int32_t shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (in.left == 0 || shift > 21) return false;
      byte = *in.take(1);
      size |= uint32_t(byte & 0x7f) << shift;
    }
    if (out.is_measuring()) return out.take_stated_size(size);
    while (in.left > 0) {
      if (!read_element(in, out)) return false;
    }
    return true;
  }

  static FG_INLINE bool read_element(Bytes& in, Output& out) {
    const uint8_t tag = *in.take(1);
    const int32_t kind = tag & 3;
    const uint32_t upper = tag >> 2;
    const int32_t extra_bytes = kind == 0 ? (upper < 60 ? 0 : upper - 59) : kind == 3 ? 4 : kind;
    if (in.left < extra_bytes) return false;
    const uint32_t extra = uint32_t(in.number(extra_bytes));
    if (kind == 0) {
      const uint32_t less_one = upper < 60 ? upper : extra;
      return less_one < uint32_t(in.left) && out.append(in.take(less_one + 1), less_one + 1);
    }
    return kind == 1 ? out.repeat((upper >> 3) << 8 | extra, (upper & 7) + 4) : out.repeat(extra, upper + 1);
  }
};

}  // namespace fg::inflate
