// Decodes messages of Flink's raw format into one column. columns.cuh says how.
#include "columns.cuh"

namespace fg::format {

constexpr int32_t COLUMN = 1;

// The one setting says whether numbers are big-endian.
class Raw : public Columns {
 public:
  using Columns::Columns;

  FG_INLINE Status read() {
    if (is_tombstone) return DECODED;
    const Node& node = p.nodes[COLUMN];
    const int32_t length = int32_t(in.end - in.at);
    if (node.kind == STRING || node.kind == BYTES) {
      put_text(COLUMN, message, Bytes{in.at, length});
      return DECODED;
    }
    if (length != node.width) return FLAGGED;
    uint64_t bits = 0;
    for (int32_t index = 0; index < length; index++) {
      bits = bits << 8 | in.at[p.settings[0] ? index : length - 1 - index];
    }
    put_value(COLUMN, message, of_exact(node.kind == BOOLEAN ? bits != 0 : bits));
    return DECODED;
  }
};

}  // namespace fg::format

FG_KERNEL(decode_raw, fg::format::Parameters, fg::format::Columns::decode<fg::format::Raw>)
