#include "rm/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "rm/base/alloc.h"

struct unit {
    const char *name;
    uint64_t scale;
};

/* Both run from the largest unit to the smallest. */
static const struct unit time_units[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1},
};
static const struct unit size_units[] = {
    {"P", 1ULL << 50}, {"T", 1ULL << 40}, {"G", 1ULL << 30},
    {"M", 1ULL << 20}, {"K", 1ULL << 10}, {"B", 1},
};

/* Small enough to add to a clock, or to another such amount. */
#define MAX_DURATION_MS (100 * 365 * 86400000ULL)
#define MAX_SIZE_BYTES (1ULL << 60)

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *error)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return error_set(error, "'%.64s' is not a whole number from %" PRId64 " to %" PRId64, text,
                         min, max);
    *value = number;
    return true;
}

bool parse_boolean(const char *text, bool *value, struct error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return error_set(error, "'%.64s' is neither true nor false", text);
}

/* Reads a plain decimal such as 2 or 1.5, and the spaces after it. Returns the rest, or NULL. */
static const char *read_amount(const char *text, long double *amount)
{
    char *end;
    *amount = strtold(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    return end + strspn(end, " ");
}

static const struct unit *find_unit(const struct unit *units, size_t count, const char *name,
                                    size_t length)
{
    for (size_t i = 0; i < count; i++) {
        if (strlen(units[i].name) == length && strncasecmp(name, units[i].name, length) == 0)
            return &units[i];
    }
    return NULL;
}

/* Rounds to the nearest, except that something never becomes nothing. */
static uint64_t to_whole(long double amount)
{
    return amount > 0 && amount < 1 ? 1 : (uint64_t)(amount + 0.5L);
}

bool parse_duration(const char *text, uint64_t *ms, struct error *error)
{
    long double total = 0;
    const char *rest = strcmp(text, "0") == 0 ? "0s" : text;
    do {
        long double amount;
        const char *name = read_amount(rest, &amount);
        size_t length = name ? strcspn(name, "0123456789 ") : 0;
        const struct unit *unit =
            name ? find_unit(time_units, COUNT_OF(time_units), name, length) : NULL;
        if (!unit)
            return error_set(error, "'%.64s' is not a duration such as 250ms, 30s, 5m, 2h or 7d",
                             text);
        total += amount * unit->scale;
        rest = name + length + strspn(name + length, " ");
    } while (*rest);
    if (total > MAX_DURATION_MS)
        return error_set(error, "'%.64s' is too long; the limit is 100 years", text);
    *ms = to_whole(total);
    return true;
}

/* G, GB and GiB are one unit. */
static const struct unit *find_size_unit(const char *name)
{
    bool has_prefix = name[0] && tolower((unsigned char)name[0]) != 'b';
    bool is_long = has_prefix && (!strcasecmp(name + 1, "B") || !strcasecmp(name + 1, "iB"));
    return find_unit(size_units, COUNT_OF(size_units), name, is_long ? 1 : strlen(name));
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    long double amount;
    const char *name = read_amount(strcmp(text, "0") == 0 ? "0B" : text, &amount);
    const struct unit *unit = name ? find_size_unit(name) : NULL;
    if (!unit)
        return error_set(error, "'%.64s' is not a size such as 512M, 2G or 2GiB", text);
    if (amount * unit->scale > MAX_SIZE_BYTES)
        return error_set(error, "'%.64s' is too large; the limit is 1024P", text);
    *bytes = to_whole(amount * unit->scale);
    return true;
}

/* In the largest unit that `amount` reaches, with one decimal unless it is whole. */
static struct short_text format_amount(uint64_t amount, const struct unit *unit)
{
    while (amount < unit->scale && unit->scale > 1)
        unit++;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f%s", amount % unit->scale != 0,
             (double)amount / (double)unit->scale, unit->name);
    return result;
}

struct short_text format_duration(uint64_t ms)
{
    const struct unit *unit = time_units;
    while (ms < unit->scale && unit->scale > 1)
        unit++;
    if (unit->scale <= 1000 || ms % unit->scale < unit[1].scale)
        return format_amount(unit->scale <= 1000 ? ms : ms - ms % unit->scale, unit);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s%" PRIu64 "%s", ms / unit->scale,
             unit->name, ms % unit->scale / unit[1].scale, unit[1].name);
    return result;
}

struct short_text format_size(uint64_t bytes)
{
    return format_amount(bytes, size_units);
}

struct short_text format_time(uint64_t wall_ms)
{
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    struct short_text result;
    size_t length = strftime(result.text, sizeof result.text, "%FT%T", &parts);
    snprintf(result.text + length, sizeof result.text - length, ".%03uZ",
             (unsigned)(wall_ms % 1000));
    return result;
}

uint64_t wall_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
