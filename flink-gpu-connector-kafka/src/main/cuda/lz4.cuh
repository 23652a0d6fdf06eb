// Decompresses one block of LZ4. The rules for all decompressors are in inflating.cuh.
#pragma once

#include "inflating.cuh"

namespace fg::inflate {

struct Lz4 {
  // The format keeps the end of a block free of matches, and some decoders insist on that.
  static constexpr uint32_t LAST_LITERALS = 5;
  static constexpr int32_t LAST_MATCH_BEFORE_END = 12;

  // Adds the further bytes in which a length of 15 continues. The block's size keeps their sum
  // small.
  static FG_INLINE bool extend(Bytes& in, uint32_t& length) {
    for (bool more = length == 15; more;) {
      if (in.left == 0) return false;
      const uint8_t byte = *in.take(1);
      length += byte;
      more = byte == 255;
    }
    return true;
  }

  static FG_INLINE bool decompress(Bytes in, Output& out) {
    for (int32_t last_match = -1; in.left > 0;) {
      const uint8_t token = *in.take(1);
      uint32_t literals = token >> 4;
      if (!extend(in, literals) || literals > uint32_t(in.left) || !out.append(in.take(literals), literals)) return false;
      if (in.left == 0) {
        return last_match < 0 || (literals >= LAST_LITERALS && out.length - last_match >= LAST_MATCH_BEFORE_END);
      }
      if (in.left < 2) return false;
      const uint32_t distance = uint32_t(in.number(2));
      uint32_t match = token & 15;
      last_match = out.length;
      if (!extend(in, match) || !out.repeat(distance, match + 4)) return false;
    }
    return false;
  }
};

}  // namespace fg::inflate
