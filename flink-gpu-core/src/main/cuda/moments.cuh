// MOMENT and SQUARED_DEVIATIONS, from which a variance is computed exactly. Moments.java defines
// the sums, and MomentFunctions.java must give exactly the same results.
#pragma once

#include <math.h>

#include "call.cuh"

namespace fg {
namespace moments {

constexpr int DIGITS = 5;
constexpr int BAND_EXPONENTS = 32;
enum Index { COUNT, BANDED, BANDS, SQUARED_BANDS, VALUES, SQUARES = VALUES + DIGITS };

constexpr int FRACTION_BITS = 52;
// A double equals significand * 2^(biased exponent - EXPONENT_BIAS).
constexpr int EXPONENT_BIAS = 1023 + FRACTION_BITS;

// A number modulo 2^320 - 1, lowest digit first. Inverting its bits negates it.
struct Residue {
  uint64_t digits[DIGITS] = {};

  // Adds value * 2^(64 * place). A carry out of the highest digit goes into the lowest.
  FG_OUTLINE void add(int128 value, int place) {
    const bool subtracts = value < 0;
    if (subtracts) negate();
    add_unsigned(subtracts ? -uint128(value) : uint128(value), place);
    if (subtracts) negate();
  }

  FG_INLINE void add_unsigned(uint128 value, int place) {
    for (; value != 0; place++) {
      uint64_t& digit = digits[place % DIGITS];
      digit += uint64_t(value);
      value = (value >> 64) + (digit < uint64_t(value));
    }
  }

  FG_INLINE void negate() {
    for (uint64_t& digit : digits) digit = ~digit;
  }
};

// Returns one digit of the residue of number * 2^bits. The bits that wrap around overlap no others,
// since the number is shorter than a residue.
FG_INLINE uint64_t rotated_digit(Wide number, int bits, int place) {
  const int from = int(floor_mod(64 * place - bits, 64 * DIGITS));
  if (from < 256) return uint64_t((number >> from).low);
  return from == 256 ? 0 : uint64_t(number.low) << (64 * DIGITS - from);
}

FG_OUTLINE Value term(const Call& call) {
  const int index = int(call.integer(1));
  Decimal significand = decimal(as_exact(call[0]), 0);
  int exponent = 0;
  if (call.from.kind == FLOATING) {
    const int biased = int(call[0].low >> FRACTION_BITS & 0x7ff);
    if (biased == 0x7ff) return null_value();
    const uint64_t leading = uint64_t(1) << FRACTION_BITS;
    significand = {wide(call[0].low % leading + (biased == 0 ? 0 : leading)), 0, call.integer(0) < 0};
    exponent = biased == 0 ? 1 : biased;
  }
  const Wide magnitude = significand.magnitude;
  const int band = exponent / BAND_EXPONENTS;
  switch (index) {
    case COUNT: return of_exact(1);
    case BANDED: return of_exact(exponent != 0 && !is_zero(magnitude));
    case BANDS: return of_exact(band);
    case SQUARED_BANDS: return of_exact(band * band);
  }
  if (index >= SQUARES) {
    return of_exact(rotated_digit(multiply(magnitude, magnitude.low), 2 * exponent, index - SQUARES));
  }
  const int128 digit = rotated_digit(magnitude, exponent, index - VALUES);
  return of_exact(significand.negative ? -digit : digit);
}

// Returns the double nearest to a residue that is not negative, whose lowest digit is at index
// `lowest`.
FG_INLINE double nearest_double(const Residue& number, int lowest) {
  int top = DIGITS - 1;
  while (top > 1 && number.digits[(lowest + top) % DIGITS] == 0) top--;
  uint128 leading = uint128(number.digits[(lowest + top) % DIGITS]) << 64 |
                    number.digits[(lowest + top - 1) % DIGITS];
  if (leading == 0) return 0;
  // With more than 64 leading bits, the lowest can record for rounding whether any further bit is
  // set.
  for (int place = 0; place < top - 1; place++) leading |= number.digits[(lowest + place) % DIGITS] != 0;
  return bit_cast<double>(nearest_float_bits(wide(leading), 64 * (top - 1), 8));
}

FG_OUTLINE Value squared_deviations(const Call& call) {
  const int64_t count = call.integer(COUNT), banded = call.integer(BANDED), bands = call.integer(BANDS);
  if (count <= 0 || banded < 0) return null_value();
  // The sum of (band - lower) * (band - lower - 1) is zero only if each of its terms is.
  const int64_t lower = banded == 0 ? 0 : bands / banded;
  if (call.integer(SQUARED_BANDS) + lower * (lower + 1) * banded != (2 * lower + 1) * bands) {
    return null_value();
  }

  Residue values, squares, difference;
  for (int place = 0; place < DIGITS; place++) {
    values.add(as_exact(call[VALUES + place]), place);
    squares.add(as_exact(call[SQUARES + place]), place);
  }
  for (int product = 0; product < DIGITS * DIGITS; product++) {
    const int one = product / DIGITS, other = product % DIGITS;
    difference.add_unsigned(uint128(values.digits[one]) * values.digits[other], one + other);
  }
  difference.negate();
  for (int place = 0; place < DIGITS; place++) {
    difference.add_unsigned(uint128(squares.digits[place]) * uint64_t(count), place);
  }

  // The squares of one band begin a whole digit above those of the band below.
  static_assert(2 * BAND_EXPONENTS == 64);
  const int lowest = int(floor_mod(lower, DIGITS));
  const bool negative = int64_t(difference.digits[(lowest + DIGITS - 1) % DIGITS]) < 0;
  if (negative) difference.negate();
  const double magnitude = nearest_double(difference, lowest);
  if (magnitude == 0) return of_float(0, 8);
  const int exponent = banded == 0 ? 0 : 64 * int(lower) - 2 * EXPONENT_BIAS;
  return of_float(ldexp((negative ? -magnitude : magnitude) / double(count), exponent), 8);
}

}  // namespace moments
}  // namespace fg
