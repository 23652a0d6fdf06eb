// The kinds of columns that formats tell apart.
#pragma once

#include "kernel.cuh"

namespace fg::format {

// The same order as in Kind.java.
enum Kind : int32_t {
  BOOLEAN, INTEGER, FLOATING, DECIMAL, STRING, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ,
  ROW, ARRAY, MAP,
};

constexpr int32_t NONE = -1;

}  // namespace fg::format
