// Gregorian dates as days since 1970.
#pragma once

#include "kernel.cuh"

namespace fg {

// Returns a date as days since 1970. A month above 12 lies in a later year.
FG_OUTLINE int32_t days_of(int32_t year, int32_t month, int32_t day) {
  // Years that begin in March end with their leap day.
  const int32_t months = 12 * (year + 400) + month - 3, years = months / 12;
  constexpr int32_t BEFORE_1970 = 719468 + 146097;
  return 365 * years + years / 4 - years / 100 + years / 400 + (153 * (months % 12) + 2) / 5 +
         day - 1 - BEFORE_1970;
}

FG_INLINE int32_t month_length(int32_t year, int32_t month) {
  return days_of(year, month + 1, 1) - days_of(year, month, 1);
}

}  // namespace fg
