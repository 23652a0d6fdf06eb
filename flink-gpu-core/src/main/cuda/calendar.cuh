// The Gregorian calendar and time zones, with the rules of Flink's DateTimeUtils.
#pragma once

#include "call.cuh"
#include "days.cuh"

namespace fg {

constexpr int64_t DAY_MILLIS = 86400000;

// Days since 1970. FIRST_DAY is 0001-01-01 and LAST_DAY is 9999-12-31. FIRST_GREGORIAN_DAY is
// 1583-01-01, before which some of Flink's functions use the Julian calendar.
constexpr int64_t FIRST_DAY = -719162;
constexpr int64_t LAST_DAY = 2932896;
constexpr int64_t FIRST_GREGORIAN_DAY = -141349;

// The order must match DateUnit.java.
enum DateUnit { MILLENNIUM, CENTURY, DECADE, YEAR, QUARTER, MONTH, WEEK, DAY, DOY, DOW, ISODOW, ISOYEAR };

struct Date {
  int32_t year, month, day;
};

FG_INLINE bool is_known_day(int64_t days) { return days >= FIRST_DAY && days <= LAST_DAY; }

FG_OUTLINE Date date_of(int64_t days) {
  // This estimate is the right year or the one before it.
  int32_t year = int32_t((days - FIRST_DAY) * 400 / 146097);
  while (days_of(year + 1, 1, 1) <= days) year++;
  int32_t month = int32_t(days - days_of(year, 1, 1)) / 31 + 1;
  if (days_of(year, month + 1, 1) <= days) month++;
  return {year, month, int32_t(days - days_of(year, month, 0))};
}

// Returns the day of the week, with 0 for Monday.
FG_INLINE int32_t weekday(int64_t days) { return int32_t(floor_mod(days + 3, 7)); }

FG_OUTLINE Value date_field(const Call& call) {
  const int64_t days = call.integer(0);
  if (!is_known_day(days)) return deferred();
  const Date date = date_of(days);
  // A week belongs to the year of its Thursday.
  const int64_t thursday = days - weekday(days) + 3;
  switch (call.integer(1)) {
    case MILLENNIUM: return of_exact((date.year + 999) / 1000);
    case CENTURY: return of_exact((date.year + 99) / 100);
    case DECADE: return of_exact(date.year / 10);
    case YEAR: return of_exact(date.year);
    case QUARTER: return of_exact((date.month + 2) / 3);
    case MONTH: return of_exact(date.month);
    case WEEK: return of_exact((thursday - days_of(date_of(thursday).year, 1, 1)) / 7 + 1);
    case DAY: return of_exact(date.day);
    case DOY: return of_exact(days - days_of(date.year, 1, 0));
    case DOW: return of_exact(weekday(days + 1) + 1);
    case ISODOW: return of_exact(weekday(days) + 1);
    default: return of_exact(date_of(thursday).year);
  }
}

// DATE_FLOOR, or DATE_CEIL if `up`. For some units Flink's CEIL moves a date that is already at the
// start of the unit on to the next one, and for others it does not.
FG_OUTLINE Value round_date(const Call& call, bool up) {
  const int64_t days = call.integer(0);
  if (days < FIRST_GREGORIAN_DAY || days > LAST_DAY) return deferred();
  const Date date = date_of(days);
  const bool later_in_year = up && (date.month > 1 || date.day > 1);
  const int32_t since_sunday = weekday(days + 1);
  switch (call.integer(1)) {
    case MILLENNIUM: return of_exact(days_of(((date.year - 1) / 1000 + up) * 1000 + 1, 1, 1));
    case CENTURY: return of_exact(days_of(((date.year - 1) / 100 + up) * 100 + 1, 1, 1));
    case DECADE: return of_exact(days_of((date.year / 10 + up) * 10, 1, 1));
    case YEAR: return of_exact(days_of(date.year + later_in_year, 1, 1));
    case QUARTER: return of_exact(days_of(date.year, ((date.month - 1) / 3 + later_in_year) * 3 + 1, 1));
    case MONTH: return of_exact(days_of(date.year, date.month + (up && date.day > 1), 1));
    case WEEK: return of_exact(days - since_sunday + (up && since_sunday > 0 ? 7 : 0));
    default: return of_exact(days + up);
  }
}

// Adds months to a date, and returns days since 1970. The day is limited to the month's length.
FG_INLINE int32_t months_later(Date date, int64_t months) {
  const int32_t month = int32_t(date.month + months), length = month_length(date.year, month);
  return days_of(date.year, month, date.day < length ? date.day : length);
}

FG_OUTLINE Value add_months(const Call& call) {
  const int64_t days = call.integer(0), months = call.integer(1);
  if (!is_known_day(days) || !is_known_day(days + 31 * months)) return deferred();
  return of_exact(months_later(date_of(days), months));
}

FG_OUTLINE Value months_between(const Call& call) {
  const int64_t to = floor_div(call.integer(0), DAY_MILLIS), from = floor_div(call.integer(1), DAY_MILLIS);
  if (!is_known_day(to) || !is_known_day(from)) return deferred();
  const Date early = date_of(to < from ? to : from), late = date_of(to < from ? from : to);
  int32_t months = 12 * (late.year - early.year) + late.month - early.month;
  months -= months_later(early, months) > (to < from ? from : to);
  if (to < from) months = -months;
  const bool hours_short = floor_mod(call.integer(0), DAY_MILLIS) < floor_mod(call.integer(1), DAY_MILLIS);
  return of_exact(months - (hours_short && months_later(date_of(from), months) == to));
}

// A change of a time zone's offset, in milliseconds. A zone is a sorted table of transitions, built
// by ConstantTables.java, whose first and last entries bound the times that it covers.
struct Transition {
  int64_t at;
  int64_t offset;
};

// Returns the transition in force at an instant, or null if the table does not cover it.
FG_OUTLINE const Transition* transition_at(Value zone, int64_t millis) {
  const Transition* table = reinterpret_cast<const Transition*>(zone.low);
  int64_t low = 0, high = zone.high / int64_t(sizeof(Transition)) - 1;
  if (millis < table[low].at || millis >= table[high].at) return nullptr;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (table[middle].at <= millis ? low : high) = middle;
  }
  return table + low;
}

FG_INLINE Value zone_offset(Value zone, int64_t millis) {
  const Transition* transition = transition_at(zone, millis);
  return transition == nullptr ? deferred() : of_exact(transition->offset);
}

// Returns the zone's offset at a local time. If a transition skips or repeats that time, this sets
// `unclear` and returns the offset from before the transition.
FG_OUTLINE Value local_offset(Value zone, int64_t local, bool& unclear) {
  if (!is_known_day(local / DAY_MILLIS)) return deferred();
  const Transition* before = transition_at(zone, local - DAY_MILLIS);
  const Transition* after = transition_at(zone, local + DAY_MILLIS);
  if (before == nullptr || after == nullptr || after - before > 1) return deferred();
  const bool passed_by_old = local - before->offset >= after->at;
  const bool passed_by_new = local - after->offset >= after->at;
  unclear = passed_by_old != passed_by_new;
  return of_exact(passed_by_old && passed_by_new ? after->offset : before->offset);
}

FG_OUTLINE Value shift_zone(const Call& call, bool to_local) {
  Value time = call[0];
  bool unclear;
  const Value offset = to_local ? zone_offset(call[1], time.high) : local_offset(call[1], time.high, unclear);
  if (offset.is_null) return offset;
  time.high += to_local ? int64_t(offset.low) : -int64_t(offset.low);
  return time;
}

}  // namespace fg
