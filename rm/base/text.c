#include "rm/base/text.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"

/* Returns the length of the character at `text`, or 0 if no valid one starts there. */
static size_t decode(const char *text, uint32_t *character)
{
    unsigned long value = 0;
    int length = UTF8_getc((const unsigned char *)text, (int)strnlen(text, 4), &value);
    *character = (uint32_t)value;
    return length > 0 && value <= 0x10ffff ? (size_t)length : 0;
}

static bool is_control(uint32_t c)
{
    bool reorders = c == 0x061c || c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) ||
                    (c >= 0x2066 && c <= 0x2069);
    bool breaks_line = c == 0x2028 || c == 0x2029;
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || reorders || breaks_line;
}

static char *put_escaped(char *out, uint32_t c)
{
    const char *named = c == '\n' ? "\\n" : c == '\r' ? "\\r" : c == '\t' ? "\\t" : NULL;
    if (named)
        return stpcpy(out, named);
    return out + sprintf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
}

char *text_printable(const char *text)
{
    char *copy = xmalloc(strlen(text) * strlen("\\xff") + 1);
    char *out = copy;
    while (*text) {
        uint32_t character;
        size_t length = decode(text, &character);
        if (length == 0)
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        else if (is_control(character))
            out = put_escaped(out, character);
        else
            out = mempcpy(out, text, length);
        text += length;
    }
    *out = '\0';
    return copy;
}

char *text_utf8(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    char *copy = xmalloc(strlen(text) * strlen(replacement) + 1);
    char *out = copy;
    while (*text) {
        uint32_t character;
        size_t length = decode(text, &character);
        out = length ? mempcpy(out, text, length) : stpcpy(out, replacement);
        text += length ? length : 1;
    }
    *out = '\0';
    return copy;
}

char *text_trimmed(const char *text, size_t length)
{
    for (; length > 0 && isspace((unsigned char)text[0]); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return xasprintf("%.*s", (int)length, text);
}

void text_append(char **list, const char *separator, const char *item)
{
    char *longer = *list ? xasprintf("%s%s%s", *list, separator, item) : xstrdup(item);
    free(*list);
    *list = longer;
}

char *text_next_item(const char **list)
{
    *list += strspn(*list, ", \t");
    size_t length = strcspn(*list, ",");
    *list += length;
    return length ? text_trimmed(*list - length, length) : NULL;
}

bool text_list_has(const char *list, const char *item)
{
    bool found = false;
    for (char *next; list && !found && (next = text_next_item(&list)); free(next))
        found = strcasecmp(next, item) == 0;
    return found;
}

bool text_choose(const char *list, const char *const *words, size_t count, unsigned *chosen,
                 struct error *error)
{
    char *all = NULL;
    *chosen = 0;
    for (size_t i = 0; i < count; i++) {
        if (words[i])
            text_append(&all, ", ", words[i]);
        if (words[i] && text_list_has(list, words[i]))
            *chosen |= 1U << i;
    }
    bool valid = true;
    for (char *item; list && valid && (item = text_next_item(&list)); free(item))
        valid = text_list_has(all, item) || error_set(error, "'%.64s' is none of %s", item, all);
    free(all);
    return valid;
}

bool text_check_name(const char *what, const char *name, struct error *error)
{
    size_t length = strlen(name);
    if (length > MAX_NAME_BYTES)
        return error_set(error, "the %s is %zu bytes long; the limit is %d", what, length,
                         MAX_NAME_BYTES);
    bool valid = isalnum((unsigned char)name[0]);
    for (size_t i = 1; valid && i < length; i++)
        valid = isalnum((unsigned char)name[i]) || strchr("._-", name[i]);
    return valid || error_set(error,
                              "'%s' is not a valid %s; use letters, digits, '.', '_' and '-', "
                              "starting with a letter or digit",
                              name, what);
}

enum {
    MAX_WORD_BYTES = 64, /* nothing longer is taken for a slip */
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Counts letters added, dropped, changed, or swapped with their neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = least(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

const char *text_nearest(const char *typed, const char *const *candidates, size_t count)
{
    size_t length = strlen(typed);
    const char *nearest = NULL;
    size_t least_distance = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t other = strlen(candidates[i]);
        if (length > MAX_WORD_BYTES || other > MAX_WORD_BYTES)
            continue;
        size_t distance = edit_distance(typed, length, candidates[i], other);
        bool is_close = distance <= (length + 2) / 3 && distance < length;
        bool is_part = length >= 3 && strcasestr(candidates[i], typed);
        if ((is_close || is_part) && distance < least_distance) {
            nearest = candidates[i];
            least_distance = distance;
        }
    }
    return nearest;
}
