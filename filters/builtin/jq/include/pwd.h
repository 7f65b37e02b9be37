// jq looks for a home directory to load `.jq` from. The sandbox has no users.
#pragma once

struct passwd {
  char *pw_dir;
};

#define getpwuid(user) ((struct passwd *)0)
