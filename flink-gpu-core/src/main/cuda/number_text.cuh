// The casts between text and numbers or booleans.
#pragma once

#include "call.cuh"
#include "float_digits.cuh"
#include "json_numbers.cuh"

namespace fg {

constexpr int LOW_DIGITS = 19;

// Writes a decimal with a point before its last `scale` digits, and at least one digit before the
// point.
FG_OUTLINE void put_decimal(Writer& out, Wide magnitude, int scale) {
  const Division halves = divide(magnitude, power_of_ten(LOW_DIGITS));
  uint8_t digits[2 * LOW_DIGITS + 1];
  Writer all{digits};
  all.put_number(uint64_t(halves.quotient.low), LOW_DIGITS + 1);
  all.put_number(uint64_t(halves.remainder.low), LOW_DIGITS);
  const int point = int(sizeof digits) - scale;
  int first = 0;
  while (first < point - 1 && digits[first] == '0') first++;
  out.put(digits + first, point - first);
  if (scale > 0) out.put('.');
  out.put(digits + point, scale);
}

FG_OUTLINE Value exact_to_text(const Call& call) {
  const Decimal number = decimal(as_exact(call[0]), call.from.scale);
  Writer out;
  while (call.pass(out)) {
    if (number.negative) out.put('-');
    put_decimal(out, number.magnitude, number.scale);
  }
  return out.text();
}

FG_INLINE bool is_finite(double number) { return number - number == 0; }

// Writes a number as Double.toString does. `number` has the shortest digits of a finite value, and
// only the sign of any other.
FG_OUTLINE void put_float(Writer& out, double value, Decimal number) {
  if (number.negative) out.put('-');
  if (!is_finite(value)) {
    out.put_word(value != value ? WORD_NAN : WORD_INFINITY);
    return;
  }
  const int power = is_zero(number.magnitude) ? 0 : count_digits(number.magnitude) - 1 - number.scale;
  const bool plain = power >= -3 && power < 7;
  // There is always a digit behind the point.
  const int scale = plain ? number.scale : number.scale + power, zeros = scale < 1 ? 1 - scale : 0;
  put_decimal(out, append_zeros(number.magnitude, zeros), scale + zeros);
  if (plain) return;
  out.put('E');
  if (power < 0) out.put('-');
  out.put_number(power < 0 ? -power : power, 1);
}

FG_OUTLINE Value float_to_text(const Call& call) {
  const double value = as_double(call[0]);
  Decimal number{wide(0), 0, value < 0};
  if (is_finite(value) && !shortest_digits(value, call.from.width, number)) return deferred();
  Writer out;
  while (call.pass(out)) put_float(out, value, number);
  return out.text();
}

FG_INLINE Input without_blanks(Value text) {
  Input in = as_input(text);
  while (in.take(' ')) {}
  while (in.at < in.end && in.end[-1] == ' ') in.end--;
  return in;
}

// integer_from_text, fraction_from_text and boolean_from_text return `invalid` where Flink is sure
// to throw.

// Casts text to an integer. Flink truncates a fraction.
FG_OUTLINE Value integer_from_text(const Call& call, Value invalid) {
  Input in = without_blanks(call[0]);
  const bool negative = !in.take('+') && in.take('-');
  if (in.peek() == END) return invalid;
  const uint128 limit = (uint128(1) << (8 * call.to.width - 1)) + negative;
  uint128 magnitude = 0;
  while (is_digit(in.peek()) && magnitude < limit) magnitude = magnitude * 10 + (in.next() - '0');
  if (in.take('.')) skip_digits(in);
  if (in.peek() != END || magnitude >= limit) return invalid;
  return of_exact(negative ? -int128(magnitude) : int128(magnitude));
}

// Casts text to a FLOAT, DOUBLE or DECIMAL. The second argument is the table of powers of ten.
FG_OUTLINE Value fraction_from_text(const Call& call, Value invalid) {
  Input in = without_blanks(call[0]);
  const int first = in.peek(), letter = first | 0x20;
  if (first == END) return invalid;
  // Flink reads one stray letter as the decimal 0, but not a word.
  if (letter >= 'a' && letter <= 'z' && first != 'N' && first != 'I' && letter != 'e' &&
      in.end - in.at > 1 && in.at[1] > ' ') {
    return invalid;
  }
  // Skip a plus sign and leading zeros, which the JSON number parser below does not accept.
  if (in.take('+') && !is_digit(in.peek())) return deferred();
  while (in.end - in.at > 1 && in.at[0] == '0' && is_digit(in.at[1])) in.at++;

  Value value;
  if (call.to.kind == FLOATING) {
    if (!parse_float(in, call.to.width, call.table<PowerOfTen>(1), value)) return deferred();
    return of_float_bits(value, call.to.width);
  }
  // For a short text, Flink counts the digits as they are written, leading zeros included, and its
  // rounding has limits. Rows where either could matter are deferred.
  Number number;
  const int whole_digits = call.to.precision - call.to.scale;
  if (!read_whole_number(in, number) || number.exponent > 0 || number.exponent < -18 ||
      (in.at - without_blanks(call[0]).at) + number.digit_count + number.exponent > whole_digits ||
      !parse_decimal(in, call.to.precision, call.to.scale, value) || value.is_null) {
    return deferred();
  }
  return value;
}

constexpr uint64_t WORD_YES = word("yes");
constexpr uint64_t WORD_NO = word("no");

FG_OUTLINE Value boolean_from_text(const Call& call, Value invalid) {
  if (call[0].high > 5) return invalid;
  uint64_t text = 0;
  for (int at = 0; at < call[0].high; at++) {
    const int byte = as_bytes(call[0])[at];
    if (byte == 0) return invalid;
    text |= uint64_t(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) << 8 * at;
  }
  if (text == WORD_TRUE || text == WORD_YES || text == 't' || text == 'y' || text == '1') {
    return of_exact(true);
  }
  const bool no = text == WORD_FALSE || text == WORD_NO || text == 'f' || text == 'n' || text == '0';
  return no ? of_exact(false) : invalid;
}

}  // namespace fg
