// `builtin:jq`: runs a program, compiled once by jq itself, on each envelope, and emits its result as JSON.
//
// Little is freed here, since the host's reset does that for no fuel.

#include <oniguruma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

#define IMPORT(name) __attribute__((import_module("bucketsieve_v1"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))

IMPORT("event") size_t host_event(char *buffer, size_t room);
IMPORT("params") size_t host_params(char *buffer, size_t room);
IMPORT("emit") void host_emit(const char *bytes, size_t length);
IMPORT("fail") void host_fail(const char *message, size_t length);
IMPORT("log") void host_log(int level, const char *line, size_t length);

enum { LEVEL_DEBUG = 0, LEVEL_ERROR = 3 };

// The free heap that an event finds. An event that needs more makes the memory grow, which costs a new instance.
enum { SPARE_HEAP = 48 * 1024 };

static jq_state *strict;
// It runs only where `strict` has failed, so no result differs from jq's. Few programs have one.
static jq_state *lenient;

static char *fetch(size_t (*source)(char *, size_t)) {
  size_t length = source(NULL, 0);
  char *text = malloc(length + 1);
  if (!text) {
    abort();
  }
  source(text, length);
  text[length] = '\0';
  return text;
}

static size_t length_of(jv text) { return jv_string_length_bytes(jv_copy(text)); }

// A value for people to read: a string without its quotes.
static jv raw(jv value) { return jv_get_kind(value) == JV_KIND_STRING ? value : jv_dump_string(value, 0); }

static void fail(jv message) { host_fail(jv_string_value(message), length_of(message)); }

static void log_line(int level, jv line) {
  host_log(level, jv_string_value(line), length_of(line));
  jv_free(line);
}

static void on_debug(void *, jv value) { log_line(LEVEL_DEBUG, jv_dump_string(value, 0)); }

static void on_stderr(void *, jv value) { log_line(LEVEL_ERROR, raw(value)); }

static jv on_input(jq_state *, void *) { return jv_invalid(); }

static int has(jv message, const char *part) { return strstr(jv_string_value(message), part) != NULL; }

// Keeps the first error, unless the next one is jq's advice about it.
static void keep_first_error(void *kept, jv message) {
  jv *first = kept;
  if (!jv_is_valid(*first) || (has(*first, "error: syntax error") && has(message, "error: May need"))) {
    *first = message;
  }
}

// jq counts a column in bytes, and editors count it in characters.
static int characters_before(const char *program, int line, int column) {
  for (; line > 1 && strchr(program, '\n'); line--) {
    program = strchr(program, '\n') + 1;
  }
  int count = 0;
  for (int i = 0; i < column - 1 && program[i]; i++) {
    count += (program[i] & 0xc0) != 0x80;
  }
  return count;
}

// Puts jq's message on one line, which ends in the position as those of the other engines do.
static jv describe(const char *program, jv error) {
  static const char PREFIX[] = "jq: error: ";
  static const char PLACE[] = " at <top-level>, line ";
  const char *text = jv_string_value(error);
  text += strncmp(text, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0;
  const char *place = strstr(text, PLACE);
  if (!place) {
    return jv_string_fmt("params.program: %.*s", (int)strcspn(text, "\n"), text);
  }
  char *rest;
  int line = strtol(place + strlen(PLACE), &rest, 10);
  int column = characters_before(program, line, atoi(rest + strlen(", column "))) + 1;
  return jv_string_fmt("params.program: %.*s at line %d, column %d", (int)(place - text), text, line, column);
}

// Returns NULL once it has told the host why.
static jq_state *compile(const char *program, jv params, int is_lenient) {
  static jv error;
  error = jv_invalid();
  jq_state *jq = jq_init();
  jq_set_error_cb(jq, keep_first_error, &error);
  jq_set_input_cb(jq, on_input, NULL);
  if (!compile_program(jq, program, JV_OBJECT(jv_string("params"), params), is_lenient)) {
    fail(describe(program, error));
    return NULL;
  }
  return jq;
}

EXPORT("configure") void configure(void) {
  char *text = fetch(host_params);
  jv params = jv_parse(text);
  free(text);
  jv source = jv_get_kind(params) == JV_KIND_OBJECT ? jv_object_get(jv_copy(params), jv_string("program")) : jv_null();
  if (jv_get_kind(source) != JV_KIND_STRING) {
    fail(jv_string(jv_is_valid(source) ? "params.program: must be a string" : "params: missing field `program`"));
    return;
  }
  const char *program = jv_string_value(source);
  if (strlen(program) != length_of(source)) {
    fail(jv_string("params.program: has a zero byte; write it as \\u0000"));
    return;
  }
  params = jv_object_delete(jv_object_delete(params, jv_string("program")), jv_string("mode"));

  // jaq takes a named group in the form `(?P<name>...)`.
  ONIG_SYNTAX_PERL_NG->op2 |= ONIG_SYN_OP2_QMARK_CAPITAL_P_NAME;
  strict = compile(program, jv_copy(params), 0);
  if (!strict) {
    return;
  }
  jq_set_debug_cb(strict, on_debug, NULL);
  jq_set_stderr_cb(strict, on_stderr, NULL);
  if (may_need_leniency(program)) {
    lenient = compile(program, params, 1);
  }
  void *volatile spare = malloc(SPARE_HEAP);
  free(spare);
}

// Why the outputs have ended, if that is a failure. Otherwise it is invalid.
static jv failure(jq_state *jq, jv end) {
  if (!jq_halted(jq)) {
    return jv_invalid_has_msg(jv_copy(end)) ? raw(jv_invalid_get_msg(end)) : jv_invalid();
  }
  jv code = jq_get_exit_code(jq);
  if (!jv_is_valid(code) || jv_number_value(code) == 0) {
    return jv_invalid();
  }
  jv said = raw(jq_get_error_message(jq));
  return jv_string_fmt("the program halted with code %d: %s", (int)jv_number_value(code), jv_string_value(said));
}

// The only output, or null if there is none. On a failure it is invalid, and has the message.
static jv run(jq_state *jq, jv input) {
  jq_start(jq, input, 0);
  jv output = jq_next(jq);
  jv end = jv_is_valid(output) ? jq_next(jq) : output;
  // An event yields one message, and picking one output would lose the others unseen.
  if (jv_is_valid(end)) {
    return jv_invalid_with_msg(
        jv_string("the program gave more than one output; collect them with [...] or use first(...)"));
  }
  jv why = failure(jq, end);
  if (jv_is_valid(why)) {
    return jv_invalid_with_msg(why);
  }
  return jv_is_valid(output) ? output : jv_null();
}

EXPORT("filter") void filter(void) {
  jv input = read_checked_json(fetch(host_event));
  jv result = run(strict, jv_copy(input));
  if (!jv_is_valid(result) && lenient) {
    jv second = run(lenient, input);
    result = jv_is_valid(second) ? second : result;
  }
  if (!jv_is_valid(result)) {
    fail(jv_invalid_get_msg(result));
    return;
  }
  jv json = jv_dump_string(result, 0);
  host_emit(jv_string_value(json), length_of(json));
}
