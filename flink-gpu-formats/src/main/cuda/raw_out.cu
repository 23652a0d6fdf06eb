// Writes the one STRING or BYTES column of Flink's raw format. rows.cuh says how.
#include "rows.cuh"

namespace fg::format {

struct RawOut {
  const Parameters& p;
  Writer& out;

  // A NULL gives no message at all, which is left to Flink.
  FG_INLINE bool write(int32_t row) {
    const Node& column = p.nodes[1];
    if (column.is_null(row) || column.size(row) > MAX_VALUE_BYTES) return false;
    out.put(column.bytes(row));
    return true;
  }
};

}  // namespace fg::format

FG_KERNEL(encode_raw, fg::format::Parameters, fg::format::encode<fg::format::RawOut>)
