// What jq needs of POSIX threads, for a module that has only one.

#include <errno.h>
#include <pthread.h>

enum { MAX_KEYS = 4 };

static const void *values[MAX_KEYS];
static pthread_key_t key_count;

int pthread_once(pthread_once_t *has_run, void (*function)(void)) {
  if (!*has_run) {
    *has_run = 1;
    function();
  }
  return 0;
}

int pthread_key_create(pthread_key_t *key, void (*)(void *)) {
  *key = key_count++;
  return *key < MAX_KEYS ? 0 : EAGAIN;
}

void *pthread_getspecific(pthread_key_t key) { return (void *)values[key]; }

int pthread_setspecific(pthread_key_t key, const void *value) {
  values[key] = value;
  return 0;
}
