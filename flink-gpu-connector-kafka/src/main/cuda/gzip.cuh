// Decompresses one member of gzip (RFC 1952 and 1951) without optional fields. The rules for all
// decompressors are in inflating.cuh.
#pragma once

#include "checksums.cuh"

namespace fg::inflate {

// A canonical Huffman code of Deflate. Short codes are looked up, and long ones searched by length.
struct DeflateCode {
  static constexpr int32_t MAX_BITS = 15;
  static constexpr int32_t LOOKUP_BITS = 10;
  static constexpr int32_t MAX_SYMBOLS = 288;

  uint16_t lookup[1 << LOOKUP_BITS];  // A symbol times 16 plus its code's length; 0 for a long code.
  uint16_t sorted[MAX_SYMBOLS];       // The symbols in the order of their codes.
  uint16_t counts[MAX_BITS + 1];      // How many codes have each length.

  // Builds the tables, on one lane. Like zlib it rejects an incomplete code, except that
  // `may_be_trivial` allows a single code or none.
  FG_OUTLINE bool build(const uint8_t* lengths, int32_t symbols, bool may_be_trivial) {
    for (uint16_t& count : counts) count = 0;
    for (int32_t symbol = 0; symbol < symbols; symbol++) counts[lengths[symbol]]++;
    int32_t places[MAX_BITS + 1];
    int32_t unused = 1;
    int32_t used = 0;
    for (int32_t length = 1; length <= MAX_BITS; length++) {
      places[length] = used;
      used += counts[length];
      unused = 2 * unused - counts[length];
      if (unused < 0) return false;
    }
    if (unused > 0 && !(may_be_trivial && used <= 1 && used == counts[1])) return false;
    for (int32_t symbol = 0; symbol < symbols; symbol++) {
      if (lengths[symbol] > 0) sorted[places[lengths[symbol]]++] = uint16_t(symbol);
    }
    for (uint16_t& entry : lookup) entry = 0;
    for (int32_t length = 1, code = 0, place = 0; length <= LOOKUP_BITS; length++, code *= 2) {
      for (int32_t left = counts[length]; left > 0; left--, code++, place++) {
        int32_t reversed = 0;
        for (int32_t bit = 0; bit < length; bit++) reversed = 2 * reversed + (code >> bit & 1);
        for (; reversed < 1 << LOOKUP_BITS; reversed += 1 << length) lookup[reversed] = uint16_t(sorted[place] * 16 + length);
      }
    }
    return true;
  }

  // Returns the next symbol, or -1 if the next bits are not a code.
  FG_INLINE int32_t read(ForwardBits& in) const {
    const uint32_t bits = in.peek(MAX_BITS);
    const int32_t entry = lookup[bits % (1 << LOOKUP_BITS)];
    if (entry != 0) {
      in.skip(entry % 16);
      return entry / 16;
    }
    // `rank` counts from the first code of each length.
    for (int32_t length = 1, rank = 0, place = 0; length <= MAX_BITS; length++) {
      rank = 2 * rank + (bits >> (length - 1) & 1);
      if (rank < counts[length]) {
        in.skip(length);
        return sorted[place + rank];
      }
      place += counts[length];
      rank -= counts[length];
    }
    return -1;
  }
};

class Gzip {
 public:
  static FG_INLINE bool decompress(Bytes in, Output& out) {
    if (in.left < HEADER_BYTES + TRAILER_BYTES || load_bytes(in.take(HEADER_BYTES), 4) != PLAIN_HEADER) return false;
    in.left -= TRAILER_BYTES;
    const uint8_t* trailer = in.at + in.left;
    if (out.is_measuring()) return out.take_stated_size(load_bytes(trailer + 4, 4));
    if (!read_blocks(ForwardBits(in), out)) return false;
    out.warp.sync();
    return crc32(out.memory, out.length, out.warp) == load_bytes(trailer, 4);
  }

 private:
  static constexpr int32_t HEADER_BYTES = 10;
  static constexpr int32_t TRAILER_BYTES = 8;
  static constexpr uint32_t PLAIN_HEADER = 0x00088b1f;  // The magic number, Deflate, and no flags.
  static constexpr int32_t MAX_BLOCKS = 512;            // Bounds the work: even an empty block builds tables.
  static constexpr int32_t END_OF_BLOCK = 256;
  static constexpr int32_t LITERAL_SYMBOLS = 286;
  static constexpr int32_t DISTANCE_SYMBOLS = 30;
  static constexpr int32_t LENGTH_SYMBOLS = 19;

  enum BlockType { STORED, FIXED_CODES, OWN_CODES };

  struct Tables {
    DeflateCode literals;   // The code of literals and of match lengths.
    DeflateCode distances;  // The code of distances, and before that the code of the code lengths.
    uint8_t lengths[DeflateCode::MAX_SYMBOLS + 32];
  };

  static FG_INLINE bool read_blocks(ForwardBits in, Output& out) {
    Tables& tables = warp_memory<Tables>();
    for (int32_t block = 0; block < MAX_BLOCKS; block++) {
      const bool is_last = in.read(1);
      const uint32_t type = in.read(2);
      out.warp.sync();
      const bool is_read = type == STORED ? read_stored(in, out)
                           : type == FIXED_CODES ? build_fixed(tables, out.warp) && read_symbols(in, tables, out)
                           : type == OWN_CODES && read_codes(in, tables, out.warp) && read_symbols(in, tables, out);
      if (!is_read) return false;
      if (is_last) return in.rest().left == 0;
    }
    return false;
  }

  static FG_INLINE bool read_stored(ForwardBits& in, Output& out) {
    Bytes rest = in.rest();
    if (rest.left < 4) return false;
    const int32_t length = int32_t(rest.number(2));
    if (int32_t(rest.number(2)) != (length ^ 0xffff) || length > rest.left) return false;
    const uint8_t* bytes = rest.take(length);
    in = ForwardBits(rest);
    return out.append(bytes, length);
  }

  static FG_INLINE bool build_fixed(Tables& tables, Warp warp) {
    for (int32_t symbol = warp.lane; symbol < int32_t(sizeof tables.lengths); symbol += Warp::LANES) {
      tables.lengths[symbol] = symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : symbol < 288 ? 8 : 5;
    }
    return build_both(tables, DeflateCode::MAX_SYMBOLS, 32, warp);
  }

  static FG_INLINE bool build_both(Tables& tables, int32_t literals, int32_t distances, Warp warp) {
    warp.sync();
    return warp.from_first(warp.is_first() && tables.lengths[END_OF_BLOCK] > 0 &&
                           tables.literals.build(tables.lengths, literals, false) &&
                           tables.distances.build(tables.lengths + literals, distances, true));
  }

  static FG_INLINE bool read_codes(ForwardBits& in, Tables& tables, Warp warp) {
    const int32_t literals = in.read(5) + 257;
    const int32_t distances = in.read(5) + 1;
    const int32_t given = in.read(4) + 4;
    if (literals > LITERAL_SYMBOLS || distances > DISTANCE_SYMBOLS) return false;
    for (int32_t index = 0; index < LENGTH_SYMBOLS; index++) {
      const uint8_t length = index < given ? uint8_t(in.read(3)) : 0;
      // The lengths come for the symbols 16, 17, 18, 0, and then 8, 7, 9, 6 and on outwards.
      const int32_t symbol = index < 3 ? 16 + index : index == 3 ? 0 : index % 2 == 0 ? 6 + index / 2 : 9 - index / 2;
      if (warp.is_first()) tables.lengths[symbol] = length;
    }
    if (!warp.from_first(warp.is_first() && tables.distances.build(tables.lengths, LENGTH_SYMBOLS, false))) return false;
    for (int32_t done = 0, length = 0; done < literals + distances;) {
      const int32_t symbol = tables.distances.read(in);
      if (symbol < 0 || (symbol == 16 && done == 0)) return false;
      int32_t times = symbol < 16 ? 1 : symbol == 16 ? 3 + in.read(2) : symbol == 17 ? 3 + in.read(3) : 11 + in.read(7);
      length = symbol < 16 ? symbol : symbol == 16 ? length : 0;
      if (done + times > literals + distances) return false;
      for (; times > 0; times--, done++) {
        if (warp.is_first()) tables.lengths[done] = uint8_t(length);
      }
    }
    return build_both(tables, literals, distances, warp);
  }

  // Each iteration writes at least one byte, so the capacity ends the loop even past the input's
  // end.
  static FG_INLINE bool read_symbols(ForwardBits& in, const Tables& tables, Output& out) {
    for (;;) {
      const int32_t symbol = tables.literals.read(in);
      if (symbol == END_OF_BLOCK) return true;
      if (symbol < 0 || symbol >= LITERAL_SYMBOLS) return false;
      if (symbol < END_OF_BLOCK) {
        if (!out.fill(uint8_t(symbol), 1)) return false;
        continue;
      }
      const uint32_t length = symbol == LITERAL_SYMBOLS - 1 ? 258 : 3 + read_number(in, symbol - END_OF_BLOCK - 1, 4);
      const int32_t distance = tables.distances.read(in);
      if (distance < 0 || distance >= DISTANCE_SYMBOLS || !out.repeat(1 + read_number(in, distance, 2), length)) return false;
    }
  }

  // Reads a length or a distance. Each group of `step` symbols has one extra bit more than the
  // last.
  static FG_INLINE uint32_t read_number(ForwardBits& in, int32_t symbol, int32_t step) {
    if (symbol < 2 * step) return symbol;
    const int32_t extra = symbol / step - 1;
    return ((step + symbol % step) << extra) + in.read(extra);
  }
};

}  // namespace fg::inflate
