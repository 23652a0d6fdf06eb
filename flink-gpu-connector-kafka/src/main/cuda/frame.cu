// Writes a table's encoded keys and values as Kafka records, in version 2 of the record format.
// In this file, a batch is one of Kafka's record batches.
//
// RecordFramer launches these kernels in order, with a prefix sum after each of the first three:
// 1. `route_rows` finds each row's bucket, which stands for a partition, and counts rows by bucket.
// 2. `order_rows` sorts the rows by bucket and keeps their order within one. From here on a row is
//    known by its position in that order. The host then cuts the positions into batches.
// 3. `measure_records` finds each record's size, which depends on its place in its batch.
// 4. `write_records` writes the records.
#include "call.cuh"
#include "warp.cuh"

namespace fg::frame {

// A key or a value. A length of -1 stands for null.
struct Message {
  const uint8_t* bytes;
  int32_t length;
};

// Messages as the encode kernels lay them out. Each takes one byte more than its length, so that a
// row without a message, which takes none, differs from a row with an empty one.
struct Messages {
  const int32_t* ends;
  const uint8_t* bytes;

  FG_INLINE Message at(int32_t row) const {
    if (ends == nullptr) return {nullptr, -1};
    const int32_t start = row == 0 ? 0 : ends[row - 1];
    return {bytes + start, ends[row] - start - 1};
  }
};

// The keys or the values: those of the encode kernel, and those that it left to Flink's serializer.
struct Part {
  Messages from_kernel;
  Messages from_host;

  FG_INLINE Message at(int32_t row) const {
    const Message message = from_kernel.at(row);
    return message.length >= 0 ? message : from_host.at(row);
  }
};

// A column of the table. All three pointers are null if the sink has no such column.
struct Column {
  const uint32_t* validity;
  const int32_t* offsets;
  const uint8_t* data;

  FG_INLINE bool is_null(int32_t row) const { return validity && !get_bit(validity, row); }
  FG_INLINE Message at(int32_t row) const { return {data + offsets[row], offsets[row + 1] - offsets[row]}; }
};

// A record batch, which must match the layout in RecordBatchPlan.java. The host sets `first`, the
// position of its first row, and `start`, its place in the output. The kernels set the rest.
struct Batch {
  int32_t first;
  int32_t start;
  int64_t length;
  int64_t base_timestamp;
  int64_t max_timestamp;
};

struct Parameters {
  int64_t rows;
  Part keys;
  Part values;
  const int8_t* kinds;  // Flink's RowKind of each row, where a retraction is a tombstone.
  Column timestamps;
  Column headers;
  Column header_keys;
  Column header_values;
  int64_t now;
  int64_t max_record_bytes;

  // The buckets are the partitions, and one more for the rows that may go to any partition.
  int64_t partitions;
  int64_t round_robin_start;  // Negative where the key decides.
  int64_t tile_rows;          // The consecutive rows that one thread sorts in `order_rows`.
  int64_t tiles;

  int32_t* refused;        // Counts the rows that must go through Kafka's producer instead.
  int32_t* bucket_starts;  // The first position of each bucket.
  int32_t* buckets;        // By row.
  int32_t* bounds;         // By row: the most bytes that its record takes in any batch.
  int32_t* order;          // The row at each position.
  int32_t* sizes;          // By position: first the bounds, and later the exact sizes.
  int32_t* tile_counts;    // By bucket and then by tile.

  int32_t* sums;  // The prefix sums of the previous kernel's `tile_counts` or `sizes`.
  Batch* batches;
  int64_t batch_count;
  uint8_t* output;
};

// An offset delta takes at most three bytes, as RecordBatchPlan.MAX_RECORDS ensures.
constexpr int32_t LARGEST_OFFSET_DELTA = (1 << 20) - 1;

FG_INLINE uint64_t zigzag(int64_t value) { return uint64_t(value) << 1 ^ uint64_t(value >> 63); }

FG_INLINE int32_t varint_size(int64_t value) { return (63 - leading_zeros(zigzag(value) | 1)) / 7 + 1; }

// Counts the bytes of a record.
struct Counter {
  int64_t length = 0;

  FG_INLINE void put(int64_t number) { length += varint_size(number); }
  FG_INLINE void put(Message message) { length += varint_size(message.length) + (message.length > 0 ? message.length : 0); }
};

// Writes the bytes of a record, with a whole warp.
struct RecordWriter {
  Warp warp;
  uint8_t* at;

  FG_INLINE void put(int64_t number) {
    const int32_t size = varint_size(number);
    for (int32_t index = warp.lane; index < size; index += Warp::LANES) {
      at[index] = uint8_t((zigzag(number) >> 7 * index & 0x7f) | (index + 1 < size ? 0x80 : 0));
    }
    at += size;
  }

  FG_INLINE void put(Message message) {
    put(int64_t(message.length));
    if (message.length <= 0) return;
    warp.copy(at, message.bytes, message.length);
    at += message.length;
  }
};

FG_INLINE int64_t timestamp_of(const Parameters& p, int32_t row) {
  if (p.timestamps.data == nullptr || p.timestamps.is_null(row)) return p.now;
  return reinterpret_cast<const int64_t*>(p.timestamps.data)[2 * row + 1];
}

// Flink skips an entry whose key or value is NULL.
template <typename Action>
FG_INLINE void for_each_header(const Parameters& p, int32_t row, Action action) {
  if (p.headers.offsets == nullptr || p.headers.is_null(row)) return;
  for (int32_t entry = p.headers.offsets[row]; entry < p.headers.offsets[row + 1]; entry++) {
    if (!p.header_keys.is_null(entry) && !p.header_values.is_null(entry)) {
      action(p.header_keys.at(entry), p.header_values.at(entry));
    }
  }
}

// Puts all of a record except the length in front of it.
template <typename Output>
FG_INLINE void put_body(const Parameters& p, int32_t row, int64_t timestamp_delta, int64_t offset_delta, Output& out) {
  out.put(int64_t(0));  // The attributes.
  out.put(timestamp_delta);
  out.put(offset_delta);
  out.put(p.keys.at(row));
  const bool is_tombstone = p.kinds != nullptr && p.kinds[row] % 2 == 1;
  out.put(is_tombstone ? Message{nullptr, -1} : p.values.at(row));
  int64_t headers = 0;
  for_each_header(p, row, [&](Message, Message) { headers++; });
  out.put(headers);
  for_each_header(p, row, [&](Message key, Message value) {
    out.put(key);
    out.put(value);
  });
}

FG_INLINE int64_t body_size(const Parameters& p, int32_t row, int64_t timestamp_delta, int64_t offset_delta) {
  Counter counter;
  put_body(p, row, timestamp_delta, offset_delta, counter);
  return counter.length;
}

// MurmurHash2 with the seed of Kafka's producer.
FG_INLINE uint32_t murmur2(Message key) {
  constexpr uint32_t MULTIPLIER = 0x5bd1e995;
  uint32_t hash = 0x9747b28c ^ uint32_t(key.length);
  for (int32_t at = 0; at < key.length; at += 4) {
    uint32_t word = 0;
    for (int32_t index = 0; index < 4 && at + index < key.length; index++) {
      word |= uint32_t(key.bytes[at + index]) << 8 * index;
    }
    if (at + 4 <= key.length) {
      word *= MULTIPLIER;
      hash = hash * MULTIPLIER ^ (word ^ word >> 24) * MULTIPLIER;
    } else {
      hash = (hash ^ word) * MULTIPLIER;
    }
  }
  hash = (hash ^ hash >> 13) * MULTIPLIER;
  return hash ^ hash >> 15;
}

FG_INLINE int32_t bucket_of(const Parameters& p, int32_t row) {
  if (p.partitions == 0) return 0;
  if (p.round_robin_start >= 0) return int32_t((p.round_robin_start + row) % p.partitions);
  const Message key = p.keys.at(row);
  return key.length < 0 ? int32_t(p.partitions) : int32_t((murmur2(key) & 0x7fffffff) % uint32_t(p.partitions));
}

FG_INLINE void route(const Parameters& p, int32_t row) {
  const int64_t body = body_size(p, row, p.timestamps.data ? INT64_MAX : 0, LARGEST_OFFSET_DELTA);
  const int64_t bound = varint_size(body) + body;
  bool is_regular = bound <= p.max_record_bytes && timestamp_of(p, row) >= 0;
  // Flink would repair a header's key that is not valid UTF-8.
  for_each_header(p, row, [&](Message key, Message) {
    is_regular = is_regular && is_utf8(Value{uint64_t(key.bytes), key.length, 0});
  });
  if (!is_regular) atomic_add(p.refused, 1);
  p.bounds[row] = is_regular ? int32_t(bound) : 0;
  p.buckets[row] = bucket_of(p, row);
  atomic_add(&p.tile_counts[p.buckets[row] * p.tiles + row / p.tile_rows], 1);
}

// The sums say where each tile's rows of each bucket end, so this fills the positions backwards.
FG_INLINE void order(const Parameters& p, int32_t tile) {
  const int64_t first = tile * p.tile_rows;
  for (int64_t row = (first + p.tile_rows < p.rows ? first + p.tile_rows : p.rows) - 1; row >= first; row--) {
    const int32_t position = --p.sums[p.buckets[row] * p.tiles + tile];
    p.order[position] = int32_t(row);
    p.sizes[position] = p.bounds[row];
  }
  for (int64_t bucket = 0; tile == 0 && bucket <= p.partitions; bucket++) {
    p.bucket_starts[bucket] = p.sums[bucket * p.tiles];
  }
}

// A row as a record of its record batch.
struct Record {
  Batch* batch;
  int32_t row;
  int64_t base_timestamp;
  int64_t timestamp_delta;
  int64_t offset_delta;
  int64_t body_bytes;
};

FG_INLINE Record record_at(const Parameters& p, int32_t position) {
  int32_t low = 0;
  for (int32_t high = int32_t(p.batch_count); high - low > 1;) {
    const int32_t middle = (low + high) / 2;
    (p.batches[middle].first <= position ? low : high) = middle;
  }
  Batch* batch = &p.batches[low];
  const int32_t row = p.order[position];
  const int64_t base = timestamp_of(p, p.order[batch->first]);
  const int64_t delta = timestamp_of(p, row) - base;
  return {batch, row, base, delta, position - batch->first, body_size(p, row, delta, position - batch->first)};
}

FG_INLINE void measure(const Parameters& p, int32_t position) {
  const Record record = record_at(p, position);
  p.sizes[position] = varint_size(record.body_bytes) + int32_t(record.body_bytes);
  if (record.offset_delta == 0) record.batch->base_timestamp = record.base_timestamp;
  if (record.offset_delta == 0 || record.timestamp_delta > 0) {
    atomic_max(&record.batch->max_timestamp, record.base_timestamp + record.timestamp_delta);
  }
}

FG_INLINE void write(const Parameters& p, int32_t position, Warp warp) {
  const Record record = record_at(p, position);
  Batch* batch = record.batch;
  const int32_t end = p.sums[position] - (p.sums[batch->first] - p.sizes[batch->first]);
  RecordWriter out{warp, p.output + batch->start + end - p.sizes[position]};
  out.put(record.body_bytes);
  put_body(p, record.row, record.timestamp_delta, record.offset_delta, out);
  const int64_t next_batch = batch + 1 < p.batches + p.batch_count ? batch[1].first : p.rows;
  if (position + 1 == next_batch && warp.is_first()) batch->length = end;
}

// Fills the room that an encode kernel leaves in front of each message, as for a schema's id.
struct Prefix {
  const int32_t* ends;
  uint8_t* messages;
  const uint8_t* bytes;
  int64_t length;
};

FG_INLINE void put_prefix(const Prefix& p, int32_t row) {
  const int32_t start = row == 0 ? 0 : p.ends[row - 1];
  for (int64_t at = 0; p.ends[row] > start && at < p.length; at++) p.messages[start + at] = p.bytes[at];
}

}  // namespace fg::frame

FG_KERNEL(route_rows, fg::frame::Parameters, fg::frame::route)
FG_KERNEL(order_rows, fg::frame::Parameters, fg::frame::order)
FG_KERNEL(measure_records, fg::frame::Parameters, fg::frame::measure)
FG_WARP_KERNEL(write_records, fg::frame::Parameters, fg::frame::write)
FG_KERNEL(prefix_messages, fg::frame::Prefix, fg::frame::put_prefix)
