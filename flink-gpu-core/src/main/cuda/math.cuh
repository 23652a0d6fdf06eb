// The mathematical functions, and the casts from floating-point to exact numbers.
#pragma once

#include <math.h>

#include "number_text.cuh"

namespace fg {

FG_OUTLINE Value absolute(const Call& call) {
  if (call.from.kind == FLOATING) return of_float(fabs(as_double(call[0])), 8);
  const int128 value = as_exact(call[0]), magnitude = value < 0 ? -value : value;
  return call.from.kind == DECIMAL ? of_exact(magnitude) : of_integer(uint64_t(magnitude), call.to.width);
}

FG_OUTLINE Value round_whole(const Call& call, bool up) {
  if (call.from.kind == FLOATING) {
    return of_float(up ? ceil(as_double(call[0])) : floor(as_double(call[0])), 8);
  }
  const Decimal number = decimal(as_exact(call[0]), 0);
  const Division parts = divide(number.magnitude, power_of_ten(call.from.scale));
  const bool outward = up != number.negative && !is_zero(parts.remainder);
  return to_decimal({parts.quotient + wide(outward), 0, number.negative}, call.to.precision, call.to.scale);
}

// ROUND. Flink rounds the decimal digits that the number prints as a double, even for a FLOAT.
FG_OUTLINE Value round_half_up(const Call& call) {
  const int64_t digits = call.integer(1);
  if (digits < -MAX_DECIMAL_DIGITS || digits > MAX_DECIMAL_DIGITS) return deferred();
  const double value = as_double(call[0]);
  Decimal number = decimal(as_exact(call[0]), call.from.scale);
  if (call.from.kind == FLOATING && (!is_finite(value) || !shortest_digits(value, 8, number))) {
    return deferred();
  }
  const bool unchanged = number.scale <= digits;
  if (!unchanged) number = drop_digits(number, number.scale - int(digits));
  if (call.from.kind == DECIMAL) return to_decimal(number, call.to.precision, call.to.scale);
  if (call.from.kind == FLOATING && unchanged) return of_float(value == 0 ? 0 : value, 8);
  if (number.scale < 0) number = {append_zeros(number.magnitude, -number.scale), 0, number.negative};
  if (call.from.kind == INTEGER) return of_integer(uint64_t(unscaled(number)), call.to.width);
  return of_float(nearest_float(number, call.to.width), 8);
}

// Casts a floating-point number to a decimal or an integer. As in Java, a cast to an integer
// saturates at the range of an int or a long.
FG_OUTLINE Value float_to_exact(const Call& call) {
  const double value = as_double(call[0]);
  if (call.to.kind == DECIMAL) {
    Decimal number;
    if (!is_finite(value) || !shortest_digits(value, 8, number)) return deferred();
    return to_decimal(number, call.to.precision, call.to.scale);
  }
  const int64_t most = call.to.width == 8 ? INT64_MAX : INT32_MAX;
  const double limit = call.to.width == 8 ? 9223372036854775808.0 : 2147483648.0;
  const int64_t whole = value != value ? 0 : value >= limit ? most : value <= -limit ? -most - 1 : int64_t(value);
  return of_integer(whole, call.to.width);
}

// The number high + low, which has twice the digits of a double.
struct Doubled {
  double high, low;
};

FG_INLINE Doubled operator*(Doubled a, Doubled b) {
  const double product = a.high * b.high;
  const double error = fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high);
  const double high = product + error;
  return {high, error - (high - product)};
}

FG_OUTLINE double power(double base, double exponent) {
  if (exponent != exponent || (fabs(base) == 1 && !is_finite(exponent))) return NAN;
  if (exponent == 0.5 && base > 0) return sqrt(base);
  const double rough = pow(base, exponent), count = fabs(exponent);
  if (count > 1024 || count != floor(count) || !(fabs(rough) > 1e-250 && fabs(rough) < 1e250)) return rough;
  // With an integer exponent, the JVM's result is exact where a double can hold it, and CUDA's need
  // not be.
  Doubled result{1, 0}, square{base, 0};
  for (int rest = int(count); rest != 0; rest >>= 1, square = square * square) {
    if (rest & 1) result = result * square;
  }
  if (exponent >= 0) return result.high;
  const double inverse = 1 / result.high;
  return inverse + inverse * (fma(-inverse, result.high, 1.0) - inverse * result.low);
}

}  // namespace fg
