/* Durations, sizes and whole numbers. */
#include "rm/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "tests/fuzz/fuzz.h"

#define UNTOUCHED UINT64_MAX

static const struct quantity {
    bool (*parse)(const char *text, uint64_t *value, struct error *error);
    struct short_text (*format)(uint64_t value);
    uint64_t limit;
    struct {
        const char *name;
        uint64_t scale;
    } units[5];
} quantities[] = {
    {parse_duration,
     format_duration,
     UINT64_C(36500) * 24 * 3600 * 1000,
     {{"ms", 1}, {"s", 1000}, {"m", 60 * 1000}, {"h", 3600 * 1000}, {"d", 24 * 3600 * 1000}}},
    {parse_size,
     format_size,
     UINT64_C(1) << 60,
     {{"B", 1}, {"K", 1 << 10}, {"MB", 1 << 20}, {"GiB", 1 << 30}, {"P", UINT64_C(1) << 50}}},
};

/* A refusal says why, and leaves the value alone. */
static uint64_t parse(const struct quantity *quantity, const char *text)
{
    uint64_t value = UNTOUCHED;
    struct error error = {""};
    REQUIRE(quantity->parse(text, &value, &error) ? value <= quantity->limit
                                                  : value == UNTOUCHED && *error.message);
    return value;
}

/* Letter case makes no difference, and what is shown for a value reads back as nearly it. */
static void check_text(const struct quantity *quantity, const char *text)
{
    char *shouted = xstrdup(text);
    for (char *at = shouted; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    uint64_t value = parse(quantity, text);
    REQUIRE(parse(quantity, shouted) == value);
    free(shouted);
    if (value != UNTOUCHED) {
        uint64_t shown = parse(quantity, quantity->format(value).text);
        REQUIRE((shown > value ? shown - value : value - shown) <= value / 16);
    }
}

/* A whole amount is exact, up to the limit and no further. */
static void check_amount(const struct quantity *quantity, uint64_t amount)
{
    for (size_t i = 0; i < COUNT_OF(quantity->units); i++) {
        uint64_t scale = quantity->units[i].scale;
        char *text = xasprintf("%" PRIu64 "%s", amount, quantity->units[i].name);
        REQUIRE(parse(quantity, text) ==
                (amount <= quantity->limit / scale ? amount * scale : UNTOUCHED));
        free(text);
    }
}

static void check_integer(const char *text, int64_t amount)
{
    struct error error;
    int64_t value;
    if (parse_integer(text, -100, 100, &value, &error))
        REQUIRE(value >= -100 && value <= 100 && (double)value == strtod(text, NULL));
    char *written = xasprintf("%" PRId64, amount);
    REQUIRE(parse_integer(written, INT64_MIN, INT64_MAX, &value, &error) && value == amount);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xcalloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)data[i];
    uint64_t amount = choose_number(&(struct choices){.rest = {data, size}});
    for (size_t i = 0; i < COUNT_OF(quantities); i++) {
        check_text(&quantities[i], text);
        check_amount(&quantities[i], amount);
    }
    check_integer(text, (int64_t)amount);
    free(text);
    return 0;
}
