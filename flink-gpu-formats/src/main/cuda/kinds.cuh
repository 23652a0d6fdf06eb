// The groups of Flink's logical types that the format kernels distinguish.
#pragma once

#include "kernel.cuh"

namespace fg::format {

// The order must match Kind.java. Kernels also compare kinds by it: `kind < ROW` means not nested.
enum Kind : int32_t {
  BOOLEAN, INTEGER, FLOATING, DECIMAL, STRING, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ,
  ROW, ARRAY, MAP,
};

constexpr int32_t NONE = -1;

}  // namespace fg::format
