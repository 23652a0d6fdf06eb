// Decompresses one frame of zstd (RFC 8878) that needs no dictionary. The rules for all
// decompressors are in inflating.cuh.
//
// A frame seldom states its size. Measuring then reads the sequences, but not the literals. When
// writing, the size is known, and a block's literals are decoded to the very end of the output. The
// bytes left to write are never fewer than the literals left, so no unread literal is overwritten.
#pragma once

#include "checksums.cuh"
#include "zstd_entropy.cuh"

namespace fg::inflate {

// The code of one of a sequence's three numbers. A symbol stands for a base and some extra bits.
template <int32_t SYMBOLS, int32_t MAX_LOG>
struct SequenceCode {
  enum Mode { PREDEFINED, ONE_SYMBOL, DESCRIBED, AS_BEFORE };

  FseState states[1 << MAX_LOG];
  uint32_t meanings[SYMBOLS];  // The base times 32 plus the count of extra bits.
  int32_t log;                 // -1 until a block has given a table.

  // `extra_bits` has a digit of base 36 for each symbol.
  FG_INLINE void begin_frame(uint32_t base, const char* extra_bits) {
    for (int32_t symbol = 0; symbol < SYMBOLS; symbol++) {
      const int32_t bits = extra_bits[symbol] - (extra_bits[symbol] <= '9' ? '0' : 'a' - 10);
      meanings[symbol] = base * 32 + bits;
      base += 1 << bits;
    }
    log = -1;
  }

  FG_INLINE bool read(int32_t mode, Bytes& in, FseCounts& counts, const char* predefined, int32_t predefined_log) {
    if (mode == AS_BEFORE) return log >= 0;
    if (mode == ONE_SYMBOL) {
      if (in.left == 0 || *in.at >= SYMBOLS) return false;
      states[0] = {0, 0, *in.take(1)};
      log = 0;
      return true;
    }
    if (mode == PREDEFINED) {
      counts.set(predefined, predefined_log);
    } else if (!counts.read(in, SYMBOLS, MAX_LOG)) {
      return false;
    }
    counts.build(states);
    log = counts.log;
    return true;
  }

  FG_INLINE uint32_t value(FseState state, BackwardBits& in) const {
    const uint32_t meaning = meanings[state.symbol];
    return meaning / 32 + in.read(meaning % 32);
  }

  // Only the predefined table of offsets has more symbols than this code takes.
  FG_INLINE bool has(FseState state) const { return state.symbol < SYMBOLS; }
};

class Zstd {
 public:
  static FG_INLINE bool decompress(Bytes in, Output& out) { return Zstd(out).read_frame(in); }

 private:
  static constexpr uint32_t MAGIC = 0xfd2fb528;
  static constexpr int32_t MAX_WINDOW_LOG = 27;  // Beyond this, libzstd refuses a stream.
  static constexpr int32_t MAX_BLOCK_BYTES = 128 * 1024;
  static constexpr int32_t MAX_BLOCKS = 512;  // Bounds the work: even an empty block builds tables.

  enum BlockType { RAW, RLE, COMPRESSED, TREELESS };  // The last is only a type of literals.

  struct Tables {
    SequenceCode<36, 9> literal_lengths;
    SequenceCode<26, 8> offsets;  // Greater ones lie beyond any block that the device takes.
    SequenceCode<53, 9> match_lengths;
    LiteralCode literals;
    FseCounts counts;
  };

  Output& out;
  const Warp warp;
  Tables& tables = warp_memory<Tables>();
  uint32_t window = 0;
  int32_t max_block_bytes = 0;
  uint32_t recent[3] = {1, 4, 8};  // The last offsets, which a sequence may name by their rank.
  Bytes literals = {nullptr, 0};

  FG_INLINE explicit Zstd(Output& out) : out(out), warp(out.warp) {}

  FG_INLINE bool read_frame(Bytes in) {
    if (in.left < 6 || in.number(4) != MAGIC) return false;
    const uint8_t flags = *in.take(1);
    const bool is_one_segment = flags & 0x20;
    const int32_t checksum_bytes = flags & 0x04 ? 4 : 0;
    const int32_t size_bytes = flags >> 6 != 0 ? 1 << (flags >> 6) : is_one_segment;
    if (flags & 0x1b) return false;  // A dictionary, or a bit without a meaning.
    if (!is_one_segment) {
      const int32_t log = 10 + *in.at / 8;
      if (log >= MAX_WINDOW_LOG + (*in.at % 8 == 0)) return false;
      window = (8 + *in.take(1) % 8) << (log - 3);
    }
    if (in.left < size_bytes) return false;
    const uint64_t size = in.number(size_bytes) + (size_bytes == 2 ? 256 : 0);
    if (size_bytes > 0 && out.is_measuring()) return out.take_stated_size(size);
    if (is_one_segment) window = uint32_t(size);
    max_block_bytes = window < MAX_BLOCK_BYTES ? int32_t(window) : MAX_BLOCK_BYTES;

    if (!read_blocks(in) || in.left != checksum_bytes) return false;
    if (checksum_bytes == 0 || out.is_measuring()) return true;
    warp.sync();
    return uint32_t(Xxh64::of({out.memory, out.length})) == in.number(4);
  }

  FG_INLINE bool read_blocks(Bytes& in) {
    if (warp.is_first()) {
      tables.literal_lengths.begin_frame(0, "00000000000000001111223346789abcdefg");
      tables.offsets.begin_frame(1, "0123456789abcdefghijklmnop");
      tables.match_lengths.begin_frame(3, "0000000000000000000000000000000011112233445789abcdefg");
      tables.literals.forget();
    }
    for (int32_t block = 0; block < MAX_BLOCKS && in.left >= 3; block++) {
      const uint32_t header = uint32_t(in.number(3));
      const int32_t type = header >> 1 & 3;
      const int32_t size = header >> 3;
      if (size > max_block_bytes || (type == RLE ? 1 : size) > in.left) return false;
      const int32_t before = out.length;
      warp.sync();
      const bool is_read = type == RAW   ? out.append(in.take(size), size)
                           : type == RLE ? out.fill(*in.take(1), size)
                                         : type == COMPRESSED && read_compressed({in.take(size), size});
      if (!is_read || out.length - before > max_block_bytes) return false;
      if (header & 1) return true;
    }
    return false;
  }

  FG_INLINE bool read_compressed(Bytes in) {
    if (in.left < 3 || !read_literals(in) || in.left == 0) return false;
    int32_t count = *in.take(1);
    if (count == 0) return in.left == 0 && copy_literals(literals.left);
    if (in.left < 3) return false;
    if (count >= 128) count = count == 255 ? int32_t(in.number(2)) + 0x7f00 : (count - 128) * 256 + *in.take(1);
    const int32_t table_bytes = warp.from_first(warp.is_first() ? read_tables(tables, in) : 0);
    if (count == 0 || table_bytes < 0) return false;
    in.take(table_bytes);
    return read_sequences(BackwardBits(in), count) && copy_literals(literals.left);
  }

  FG_INLINE bool read_literals(Bytes& in) {
    const int32_t type = *in.at & 3;
    const int32_t format = *in.at >> 2 & 3;
    const bool is_coded = type >= COMPRESSED;
    const int32_t header_bytes = is_coded ? (format < 2 ? 3 : format + 2) : (format % 2 == 0 ? 1 : format / 2 + 2);
    if (in.left < header_bytes) return false;
    const uint64_t sizes = in.number(header_bytes) >> (header_bytes == 1 ? 3 : 4);
    const int32_t size_bits = is_coded ? 4 * header_bytes - 2 : 20;
    const int32_t count = int32_t(sizes % (1 << size_bits));
    const int32_t stored_bytes = is_coded ? int32_t(sizes >> size_bits) : type == RAW ? count : 1;
    if (count > max_block_bytes || !out.has_room(count) || stored_bytes > in.left) return false;
    const Bytes stored = {in.take(stored_bytes), stored_bytes};
    literals = {stored.at, count};
    if (type == RAW || out.is_measuring()) return true;

    uint8_t* waiting = out.memory + out.capacity - count;
    literals.at = waiting;
    if (is_coded) return count > 0 && decode_literals(stored, type == COMPRESSED, format == 0 ? 1 : 4, waiting);
    for (int32_t at = warp.lane; at < count; at += Warp::LANES) waiting[at] = *stored.at;
    warp.sync();
    return true;
  }

  // Decodes the Huffman-coded literals, with one lane for each stream.
  FG_INLINE bool decode_literals(Bytes in, bool has_code, int32_t streams, uint8_t* waiting) {
    const int32_t code_bytes = has_code ? warp.from_first(warp.is_first() ? tables.literals.read(in, tables.counts) : 0) : 0;
    if (code_bytes < 0 || !tables.literals.is_known()) return false;
    in.take(code_bytes);
    if (streams > 1 && (in.left < 10 || literals.left < 6)) return false;
    const uint8_t* sizes = in.take(2 * (streams - 1));
    const int32_t share = (literals.left + streams - 1) / streams;
    bool is_read = true;
    for (int32_t stream = warp.lane; stream < streams; stream += Warp::LANES) {
      int32_t start = 0;
      for (int32_t before = 0; before < stream; before++) start += int32_t(load_bytes(sizes + 2 * before, 2));
      const bool is_last = stream + 1 == streams;
      const int32_t end = is_last ? in.left : start + int32_t(load_bytes(sizes + 2 * stream, 2));
      is_read = is_read && start < end && end <= in.left &&
                tables.literals.decode({in.at + start, end - start}, waiting + stream * share, is_last ? literals.left - stream * share : share);
    }
    return warp.all(is_read);
  }

  // Reads the three sequence codes, on one lane. Returns how many bytes describe them, or -1.
  static FG_OUTLINE int32_t read_tables(Tables& tables, const Bytes start) {
    Bytes in = start;
    const uint8_t modes = *in.take(1);
    const bool is_read =
        modes % 4 == 0 &&
        tables.literal_lengths.read(modes >> 6, in, tables.counts, "43222222222221112222222223211111----", 6) &&
        tables.offsets.read(modes >> 4 & 3, in, tables.counts, "111111222111111111111111-----", 5) &&
        tables.match_lengths.read(modes >> 2 & 3, in, tables.counts, "1432222221111111111111111111111111111111111111-------", 6);
    return is_read ? start.left - in.left : -1;
  }

  // Each sequence writes three bytes or more, so the capacity bounds the work.
  FG_INLINE bool read_sequences(BackwardBits in, int32_t count) {
    FseState literal_state = tables.literal_lengths.states[in.read(tables.literal_lengths.log)];
    FseState offset_state = tables.offsets.states[in.read(tables.offsets.log)];
    FseState match_state = tables.match_lengths.states[in.read(tables.match_lengths.log)];
    for (;;) {
      if (!tables.offsets.has(offset_state)) return false;
      const uint32_t offset_value = tables.offsets.value(offset_state, in);
      const uint32_t match_length = tables.match_lengths.value(match_state, in);
      const uint32_t literal_length = tables.literal_lengths.value(literal_state, in);
      const uint32_t offset = resolve_offset(offset_value, literal_length == 0);
      if (offset > window || !copy_literals(literal_length) || !out.repeat(offset, match_length)) return false;
      if (--count == 0) return in.bits_left() == 0;
      literal_state = tables.literal_lengths.states[literal_state.next(in)];
      match_state = tables.match_lengths.states[match_state.next(in)];
      offset_state = tables.offsets.states[offset_state.next(in)];
    }
  }

  // The values 1 to 3 name a recent offset, and one rank further on where no literal precedes.
  FG_INLINE uint32_t resolve_offset(uint32_t value, bool is_shifted) {
    const uint32_t rank = value > 3 ? 4 : value - 1 + is_shifted;
    if (rank == 0) return recent[0];
    const uint32_t offset = rank == 1 ? recent[1] : rank == 2 ? recent[2] : rank == 3 ? recent[0] - 1 : value - 3;
    if (rank > 1) recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = offset;
    return offset;
  }

  FG_INLINE bool copy_literals(uint32_t count) {
    if (count > uint32_t(literals.left) || !out.move_down(literals.at, count)) return false;
    // While measuring, there are no literals to point at.
    literals = {literals.at + (out.is_measuring() ? 0 : count), literals.left - int32_t(count)};
    return true;
  }
};

}  // namespace fg::inflate
