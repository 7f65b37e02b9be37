#include "json.h"

#include <stddef.h>

static const char *skip_space(const char *at) {
  while (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n')
    at++;
  return at;
}

static bool is_delimiter(char c) { return c == ',' || c == ']' || c == '}' || c <= ' '; }

static const char *skip_value(const char *at) {
  int depth = 0;
  do {
    char c = *at++;
    if (c == '"') {
      while (*at != '"')
        at += *at == '\\' ? 2 : 1;
      at++;
    } else if (c == '{' || c == '[') {
      depth++;
    } else if (c == '}' || c == ']') {
      depth--;
    } else if (depth == 0) {
      while (!is_delimiter(*at))
        at++;
    }
  } while (depth > 0);
  return at;
}

const char *json_first(const char *container) {
  if (!container)
    return NULL;
  container = skip_space(container);
  if (*container != '{' && *container != '[')
    return NULL;
  const char *at = skip_space(container + 1);
  return *at == '}' || *at == ']' ? NULL : at;
}

const char *json_next(const char *value) {
  const char *at = skip_space(skip_value(value));
  return *at == ',' || *at == ':' ? skip_space(at + 1) : NULL;
}

const char *json_member(const char *object, const char *name) {
  if (!object || *skip_space(object) != '{')
    return NULL;
  for (const char *at = json_first(object); at; at = json_next(json_next(at)))
    if (json_equals(at, name))
      return json_next(at);
  return NULL;
}

bool json_equals(const char *string, const char *text) {
  for (string++; *text; text++)
    if (json_char(&string) != *text)
      return false;
  return *string == '"';
}

int json_char(const char **at) {
  if (**at == '"')
    return JSON_END;
  unsigned char c = *(*at)++;
  if (c != '\\')
    return c;
  c = *(*at)++;
  if (c == 'u') {
    int unit = 0;
    for (int i = 0; i < 4; i++)
      unit = unit * 16 + hex_digit(*(*at)++);
    return unit < 0x80 ? unit : JSON_UNIT | unit;
  }
  for (const char *pair = "b\bf\fn\nr\rt\t"; *pair; pair += 2)
    if (pair[0] == c)
      return pair[1];
  return c;
}

bool json_unsigned(const char *value, uint64_t *number) {
  if (!value)
    return false;
  uint64_t sum = 0;
  for (; !is_delimiter(*value); value++) {
    unsigned digit = *value - '0';
    if (digit > 9 || sum > (UINT64_MAX - digit) / 10)
      return false;
    sum = sum * 10 + digit;
  }
  *number = sum;
  return true;
}

int hex_digit(int c) {
  if (c >= '0' && c <= '9')
    return c - '0';
  c |= 0x20;
  return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}
