// Reads an envelope into jq's values. Reading is most of the cost of a short program, and jq's own reader spends it on
// checks that the host has made already.

// This gives the reader jq's private constructors, which neither check text nor grow a table step by step.
#include "src/jv.c"

#include "guest.h"

// Up to this many digits, a double holds a whole number exactly, and jq prints it as it was written.
enum { EXACT_DIGITS = 15 };
// Few objects in a record have more members.
enum { USUAL_MEMBERS = 8 };

// Commas and colons say nothing in a text that is known to be valid.
static const char *next_token(const char *at) {
  while (*at == ',' || *at == ':' || (*at > '\0' && *at <= ' ')) {
    at++;
  }
  return at;
}

static jv read_string(const char **cursor) {
  const char *quote = *cursor;
  const char *at = quote + 1;
  // Bytes beyond ASCII are negative here.
  while (*at != '"' && *at != '\\' && (signed char)*at > 0) {
    at++;
  }
  if (*at == '"') {
    *cursor = at + 1;
    return jvp_string_new(quote + 1, at - quote - 1);
  }
  while (*at != '"' && *at) {
    at += *at == '\\' ? 2 : 1;
  }
  *cursor = at + 1;
  jv text = jv_parse_sized(quote, *cursor - quote);
  // jq refuses half of a surrogate pair, which a store may still send. The escape then stays as it is written.
  return jv_is_valid(text) ? text : jv_string_sized(quote + 1, at - quote - 1);
}

static jv read_scalar(const char **cursor) {
  const char *start = *cursor;
  const char *at = start;
  int64_t number = 0;
  for (; *at >= '0' && *at <= '9' && at - start < EXACT_DIGITS; at++) {
    number = number * 10 + (*at - '0');
  }
  const char *digits_end = at;
  while (*at > ' ' && *at != ',' && *at != ']' && *at != '}') {
    at++;
  }
  *cursor = at;
  return at == digits_end ? jv_number(number) : jv_parse_sized(start, at - start);
}

static jv read_value(const char **cursor) {
  *cursor = next_token(*cursor);
  char first = **cursor;
  if (first == '"') {
    return read_string(cursor);
  }
  if (first != '{' && first != '[') {
    return read_scalar(cursor);
  }
  jv container = first == '{' ? jvp_object_new(USUAL_MEMBERS) : jv_array_sized(1);
  for (*cursor = next_token(*cursor + 1); **cursor != '}' && **cursor != ']'; *cursor = next_token(*cursor)) {
    if (first == '{') {
      jv name = read_string(cursor);
      container = jv_object_set(container, name, read_value(cursor));
    } else {
      container = jv_array_append(container, read_value(cursor));
    }
  }
  ++*cursor;
  return container;
}

jv read_checked_json(const char *text) { return read_value(&text); }
