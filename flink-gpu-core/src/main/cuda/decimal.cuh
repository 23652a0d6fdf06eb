// Decimal arithmetic as Flink does it with BigDecimal: exact, then rounded half up. cuDF's own
// truncates and wraps around.
#pragma once

#include "wide.cuh"

namespace fg {

constexpr int MAX_DECIMAL_DIGITS = 38;

// The number (-1)^negative * magnitude / 10^scale.
struct Decimal {
  Wide magnitude;
  int scale;
  bool negative;
};

FG_INLINE Decimal decimal(int128 unscaled, int scale) {
  return {wide(unscaled < 0 ? -uint128(unscaled) : uint128(unscaled)), scale, unscaled < 0};
}

// Returns the signed unscaled value. The magnitude must fit 127 bits.
FG_INLINE int128 unscaled(Decimal a) {
  return int128(a.negative ? -a.magnitude.low : a.magnitude.low);
}

// Gives two numbers of at most 38 digits the larger of their scales.
FG_INLINE void align(Decimal& a, Decimal& b) {
  Decimal& coarser = a.scale < b.scale ? a : b;
  const int scale = a.scale < b.scale ? b.scale : a.scale;
  coarser.magnitude = append_zeros(coarser.magnitude, scale - coarser.scale);
  coarser.scale = scale;
}

FG_OUTLINE Decimal add(Decimal a, Decimal b) {
  align(a, b);
  if (a.negative == b.negative) return {a.magnitude + b.magnitude, a.scale, a.negative};
  if (a.magnitude < b.magnitude) return {b.magnitude - a.magnitude, a.scale, b.negative};
  return {a.magnitude - b.magnitude, a.scale, a.negative};
}

FG_INLINE Decimal negate(Decimal a) { return {a.magnitude, a.scale, !a.negative}; }

FG_INLINE Decimal multiply(Decimal a, Decimal b) {
  return {multiply(a.magnitude, b.magnitude.low), a.scale + b.scale, a.negative != b.negative};
}

FG_OUTLINE int count_digits(Wide value) {
  // 1233 / 4096 is just below log10(2), so the estimate is right or one too small.
  const int estimate = bit_length(value) * 1233 >> 12;
  return estimate + !(value < power_of_ten(estimate));
}

FG_OUTLINE Decimal drop_digits(Decimal a, int digits) {
  Wide magnitude = wide(0);
  if (digits <= 2 * MAX_DECIMAL_DIGITS + 1) {
    const Wide unit = power_of_ten(digits);
    const Division parts = divide(a.magnitude, unit);
    magnitude = parts.quotient + wide(!(parts.remainder < unit - parts.remainder));
  }
  return {magnitude, a.scale - digits, a.negative};
}

// Returns the quotient to 38 significant digits. The divisor must not be 0.
FG_OUTLINE Decimal divide(Decimal a, Decimal b) {
  if (is_zero(a.magnitude)) return a;
  // With these zeros the dividend has at most 77 digits, and the quotient 39 or 40.
  const int zeros = MAX_DECIMAL_DIGITS + 1 + count_digits(b.magnitude) - count_digits(a.magnitude);
  const Wide quotient = divide(append_zeros(a.magnitude, zeros), b.magnitude).quotient;
  return drop_digits({quotient, a.scale - b.scale + zeros, a.negative != b.negative},
                     count_digits(quotient) - MAX_DECIMAL_DIGITS);
}

// Computes a % b. Returns false where BigDecimal fails: if the integer quotient has over 38 digits
// before its trailing zeros.
FG_OUTLINE bool remainder(Decimal a, Decimal b, Decimal& result) {
  align(a, b);
  const Division parts = divide(a.magnitude, b.magnitude);
  result = {parts.remainder, a.scale, a.negative};
  const int excess = count_digits(parts.quotient) - MAX_DECIMAL_DIGITS;
  return excess <= 0 || is_zero(divide(parts.quotient, power_of_ten(excess)).remainder);
}

// Rounds half up to DECIMAL(precision, scale). Returns false if the number is too large for it.
FG_OUTLINE bool rescale(Decimal a, int precision, int scale, int128& result) {
  if (a.scale > scale) a = drop_digits(a, a.scale - scale);
  if (!is_zero(a.magnitude)) {
    if (count_digits(a.magnitude) + scale - a.scale > precision) return false;
    a.magnitude = append_zeros(a.magnitude, scale - a.scale);
  }
  result = unscaled(a);
  return true;
}

FG_INLINE Decimal truncate(Decimal a, int digits) {
  return {divide(a.magnitude, power_of_ten(digits)).quotient, a.scale - digits, a.negative};
}

// Returns the nearest float (width 4) or double (width 8). The scale must not be negative.
FG_OUTLINE double nearest_float(Decimal a, int width) {
  if (is_zero(a.magnitude)) return 0;
  const Wide divisor = power_of_ten(a.scale);
  // The quotient gets more than 64 bits, so its lowest bit can record a remainder for rounding.
  const int wanted = 66 + bit_length(divisor) - bit_length(a.magnitude);
  const int shift = wanted > 0 ? wanted : 0;
  Division parts = divide(a.magnitude << shift, divisor);
  parts.quotient.low |= !is_zero(parts.remainder);
  const uint64_t bits = nearest_float_bits(parts.quotient, -shift, width);
  const double magnitude = width == 4 ? bit_cast<float>(uint32_t(bits)) : bit_cast<double>(bits);
  return a.negative ? -magnitude : magnitude;
}

}  // namespace fg
