// What the decompressors share: their bounded output, and readers of bytes and bits.
//
// A producer's checksum covers whatever it sent, so the input may be anything. A decompressor
// checks every length and offset, and does a bounded amount of work. It accepts only what Kafka's
// own codec is sure to read to the same bytes, and gives up on the rest, which the host then reads.
#pragma once

#include "warp.cuh"

namespace fg::inflate {

// A little-endian number of up to eight bytes.
FG_INLINE uint64_t load_bytes(const uint8_t* at, int32_t count) {
  uint64_t value = 0;
  for (int32_t index = 0; index < count; index++) value |= uint64_t(at[index]) << 8 * index;
  return value;
}

// Returns the index of the highest set bit. The value must not be 0.
FG_INLINE int32_t highest_bit(uint32_t value) { return 63 - leading_zeros(value); }

// Bytes that are taken from the front. The caller checks that there are enough.
struct Bytes {
  const uint8_t* at;
  int32_t left;

  FG_INLINE const uint8_t* take(int32_t count) {
    at += count;
    left -= count;
    return at - count;
  }

  FG_INLINE uint64_t number(int32_t count) { return load_bytes(take(count), count); }
};

// Reads bits from the lowest of the first byte on. Past the end it gives zeros.
class ForwardBits {
 public:
  FG_INLINE explicit ForwardBits(Bytes input) : input(input) {}

  // Returns the next `count` bits, at most 32, without consuming them.
  FG_INLINE uint32_t peek(int32_t count) {
    if (held < count) {
      const int32_t rest = input.left - next;
      bits |= (rest >= 4 ? load_bytes(input.at + next, 4) : rest > 0 ? load_bytes(input.at + next, rest) : 0) << held;
      next += 4;
      held += 32;
    }
    return uint32_t(bits & ((uint64_t(1) << count) - 1));
  }

  // Consumes bits, at most as many as the last `peek` returned.
  FG_INLINE void skip(int32_t count) {
    bits >>= count;
    held -= count;
  }

  FG_INLINE uint32_t read(int32_t count) {
    const uint32_t value = peek(count);
    skip(count);
    return value;
  }

  // Returns the bytes of which no bit has been read. `left` is negative if too many were read.
  FG_INLINE Bytes rest() const {
    const int32_t used = next - held / 8;
    return {input.at + (used < input.left ? used : input.left), input.left - used};
  }

 private:
  Bytes input;
  int32_t next = 0;
  int32_t held = 0;
  uint64_t bits = 0;
};

// A block's decompressed bytes. Without memory it only counts them. A method returns false where
// the bytes would not fit, or would come from before the block's start.
struct Output {
  Warp warp;
  uint8_t* memory;
  int32_t capacity;
  int32_t length = 0;

  FG_INLINE bool is_measuring() const { return memory == nullptr; }
  FG_INLINE bool has_room(uint32_t count) const { return count <= uint32_t(capacity - length); }

  // Takes the size that a format states, in place of measuring. Writing must then confirm it.
  FG_INLINE bool take_stated_size(uint64_t size) {
    if (size > uint64_t(capacity)) return false;
    length = int32_t(size);
    return true;
  }

  FG_INLINE bool fill(uint8_t byte, uint32_t count) {
    if (!has_room(count)) return false;
    for (uint32_t at = warp.lane; !is_measuring() && at < count; at += Warp::LANES) memory[length + at] = byte;
    length += count;
    return true;
  }

  FG_INLINE bool append(const uint8_t* bytes, uint32_t count) {
    if (!has_room(count)) return false;
    if (!is_measuring()) warp.copy(memory + length, bytes, int32_t(count));
    length += count;
    return true;
  }

  // As `append`, for bytes that may lie further on in this output's own memory.
  FG_INLINE bool move_down(const uint8_t* bytes, uint32_t count) {
    if (!has_room(count)) return false;
    for (uint32_t first = 0; !is_measuring() && first < count; first += Warp::LANES) {
      const uint32_t at = first + warp.lane;
      const uint8_t byte = at < count ? bytes[at] : 0;
      warp.sync();
      if (at < count) memory[length + at] = byte;
    }
    length += count;
    return true;
  }

  // Repeats what begins `distance` bytes back, several times over if that is less than `count`.
  FG_INLINE bool repeat(uint32_t distance, uint32_t count) {
    if (distance == 0 || distance > uint32_t(length) || !has_room(count)) return false;
    if (!is_measuring()) {
      warp.sync();
      const uint8_t* from = memory + length - distance;
      if (distance >= count) {
        warp.copy(memory + length, from, int32_t(count));
      } else {
        for (uint32_t at = warp.lane; at < count; at += Warp::LANES) memory[length + at] = from[at % distance];
      }
    }
    length += count;
    return true;
  }
};

}  // namespace fg::inflate
