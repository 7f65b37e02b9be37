// Drops small objects, and sends only the bucket, key and size of the others. Needs no libc.
#include "bucketsieve.h"
#include "json.h"

#define FAIL(message) host_fail(message, sizeof(message) - 1)

enum { PAGE = 65536 };

extern char __heap_base[];

static uint64_t min_size;
// The end of what is in use. Nothing is freed, since the host restores memory after each event.
static char *top = __heap_base;

static void reserve(size_t len) {
  size_t needed = ((uintptr_t)top + len + PAGE - 1) / PAGE, pages = __builtin_wasm_memory_size(0);
  if (needed > pages && __builtin_wasm_memory_grow(0, needed - pages) == SIZE_MAX)
    __builtin_trap();
}

static void put(int byte) {
  reserve(1);
  *top++ = (char)byte;
}

// Asks for the length first, and then for the bytes.
static const char *fetch(size_t (*source)(char *, size_t)) {
  char *text = top;
  size_t len = source(text, 0);
  reserve(len);
  top += source(text, len);
  put(0);
  return text;
}

static void put_text(const char *text) {
  while (*text)
    put(*text++);
}

static void put_number(uint64_t number) {
  if (number >= 10)
    put_number(number / 10);
  put('0' + (int)(number % 10));
}

static void put_escaped(int c) {
  if (c >= ' ' && c < JSON_UNIT && c != '"' && c != '\\') {
    put(c);
    return;
  }
  put_text("\\u");
  for (int shift = 12; shift >= 0; shift -= 4)
    put("0123456789abcdef"[c >> shift & 15]);
}

// Like json_char, with the form encoding of a key undone.
static int key_char(const char **at) {
  int c = json_char(at);
  if (c != '%')
    return c == '+' ? ' ' : c;
  const char *ahead = *at;
  int high = hex_digit(json_char(&ahead)), low = hex_digit(json_char(&ahead));
  if (high < 0 || low < 0)
    return c;
  *at = ahead;
  return high * 16 + low;
}

static void put_string(const char *value, int (*next)(const char **)) {
  put('"');
  if (value && *value++ == '"')
    for (int c; (c = next(&value)) != JSON_END;)
      put_escaped(c);
  put('"');
}

EXPORT(configure) void configure(void) {
  for (const char *name = json_first(fetch(host_params)); name; name = json_next(json_next(name))) {
    if (!json_equals(name, "min_size") || !json_unsigned(json_next(name), &min_size)) {
      FAIL("params: only min_size is known, and it must be a whole number");
      return;
    }
  }
}

EXPORT(filter) void filter(void) {
  const char *s3 = json_member(json_first(json_member(fetch(host_event), "Records")), "s3");
  const char *object = json_member(s3, "object");
  uint64_t size = 0;
  json_unsigned(json_member(object, "size"), &size);
  if (size < min_size) {
    host_drop();
    return;
  }

  const char *payload = top;
  put_text("{\"bucket\":");
  put_string(json_member(json_member(s3, "bucket"), "name"), json_char);
  put_text(",\"key\":");
  put_string(json_member(object, "key"), key_char);
  put_text(",\"size\":");
  put_number(size);
  put('}');
  host_emit(payload, top - payload);
}
