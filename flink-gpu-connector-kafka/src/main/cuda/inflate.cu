// Decompresses fetched record batches, and finds their records. In this file, a batch is one of
// Kafka's record batches.
//
// A block is what a codec can decompress on its own: one of several in a batch of LZ4 or Snappy, or
// a whole batch of zstd or gzip. One warp decompresses each block. A codec's kernel runs twice:
// first to measure the blocks, and then, once the host has given each its place in the output, to
// write them. Then `find_records` reads each batch. These are our own decoders, since nvCOMP's
// behaviour on damaged input is undefined.
#include "gzip.cuh"
#include "lz4.cuh"
#include "snappy.cuh"
#include "zstd.cuh"

namespace fg::inflate {

// As a block's size or place, this means that the block is left to the host.
constexpr int32_t FOR_HOST = -1;

// Kafka's codec ids. NONE marks a block of an LZ4 frame that the producer has left uncompressed.
enum CodecId : int32_t { NONE, GZIP, SNAPPY, LZ4, ZSTD };

// A compressed block in the input. InflateLaunch.java writes this layout.
struct Block {
  int32_t start;
  int32_t length;
  CodecId codec;
  int32_t max_bytes;
};

struct Parameters {
  const uint8_t* input;
  const Block* blocks;
  int32_t* sizes;         // Each block's decompressed size, or FOR_HOST.
  const int32_t* places;  // Where each goes in the output, or FOR_HOST. Null while measuring.
  uint8_t* output;
};

// Measures or decompresses one block, unless the block has another codec.
template <typename Codec, CodecId ID>
FG_INLINE void inflate(const Parameters& p, int32_t index, Warp warp) {
  const Block block = p.blocks[index];
  if ((block.codec == NONE ? LZ4 : block.codec) != ID || (p.places && p.places[index] == FOR_HOST)) return;
  Output out = p.places ? Output{warp, p.output + p.places[index], p.sizes[index]} : Output{warp, nullptr, block.max_bytes};
  const Bytes in = {p.input + block.start, block.length};
  const bool is_read = block.codec == NONE ? out.append(in.at, in.left) : Codec::decompress(in, out);
  // An empty block is left to the host: Kafka's streams either take it for the end or skip it.
  const bool is_whole = is_read && (p.places ? out.length == out.capacity : out.length > 0);
  warp.sync();
  if (warp.is_first()) p.sizes[index] = is_whole ? out.length : FOR_HOST;
}

// Where a record's parts lie, counted from the start of the output. InflatedRecordBatches.java
// reads this layout.
struct Record {
  int64_t timestamp_delta;
  int32_t offset_delta;
  int32_t key_start;
  int32_t key_length;  // -1 for null, as for the value.
  int32_t value_start;
  int32_t value_length;
  int32_t end;  // Its headers lie between the value and this.
};

// A decompressed record batch in the output. InflateLaunch.java writes this layout.
struct Batch {
  int32_t first_block;
  int32_t blocks;
  int32_t first_record;
  int32_t records;
  int32_t start;
  int32_t end;
};

struct FindParameters {
  const uint8_t* output;
  const int32_t* sizes;
  const Batch* batches;
  Record* records;
  uint8_t* is_valid;  // For each batch.
};

// Reads a batch's records by the rules of RecordWalker.java.
class RecordReader {
 public:
  FG_INLINE RecordReader(const uint8_t* bytes, int32_t start, int32_t end) : bytes(bytes), at(start), end(end) {}

  FG_INLINE int32_t position() const { return at; }

  FG_INLINE bool skip_record() {
    int32_t ignored;
    return skip_sized(ignored) > 0 && is_valid;
  }

  FG_INLINE bool read(Record& record) {
    const int32_t length = read_int();
    const int32_t body = at;
    skip(1);  // The attributes.
    record.timestamp_delta = read_long();
    record.offset_delta = read_int();
    record.key_length = skip_sized(record.key_start);
    record.value_length = skip_sized(record.value_start);
    int32_t ignored;
    for (int32_t headers = read_int(); is_valid && headers != 0; headers--) {
      if (headers < 0 || skip_sized(ignored) < 0) return false;
      skip_sized(ignored);
    }
    record.end = at;
    return is_valid && at - body == length;
  }

 private:
  FG_INLINE uint64_t read_unsigned(int32_t max_bytes) {
    uint64_t value = 0;
    for (int32_t index = 0; index < max_bytes && at < end; index++) {
      const uint8_t byte = bytes[at++];
      value |= uint64_t(byte & 0x7f) << 7 * index;
      if (byte < 0x80) return value;
    }
    is_valid = false;
    return 0;
  }

  FG_INLINE int32_t read_int() {
    const uint32_t zigzag = uint32_t(read_unsigned(5));
    return int32_t(zigzag >> 1 ^ (0 - (zigzag & 1)));
  }

  FG_INLINE int64_t read_long() {
    const uint64_t zigzag = read_unsigned(10);
    return int64_t(zigzag >> 1 ^ (0 - (zigzag & 1)));
  }

  FG_INLINE void skip(int32_t count) {
    is_valid = is_valid && count <= end - at;
    at = is_valid ? at + count : end;
  }

  FG_INLINE int32_t skip_sized(int32_t& start) {
    const int32_t length = read_int();
    start = at;
    skip(length > 0 ? length : 0);
    return length < 0 ? -1 : length;
  }

  const uint8_t* bytes;
  int32_t at;
  const int32_t end;
  bool is_valid = true;
};

// Only the lengths must be read one after another. Each lane notes where one record begins, and
// then all lanes read their records at once.
FG_INLINE bool read_batch(const FindParameters& p, const Batch batch, Warp warp) {
  for (int32_t block = 0; block < batch.blocks; block++) {
    if (p.sizes[batch.first_block + block] == FOR_HOST) return false;
  }
  RecordReader lengths(p.output, batch.start, batch.end);
  bool is_valid = true;
  for (int32_t first = 0; first < batch.records; first += Warp::LANES) {
    int32_t start = -1;  // The last lanes may get no record.
    for (int32_t lane = 0; lane < Warp::LANES && first + lane < batch.records; lane++) {
      if (lane == warp.lane) start = lengths.position();
      if (!lengths.skip_record()) return false;
    }
    if (start >= 0) {
      is_valid &= RecordReader(p.output, start, batch.end).read(p.records[batch.first_record + first + warp.lane]);
    }
    warp.sync();
  }
  return warp.all(is_valid) && lengths.position() == batch.end;
}

FG_INLINE void find(const FindParameters& p, int32_t index, Warp warp) {
  const bool is_valid = read_batch(p, p.batches[index], warp);
  if (warp.is_first()) p.is_valid[index] = is_valid;
}

FG_INLINE void gzip(const Parameters& p, int32_t index, Warp warp) { inflate<Gzip, GZIP>(p, index, warp); }
FG_INLINE void snappy(const Parameters& p, int32_t index, Warp warp) { inflate<Snappy, SNAPPY>(p, index, warp); }
FG_INLINE void lz4(const Parameters& p, int32_t index, Warp warp) { inflate<Lz4, LZ4>(p, index, warp); }
FG_INLINE void zstd(const Parameters& p, int32_t index, Warp warp) { inflate<Zstd, ZSTD>(p, index, warp); }

}  // namespace fg::inflate

FG_WARP_KERNEL(inflate_gzip, fg::inflate::Parameters, fg::inflate::gzip)
FG_WARP_KERNEL(inflate_snappy, fg::inflate::Parameters, fg::inflate::snappy)
FG_WARP_KERNEL(inflate_lz4, fg::inflate::Parameters, fg::inflate::lz4)
FG_WARP_KERNEL(inflate_zstd, fg::inflate::Parameters, fg::inflate::zstd)
FG_WARP_KERNEL(find_records, fg::inflate::FindParameters, fg::inflate::find)
