// The kernel `write_text`. The expression kernel leaves each row's text as a Span, and this copies
// the Spans into a column of STRING, BYTES or ARRAY<STRING>.
#pragma once

#include "value.cuh"

namespace fg {

struct TextColumn {
  int64_t rows;
  const Span* values;
  // Prefix sums with one entry more than there are rows. They may wrap around, so only their
  // differences count.
  const uint32_t* bytes_before;
  const uint32_t* elements_before;  // Null unless each value is a list of Spans.
  int32_t* list_offsets;
  int32_t* offsets;
  uint8_t* data;
};

FG_INLINE void write_text_row(const TextColumn& column, int32_t row) {
  const Span* parts = column.values + row;
  int32_t first = row, count = 1;
  if (column.elements_before != nullptr) {
    first = int32_t(column.elements_before[row] - column.elements_before[0]);
    count = int32_t(parts->length);
    parts = reinterpret_cast<const Span*>(parts->address);
    column.list_offsets[row + 1] = first + count;
    if (row == 0) column.list_offsets[0] = 0;
  }
  if (row == 0) column.offsets[0] = 0;
  int32_t at = int32_t(column.bytes_before[row] - column.bytes_before[0]);
  for (int32_t index = 0; index < count; index++) {
    const Span part = parts[index];
    for (int32_t byte = 0; byte < part.length; byte++) {
      column.data[at++] = reinterpret_cast<const uint8_t*>(part.address)[byte];
    }
    column.offsets[first + index + 1] = at;
  }
}

}  // namespace fg
