// Decodes messages of Flink's raw format, each of which is the value of the one column. This is the
// smallest decode kernel; columns.cuh explains what it builds on.
#include "columns.cuh"

namespace fg::format {

// The node of the one column. Node 0 is the message.
constexpr int32_t COLUMN = 1;

// p.settings[0], which RawMessageFormat.java writes, says whether numbers are big-endian.
class Raw : public Columns {
 public:
  using Columns::Columns;

  FG_INLINE Status read() {
    // A tombstone is a row whose value is NULL, so there is nothing to write.
    if (is_tombstone) return DECODED;
    const Node& node = p.nodes[COLUMN];
    const int32_t length = int32_t(in.end - in.at);
    if (node.kind == STRING || node.kind == BYTES) {
      put_text(COLUMN, message, Bytes{in.at, length});
      return DECODED;
    }
    // A number or a boolean of the wrong size is an error, which Flink's deserializer reports.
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

// RawMessageFormat.java finds the kernel by this name.
FG_KERNEL(decode_raw, fg::format::Parameters, fg::format::Columns::decode<fg::format::Raw>)
