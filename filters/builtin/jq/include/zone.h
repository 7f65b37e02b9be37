// jq's `strptime` asks for the local time zone, of which WASI's C library knows nothing.
#pragma once

#define tzset()
#define tzname ((const char *[]){"UTC", "UTC"})
