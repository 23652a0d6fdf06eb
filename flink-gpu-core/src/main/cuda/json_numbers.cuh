// Converts the text of a token to a number, exactly as the JVM would. A function returns false
// where it cannot, and the host then converts the token.
#pragma once

#include "decimal.cuh"
#include "json_tokens.cuh"
#include "value.cuh"

namespace fg {

// 10^n lies in [significand, significand + 1) * 2^exponent. PowersOfTen.java makes the table.
struct PowerOfTen {
  uint64_t low;
  uint64_t high;
  int32_t exponent;
  int32_t is_exact;
};

// With a power of ten below MIN_POWER, any 19 digits round to zero; above MAX_POWER, to infinity.
constexpr int MIN_POWER = -343;
constexpr int MAX_POWER = 308;

constexpr uint64_t WORD_NAN = word("NaN");
constexpr uint64_t WORD_INFINITY = word("Infinity");

FG_INLINE bool read_whole_number(Input text, Number& number) {
  return read_number(text, number) && text.peek() == END;
}

// Finds the bits of the float nearest to a number's magnitude. It rounds the least and the greatest
// value that 19 digits and 128 bits of the power leave possible, and returns false if they differ.
// That happens only for a number very close to halfway between two floats.
FG_OUTLINE bool float_magnitude(Number number, int width, const PowerOfTen* powers, uint64_t& bits) {
  uint64_t leading = 0;
  bool more = false;
  int32_t exponent = number.exponent;
  for (int32_t index = 0; index < number.digit_count; index++) {
    const int digit = number.next_digit();
    if (leading < 1000000000000000000) {
      leading = leading * 10 + digit;
    } else {
      more |= digit != 0;
      exponent++;
    }
  }
  if (leading == 0 || exponent < MIN_POWER) {
    bits = 0;
    return true;
  }
  if (exponent > MAX_POWER) return false;
  const PowerOfTen power = powers[exponent - MIN_POWER];
  const Wide significand = wide(uint128(power.high) << 64 | power.low);
  const Wide greatest = multiply(significand + wide(!power.is_exact), leading + more);
  bits = nearest_float_bits(multiply(significand, leading), power.exponent, width);
  return bits == nearest_float_bits(greatest, power.exponent, width);
}

FG_INLINE bool parse_float(Input text, int width, const PowerOfTen* powers, Value& value) {
  const uint64_t infinity = width == 4 ? 0x7f800000 : 0x7ff0000000000000;
  Number number;
  uint64_t bits = infinity;
  if (read_whole_number(text, number)) {
    if (!float_magnitude(number, width, powers, bits)) return false;
  } else {
    // NaN and Infinity, which Flink's own sink writes in quotes.
    number.negative = text.take('-');
    if (!number.negative && text.take_word(WORD_NAN)) {
      bits |= infinity >> 1;
    } else if (!text.take_word(WORD_INFINITY)) {
      return false;
    }
    if (text.peek() != END) return false;
  }
  value = of_exact(bits | uint64_t(number.negative) << (8 * width - 1));
  return true;
}

FG_INLINE bool parse_integer(Input text, bool quoted, int width, const PowerOfTen* powers,
                             Value& value) {
  Number number;
  if (!read_whole_number(text, number)) return false;
  uint64_t magnitude = 0;
  if (number.is_integer) {
    if (number.digit_count > 19) return false;
    for (int32_t index = 0; index < number.digit_count; index++) {
      magnitude = magnitude * 10 + number.next_digit();
    }
  } else {
    // For INT and BIGINT only, Flink reads an unquoted fraction as a double and truncates it.
    uint64_t bits;
    if (quoted || width < 4 || !float_magnitude(number, 8, powers, bits)) return false;
    if (bit_cast<double>(bits) >= (width == 4 ? 2147483647.0 : 9e18)) return false;
    magnitude = uint64_t(bit_cast<double>(bits));
  }
  value = of_exact(number.negative ? -int128(magnitude) : int128(magnitude));
  return magnitude < (uint64_t(1) << (8 * width - 1)) + number.negative;
}

// Rounds half up. A number that is too large for the type is NULL, and no error.
FG_OUTLINE bool parse_decimal(Input text, int precision, int scale, Value& value) {
  Number number;
  if (!read_whole_number(text, number)) return false;
  const uint128 limit = power_of_ten(precision).low;
  const uint128 last_with_room = power_of_ten(precision - 1).low - 1;
  // The unscaled value has this many digits. Zeros make up for those that are not written.
  const int32_t kept = number.digit_count + number.exponent + scale;
  uint128 magnitude = 0;
  for (int32_t index = 0; index < kept && magnitude < limit; index++) {
    const int digit = index < number.digit_count ? number.next_digit() : 0;
    magnitude = magnitude > last_with_room ? limit : magnitude * 10 + digit;
  }
  if (kept >= 0 && kept < number.digit_count && number.next_digit() >= 5) magnitude++;
  value = magnitude < limit ? of_exact(unscaled({wide(magnitude), 0, number.negative})) : null_value();
  return true;
}

}  // namespace fg
