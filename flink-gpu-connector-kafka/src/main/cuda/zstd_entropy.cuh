// The two entropy codes of zstd (RFC 8878, section 4): FSE and Huffman. One lane builds a table.
#pragma once

#include "inflating.cuh"

namespace fg::inflate {

// Reads a stream from its last byte, whose highest set bit marks the start, towards its first.
// Past that it gives zeros.
class BackwardBits {
 public:
  FG_INLINE explicit BackwardBits(Bytes input) : start(input.at), next(input.left - 1) {
    if (input.left > 0 && start[next] != 0) {
      bits = start[next];
      held = highest_bit(start[next]);
    } else {
      next = -1;
    }
  }

  // Negative if too many have been read, or if there is no mark.
  FG_INLINE int32_t bits_left() const { return 8 * next + held; }

  // Returns the next `count` bits, at most 32, without consuming them.
  FG_INLINE uint32_t peek(int32_t count) {
    if (held < count) {
      const uint64_t word = next >= 4 ? load_bytes(start + next - 4, 4) : next > 0 ? load_bytes(start, next) << 8 * (4 - next) : 0;
      bits = bits << 32 | word;
      next -= 4;
      held += 32;
    }
    return uint32_t(bits >> (held - count) & ((uint64_t(1) << count) - 1));
  }

  // Consumes bits, at most as many as the last `peek` returned.
  FG_INLINE void skip(int32_t count) { held -= count; }

  FG_INLINE uint32_t read(int32_t count) {
    const uint32_t value = peek(count);
    skip(count);
    return value;
  }

 private:
  const uint8_t* start;
  int32_t next;
  int32_t held = 0;
  uint64_t bits = 0;
};

// A state of an FSE table: its symbol, and how to find the next state.
struct alignas(4) FseState {
  uint16_t next_base;
  uint8_t next_bits;
  uint8_t symbol;

  FG_INLINE uint32_t next(BackwardBits& in) const { return next_base + in.read(next_bits); }
};

// How many states of a table each symbol has. -1 is one state at the table's end.
struct FseCounts {
  static constexpr int32_t MAX_SYMBOLS = 53;

  int16_t counts[MAX_SYMBOLS];
  int32_t symbols;
  int32_t log;  // The base-2 logarithm of the number of states.

  FG_OUTLINE bool read(Bytes& input, int32_t max_symbols, int32_t max_log) {
    ForwardBits in(input);
    log = in.read(4) + 5;
    if (log > max_log) return false;
    symbols = 0;
    for (int32_t left = 1 << log; left > 0;) {
      if (symbols == max_symbols) return false;
      // A number up to left + 1, of which the smallest take one bit less.
      const int32_t width = highest_bit(left + 1) + 1;
      const int32_t half = 1 << (width - 1);
      const int32_t short_ones = 2 * half - (left + 2);
      int32_t value = in.peek(width);
      const bool is_short = value % half < short_ones;
      in.skip(is_short ? width - 1 : width);
      value = is_short ? value % half : value >= half ? value - short_ones : value;
      counts[symbols++] = int16_t(value - 1);
      left -= value == 0 ? 1 : value - 1;
      for (int32_t zeros = value == 1 ? 3 : 0; zeros == 3;) {
        zeros = in.read(2);
        if (symbols + zeros > max_symbols) return false;
        for (int32_t index = 0; index < zeros; index++) counts[symbols++] = 0;
      }
    }
    input = in.rest();
    return input.left >= 0;
  }

  // Sets the counts from a text with a digit for each symbol, or '-' for -1.
  FG_INLINE void set(const char* digits, int32_t states_log) {
    log = states_log;
    for (symbols = 0; digits[symbols] != 0; symbols++) counts[symbols] = digits[symbols] == '-' ? -1 : digits[symbols] - '0';
  }

  // Builds the table of states, and overwrites the counts in doing so.
  FG_OUTLINE void build(FseState* table) {
    const int32_t size = 1 << log;
    int32_t spread = size;
    for (int32_t symbol = 0; symbol < symbols; symbol++) {
      if (counts[symbol] < 0) table[--spread].symbol = uint8_t(symbol);
    }
    for (int32_t symbol = 0, state = 0; symbol < symbols; symbol++) {
      for (int32_t left = counts[symbol]; left > 0; left--) {
        table[state].symbol = uint8_t(symbol);
        do {
          state = (state + size / 2 + size / 8 + 3) & (size - 1);
        } while (state >= spread);
      }
      if (counts[symbol] < 0) counts[symbol] = 1;
    }
    for (int32_t state = 0; state < size; state++) {
      const int32_t rank = counts[table[state].symbol]++;
      const int32_t bits = log - highest_bit(rank);
      table[state].next_bits = uint8_t(bits);
      table[state].next_base = uint16_t((rank << bits) - size);
    }
  }
};

// The Huffman code of a block's literals.
class LiteralCode {
 public:
  FG_INLINE void forget() { log = 0; }
  FG_INLINE bool is_known() const { return log > 0; }

  // Reads the code's description, and returns how many bytes that has; or -1.
  FG_OUTLINE int32_t read(Bytes in, FseCounts& counts) {
    if (in.left == 0) return -1;
    const int32_t header = *in.take(1);
    const int32_t size = header < 128 ? header : (header - 126) / 2;
    if (size > in.left) return -1;
    const int32_t given = header < 128 ? read_coded_weights({in.at, size}, counts) : header - 127;
    for (int32_t symbol = 0; header >= 128 && symbol < given; symbol++) {
      weights[symbol] = symbol % 2 == 0 ? in.at[symbol / 2] >> 4 : in.at[symbol / 2] & 15;
    }
    return given > 0 && build(given) ? 1 + size : -1;
  }

  FG_INLINE bool decode(Bytes stream, uint8_t* literals, int32_t count) const {
    BackwardBits in(stream);
    const int32_t bits = log;
    for (int32_t at = 0; at < count; at++) {
      const uint16_t entry = table[in.peek(bits)];
      in.skip(entry >> 8);
      literals[at] = uint8_t(entry);
    }
    return in.bits_left() == 0;
  }

 private:
  static constexpr int32_t MAX_BITS = 11;
  static constexpr int32_t WEIGHTS_LOG = 6;

  // Two states take turns until the stream runs out. Returns how many weights they gave, or -1.
  FG_INLINE int32_t read_coded_weights(Bytes input, FseCounts& counts) {
    if (!counts.read(input, MAX_BITS + 1, WEIGHTS_LOG)) return -1;
    counts.build(weight_states);
    BackwardBits in(input);
    uint32_t state = in.read(counts.log);
    uint32_t other = in.read(counts.log);
    if (in.bits_left() < 0) return -1;
    for (int32_t given = 0; given < 254;) {
      weights[given++] = weight_states[state].symbol;
      const uint32_t next = weight_states[state].next(in);
      state = other;
      other = next;
      if (in.bits_left() < 0) {
        weights[given++] = weight_states[state].symbol;
        return given;
      }
    }
    return -1;
  }

  // A symbol of weight w has 2^(w-1) entries. The last symbol's weight fills the table up.
  FG_INLINE bool build(int32_t given) {
    int32_t total = 0;
    for (int32_t symbol = 0; symbol < given; symbol++) total += (1 << weights[symbol]) / 2;
    if (total == 0 || total >= 1 << MAX_BITS) return false;
    log = highest_bit(total) + 1;
    const int32_t rest = (1 << log) - total;
    if (bit_count(rest) != 1) return false;
    weights[given] = uint8_t(highest_bit(rest) + 1);
    int32_t starts[MAX_BITS + 2] = {};
    for (int32_t symbol = 0; symbol <= given; symbol++) starts[weights[symbol] + 1] += (1 << weights[symbol]) / 2;
    if (starts[2] < 2) return false;  // The longest codes would be shorter than the table says.
    for (int32_t weight = 2; weight <= MAX_BITS; weight++) starts[weight] += starts[weight - 1];
    for (int32_t symbol = 0; symbol <= given; symbol++) {
      const int32_t weight = weights[symbol];
      const int32_t start = starts[weight];
      const int32_t entries = (1 << weight) / 2;
      for (int32_t at = 0; at < entries; at++) table[start + at] = uint16_t((log + 1 - weight) << 8 | symbol);
      starts[weight] = start + entries;
    }
    return true;
  }

  uint16_t table[1 << MAX_BITS];  // A code's length times 256 plus its symbol.
  FseState weight_states[1 << WEIGHTS_LOG];
  uint8_t weights[256];
  int32_t log;
};

}  // namespace fg::inflate
