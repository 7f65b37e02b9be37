// The functions that a program has besides jq's own.

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "guest.h"

// `@urid` would leave the `+` that stands for a space, and fail on a `%` without two hex digits.
jv decode_key(jq_state *, jv encoded) {
  if (jv_get_kind(encoded) != JV_KIND_STRING) {
    return jv_invalid_with_msg(jv_string_fmt("decode_key needs a string, not %s", jv_kind_name(jv_get_kind(encoded))));
  }
  const unsigned char *at = (const unsigned char *)jv_string_value(encoded);
  size_t length = jv_string_length_bytes(jv_copy(encoded));
  char *plain = malloc(length + 1);
  if (!plain) {
    abort();
  }
  size_t count = 0;
  for (const unsigned char *end = at + length; at < end; at++) {
    if (*at == '%' && isxdigit(at[1]) && isxdigit(at[2])) {
      plain[count++] = strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
      at += 2;
    } else {
      plain[count++] = *at == '+' ? ' ' : *at;
    }
  }
  jv key = jv_string_sized(plain, count);
  free(plain);
  jv_free(encoded);
  return key;
}

// Reads a number of exactly `count` digits that is at most `highest`. Otherwise it returns false.
static bool read_digits(const char **at, int count, int highest, int *number) {
  for (*number = 0; count > 0 && isdigit((unsigned char)**at); count--) {
    *number = *number * 10 + *(*at)++ - '0';
  }
  return count == 0 && *number <= highest;
}

static bool skip(const char **at, char wanted) {
  bool is_there = toupper((unsigned char)**at) == wanted;
  *at += is_there;
  return is_there;
}

// In seconds east of UTC.
static bool read_offset(const char **at, int *offset) {
  if (skip(at, 'Z')) {
    return true;
  }
  int sign = skip(at, '+') ? 1 : -skip(at, '-');
  int hours = 0;
  int minutes = 0;
  bool has_hours = sign != 0 && read_digits(at, 2, 25, &hours);
  skip(at, ':');
  bool is_valid = has_hours && (!**at || read_digits(at, 2, 59, &minutes));
  *offset = sign * (hours * 3600 + minutes * 60);
  return is_valid;
}

// The seconds since the epoch, with microseconds, or null for anything but a time of RFC 3339.
jv parse_rfc3339(jq_state *, jv text) {
  const char *at = jv_get_kind(text) == JV_KIND_STRING ? jv_string_value(text) : "";
  struct tm time = {};
  bool is_valid = read_digits(&at, 4, 9999, &time.tm_year) && skip(&at, '-') && read_digits(&at, 2, 12, &time.tm_mon) &&
                  skip(&at, '-') && read_digits(&at, 2, 31, &time.tm_mday) && (skip(&at, 'T') || skip(&at, ' ')) &&
                  read_digits(&at, 2, 23, &time.tm_hour) && skip(&at, ':') && read_digits(&at, 2, 59, &time.tm_min) &&
                  (!skip(&at, ':') || read_digits(&at, 2, 60, &time.tm_sec));
  long long micros = 0;
  if (skip(&at, '.')) {
    for (int unit = 100000; isdigit((unsigned char)*at); unit /= 10) {
      micros += unit * (*at++ - '0');
    }
  }
  int offset = 0;
  is_valid = is_valid && time.tm_mon > 0 && time.tm_mday > 0 && read_offset(&at, &offset) && !*at;
  jv_free(text);
  time.tm_year -= 1900;
  time.tm_mon -= 1;
  return is_valid ? jv_number(((timegm(&time) - offset) * 1000000 + micros) / 1e6) : jv_null();
}
