// Binds a program to jq's library and to ours.
//
// Only the definitions that the program may call are parsed. All of them would take most of the set-up's time, and
// would leave a megabyte of memory that the host must compare after every event.

// This gives the binder jq's private tables, and lets it take the place of jq's own.
#define builtins_bind unused_builtins_bind
#include "src/builtin.c"
#undef builtins_bind

#include "guest.h"

static const char LIBRARY[] = {
#embed "library.jq"
    , '\0'};

static const char LENIENT[] = {
#embed "lenient.jq"
    , '\0'};

// The parser calls these for `=`, `|=`, `..` and `try`, so a program need not name them.
static const char IMPLIED[] = " _assign _modify recurse error ";

static const struct cfunction OWN_FUNCTIONS[] = {
    CFUNC(decode_key, "decode_key", 1),
    CFUNC(parse_rfc3339, "_parse_rfc3339", 1),
};

// The program that is being compiled. jq gives the binder no way to pass it.
static struct {
  const char *program;
  int is_lenient;
} compiling;

static int is_in_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

// It errs towards yes, which costs only time.
static int mentions(const char *text, const char *name, size_t length) {
  for (const char *at = text; (at = strchr(at, name[0])); at++) {
    char before = at > text ? at[-1] : ' ';
    if (strncmp(at, name, length) == 0 && !is_in_name(at[length]) && !isalpha((unsigned char)before) && before != '$') {
      return 1;
    }
  }
  return 0;
}

// The definitions of `library` that `callers` need, directly or not. Each starts a line, and calls only those above it.
static jv needed(const char *library, jv callers) {
  int needs_all = mentions(compiling.program, "builtins", strlen("builtins"));
  jv chosen = jv_string("");
  const char *end = library + strlen(library);
  for (const char *start = end; start-- > library;) {
    if (*start != 'd' || (start > library && start[-1] != '\n') || strncmp(start, "def ", 4) != 0) {
      continue;
    }
    const char *name = start + 4;
    size_t length = strcspn(name, "(:");
    if (needs_all || mentions(jv_string_value(callers), name, length) ||
        mentions(jv_string_value(chosen), name, length)) {
      chosen = jv_string_concat(jv_string_sized(start, end - start), chosen);
    }
    end = start;
  }
  jv_free(callers);
  return chosen;
}

int may_need_leniency(const char *program) {
  compiling.program = program;
  return jv_string_length_bytes(needed(LENIENT, jv_string(program))) > 0;
}

int builtins_bind(jq_state *jq, block *program) {
  const char *libraries[] = {compiling.is_lenient ? LENIENT : "", LIBRARY, jq_builtins};
  jv source = jv_string("");
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
    jv callers = jv_string_concat(jv_string_append_str(jv_string(compiling.program), IMPLIED), jv_copy(source));
    source = jv_string_concat(needed(libraries[i], callers), source);
  }
  struct locfile *file =
      locfile_init(jq, "<builtin>", jv_string_value(source), jv_string_length_bytes(jv_copy(source)));
  jv_free(source);
  block builtins;
  int errors = jq_parse_library(file, &builtins);
  locfile_free(file);

  builtins = bind_bytecoded_builtins(builtins);
  builtins = gen_cbinding(function_list, sizeof function_list / sizeof *function_list, builtins);
  builtins = gen_cbinding(OWN_FUNCTIONS, sizeof OWN_FUNCTIONS / sizeof *OWN_FUNCTIONS, builtins);
  if (mentions(compiling.program, "builtins", strlen("builtins"))) {
    builtins = gen_builtin_list(builtins);
  }
  *program = block_bind_referenced(builtins, *program, OP_IS_CALL_PSEUDO);
  return errors;
}

int compile_program(jq_state *jq, const char *program, jv variables, int is_lenient) {
  compiling.program = program;
  compiling.is_lenient = is_lenient;
  return jq_compile_args(jq, program, variables);
}
