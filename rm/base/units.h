/* Numbers, durations, sizes and times as people type and read them. */
#ifndef RM_BASE_UNITS_H
#define RM_BASE_UNITS_H

#include <stdint.h>

#include "rm/base/error.h"

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *error);
bool parse_boolean(const char *text, bool *value, struct error *error);
bool parse_duration(const char *text, uint64_t *ms, struct error *error); /* 250ms, 30s, 7d */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);  /* 512M, 2G, 2GiB */

/* Returned by value, so `format_size(n).text` can be an argument of printf. */
struct short_text {
    char text[40];
};

struct short_text format_duration(uint64_t ms);
struct short_text format_size(uint64_t bytes);
struct short_text format_time(uint64_t wall_ms); /* RFC 3339, UTC, with milliseconds */

/* Milliseconds since 1970. For showing to people; never for a timeout. */
uint64_t wall_clock_ms(void);

#endif
