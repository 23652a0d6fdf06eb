// For the encode kernels of JSON and CSV: formats values as text, as Flink's serializers do.
#pragma once

#include "calendar.cuh"
#include "number_text.cuh"
#include "rows.cuh"

namespace fg::format {

struct Spelling {
  bool plain_decimals;
  bool iso_timestamps;
  bool whole_seconds;  // Drops the fraction of a TIME.
};

// The text of a value that is neither a STRING nor BYTES.
struct Scalar {
  uint8_t bytes[48];
  int32_t length;
};

// BigDecimal.stripTrailingZeros().toString(), without the sign.
FG_INLINE void put_stripped(Writer& out, Decimal number) {
  if (is_zero(number.magnitude)) number.scale = 0;
  for (Division tenth = divide(number.magnitude, wide(10));
       !is_zero(number.magnitude) && is_zero(tenth.remainder); tenth = divide(number.magnitude, wide(10))) {
    number.magnitude = tenth.quotient;
    number.scale--;
  }
  const int behind_first = is_zero(number.magnitude) ? 0 : count_digits(number.magnitude) - 1;
  const int power = behind_first - number.scale;
  const bool plain = number.scale >= 0 && power >= -6;
  put_decimal(out, number.magnitude, plain ? number.scale : behind_first);
  if (plain) return;
  out.put('E');
  out.put(power < 0 ? '-' : '+');
  out.put_number(power < 0 ? -power : power, 1);
}

FG_INLINE bool put_date(Writer& out, int64_t days) {
  if (!is_known_day(days)) return false;
  const Date date = date_of(days);
  out.put_number(date.year, 4);
  out.put('-');
  out.put_number(date.month, 2);
  out.put('-');
  out.put_number(date.day, 2);
  return true;
}

// Writes a time of day, with a fraction of a second that has no trailing zeros.
FG_INLINE bool put_time(Writer& out, int64_t millis, uint64_t nanos) {
  if (millis < 0 || millis >= DAY_MILLIS || nanos >= 1000000) return false;
  out.put_number(millis / 3600000, 2);
  out.put(':');
  out.put_number(millis / 60000 % 60, 2);
  out.put(':');
  out.put_number(millis / 1000 % 60, 2);
  uint64_t fraction = millis % 1000 * 1000000 + nanos;
  if (fraction == 0) return true;
  int digits = 9;
  for (; fraction % 10 == 0; fraction /= 10) digits--;
  out.put('.');
  out.put_number(fraction, digits);
  return true;
}

FG_INLINE bool put_scalar(Writer& out, const Node& node, Value value, Spelling spelling) {
  const int64_t whole = int64_t(value.low);
  switch (node.kind) {
    case BOOLEAN: out.put_word(whole ? WORD_TRUE : WORD_FALSE); return true;
    case INTEGER:
      if (whole < 0) out.put('-');
      out.put_number(whole < 0 ? -value.low : value.low, 1);
      return true;
    case FLOATING: {
      const double number = as_double(of_float_bits(value, node.width));
      Decimal digits{wide(0), 0, number < 0};
      if (is_finite(number) && !shortest_digits(number, node.width, digits)) return false;
      put_float(out, number, digits);
      return true;
    }
    case DECIMAL: {
      const Decimal number = decimal(as_exact(value), node.scale);
      if (number.negative) out.put('-');
      spelling.plain_decimals ? put_decimal(out, number.magnitude, number.scale) : put_stripped(out, number);
      return true;
    }
    case DATE: return put_date(out, whole);
    case TIME: return put_time(out, spelling.whole_seconds ? whole / 1000 * 1000 : whole, 0);
    default:
      if (!put_date(out, floor_div(value.high, DAY_MILLIS))) return false;
      out.put(spelling.iso_timestamps ? 'T' : ' ');
      if (!put_time(out, floor_mod(value.high, DAY_MILLIS), value.low)) return false;
      if (node.kind == TIMESTAMP_LTZ) out.put('Z');
      return true;
  }
}

FG_OUTLINE bool to_scalar(const Node& node, int32_t row, Spelling spelling, Scalar& text) {
  Writer out{text.bytes};
  const bool known = put_scalar(out, node, node.value(row), spelling);
  text.length = int32_t(out.length);
  return known;
}

template <typename Out>
FG_INLINE void put_base64(Out& out, Value bytes) {
  for (int64_t at = 0; at < bytes.high; at += 3) {
    uint32_t bits = 0;
    for (int index = 0; index < 3; index++) {
      bits = bits << 8 | (at + index < bytes.high ? as_bytes(bytes)[at + index] : 0);
    }
    for (int index = 0; index < 4; index++) {
      const int digit = bits >> (18 - 6 * index) & 63;
      out.put(at + index > bytes.high ? '='
              : digit < 26            ? 'A' + digit
              : digit < 52            ? 'a' + digit - 26
              : digit < 62            ? '0' + digit - 52
              : digit == 62           ? '+'
                                      : '/');
    }
  }
}

}  // namespace fg::format
