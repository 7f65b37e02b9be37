// Reads JSON in place. The text must be valid, as the host's is, and end with a zero byte.
// A value is a pointer to its first byte, or NULL if it is absent.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
  JSON_END = -1,
  // Marks a UTF-16 unit beyond ASCII that was written as an escape.
  JSON_UNIT = 0x10000,
};

// The first item of an array, or the first name of an object.
const char *json_first(const char *container);
// What follows a value in its container: the next item, or after a name its value.
const char *json_next(const char *value);
// The value of an object's member.
const char *json_member(const char *object, const char *name);
// Whether a string is equal to this ASCII text.
bool json_equals(const char *string, const char *text);
// The next byte or unit of a string. Start with `*at` just after the opening quote.
int json_char(const char **at);
// Stores the value if it is a whole number that fits.
bool json_unsigned(const char *value, uint64_t *number);
// The value of a hex digit, or -1.
int hex_digit(int c);
