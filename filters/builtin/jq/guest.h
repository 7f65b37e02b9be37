// What the files of `builtin:jq` share.
#pragma once

#include <stddef.h>

#include "src/jq.h"

// Reads JSON that the host has checked. `text` must end in a zero byte.
jv read_checked_json(const char *text);

// Whether `lenient.jq` defines anything that the program may call.
int may_need_leniency(const char *program);

// Compiles against jq's library and `library.jq`, and with `is_lenient` also against `lenient.jq`.
int compile_program(jq_state *jq, const char *program, jv variables, int is_lenient);

jv decode_key(jq_state *jq, jv encoded);
jv parse_rfc3339(jq_state *jq, jv text);
