// The host's imports.
#pragma once

#include <stddef.h>

#define IMPORT(name) __attribute__((import_module("bucketsieve_v1"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

IMPORT(event) size_t host_event(char *ptr, size_t cap);
IMPORT(params) size_t host_params(char *ptr, size_t cap);
IMPORT(keep) void host_keep(void);
IMPORT(drop) void host_drop(void);
IMPORT(rewrite) void host_rewrite(const char *ptr, size_t len);
IMPORT(emit) void host_emit(const char *ptr, size_t len);
IMPORT(fail) void host_fail(const char *ptr, size_t len);
IMPORT(set) void host_set(const char *name, size_t name_len, const char *value, size_t value_len);
IMPORT(log) void host_log(int level, const char *ptr, size_t len);
