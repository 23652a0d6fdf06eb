// Unsigned integers of 256 bits, for exact decimal arithmetic and correctly rounded floats.
#pragma once

#include "kernel.cuh"

namespace fg {

struct Wide {
  uint128 low;
  uint128 high;
};

FG_INLINE Wide wide(uint128 value) { return {value, 0}; }

FG_INLINE bool is_zero(Wide a) { return (a.low | a.high) == 0; }

FG_INLINE bool operator<(Wide a, Wide b) {
  return a.high != b.high ? a.high < b.high : a.low < b.low;
}

FG_INLINE Wide operator+(Wide a, Wide b) {
  const uint128 low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low)};
}

FG_INLINE Wide operator-(Wide a, Wide b) {
  return {a.low - b.low, a.high - b.high - (a.low < b.low)};
}

// Both shift operators take 0 to 255 bits.
FG_INLINE Wide operator<<(Wide a, int bits) {
  if (bits >= 128) return {0, a.low << (bits - 128)};
  return bits == 0 ? a : Wide{a.low << bits, a.high << bits | a.low >> (128 - bits)};
}

FG_INLINE Wide operator>>(Wide a, int bits) {
  if (bits >= 128) return {a.high >> (bits - 128), 0};
  return bits == 0 ? a : Wide{a.low >> bits | a.high << (128 - bits), a.high >> bits};
}

FG_INLINE int bit_length(uint128 a) {
  const uint64_t high = uint64_t(a >> 64);
  if (high != 0) return 128 - leading_zeros(high);
  return a == 0 ? 0 : 64 - leading_zeros(uint64_t(a));
}

FG_INLINE int bit_length(Wide a) {
  return a.high != 0 ? 128 + bit_length(a.high) : bit_length(a.low);
}

// The product must fit 256 bits.
FG_OUTLINE Wide multiply(Wide a, uint128 b) {
  const uint128 a0 = uint64_t(a.low), a1 = a.low >> 64, b0 = uint64_t(b), b1 = b >> 64;
  return Wide{a0 * b0, a1 * b1 + a.high * b} + (wide(a0 * b1) << 64) + (wide(a1 * b0) << 64);
}

struct Division {
  Wide quotient;
  Wide remainder;
};

// The divisor must not be 0.
FG_OUTLINE Division divide(Wide dividend, Wide divisor) {
  if (bit_length(dividend) <= 64 && bit_length(divisor) <= 64) {
    const uint64_t a = uint64_t(dividend.low), b = uint64_t(divisor.low);
    return {wide(a / b), wide(a % b)};
  }
  Wide quotient = wide(0);
  for (int shift = bit_length(dividend) - bit_length(divisor); shift >= 0; shift--) {
    const Wide part = divisor << shift;
    quotient = quotient << 1;
    if (!(dividend < part)) {
      dividend = dividend - part;
      quotient.low |= 1;
    }
  }
  return {quotient, dividend};
}

// Returns value * 10^digits, which must fit 256 bits.
FG_OUTLINE Wide append_zeros(Wide value, int digits) {
  while (digits > 0) {
    uint64_t factor = 1;
    for (int step = 0; step < 19 && digits > 0; step++, digits--) factor *= 10;
    value = multiply(value, factor);
  }
  return value;
}

FG_INLINE Wide power_of_ten(int exponent) { return append_zeros(wide(1), exponent); }

// Returns the bits of the positive float (width 4) or double (width 8) nearest to value *
// 2^exponent, with ties to even. The value must have 1 to 254 bits.
FG_OUTLINE uint64_t nearest_float_bits(Wide value, int exponent, int width) {
  const int fraction_bits = width == 4 ? 23 : 52;
  const int max_exponent = width == 4 ? 127 : 1023;
  int top = bit_length(value) - 1 + exponent;
  if (top > max_exponent) return uint64_t(2 * max_exponent + 1) << fraction_bits;
  if (top < 1 - max_exponent) top = 1 - max_exponent;

  const int dropped = top - fraction_bits - exponent;
  if (dropped > 255) return 0;
  uint64_t significand = uint64_t((dropped > 0 ? value >> dropped : value << -dropped).low);
  if (dropped > 0) {
    const Wide rest = value - (wide(significand) << dropped);
    const Wide half = wide(1) << (dropped - 1);
    if (half < rest || (!(rest < half) && (significand & 1))) significand++;
  }
  // The leading bit of a normal number adds one to the exponent, as does a carry out of rounding.
  return (uint64_t(top + max_exponent - 1) << fraction_bits) + significand;
}

}  // namespace fg
