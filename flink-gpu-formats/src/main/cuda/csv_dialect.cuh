// The options of Flink's csv format.
#pragma once

#include "kernel.cuh"

namespace fg::format {

// CsvDialect.java writes this struct, followed by the separator and the text for NULL. The
// delimiter, the quote and the escape are different ASCII characters, or NO_CHARACTER if not set.
struct Dialect {
  int32_t delimiter;
  int32_t quote;
  int32_t escape;
  int32_t allows_comments;
  int32_t separator_length;  // Of the text between the elements of an ARRAY or a ROW. Positive.
  int32_t null_length;       // Of the text for NULL; negative where there is none.
  int32_t is_lenient;
  int32_t has_plain_decimals;

  FG_INLINE const uint8_t* separator() const { return reinterpret_cast<const uint8_t*>(this + 1); }
  FG_INLINE const uint8_t* null_text() const { return separator() + separator_length; }
};

constexpr int32_t NO_CHARACTER = 256;

}  // namespace fg::format
