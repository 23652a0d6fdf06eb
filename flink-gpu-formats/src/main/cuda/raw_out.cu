// Encodes the one STRING or BYTES column of Flink's raw format, by copying each value. This is the
// smallest encode kernel; rows.cuh explains what it builds on.
#include "rows.cuh"

namespace fg::format {

struct RawOut {
  const Parameters& p;
  Writer& out;

  // Leaves a NULL to Flink's serializer, which returns null for it instead of a message.
  FG_INLINE bool write(int32_t row) {
    const Node& column = p.nodes[1];  // Node 0 is the row.
    if (column.is_null(row) || column.size(row) > MAX_VALUE_BYTES) return false;
    out.put(column.bytes(row));
    return true;
  }
};

}  // namespace fg::format

FG_KERNEL(encode_raw, fg::format::Parameters, fg::format::encode<fg::format::RawOut>)
