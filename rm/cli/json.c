#include "rm/cli/json.h"

#include <assert.h>
#include <stdlib.h>

#include "rm/base/text.h"
#include "rm/base/units.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();

    char *valid = text_utf8(text);
    json_t *value = json_string_nocheck(valid);
    free(valid);
    return value;
}

json_t *json_text_or_null(const char *text)
{
    return json_text(text && *text ? text : NULL);
}

json_t *json_time(uint64_t wall_ms)
{
    return wall_ms ? json_string(format_time(wall_ms).text) : json_null();
}

static void put(json_t *value, size_t flags)
{
    /* Not json_dumpf(), which calls stdio for every token. */
    char *text =
        json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    assert(text);
    fputs(text, stdout);
    free(text);
    json_decref(value);
}

void json_print(json_t *value)
{
    put(value, 0);
    putchar('\n');
}

struct json_stream json_stream_begin(void)
{
    putchar('[');
    return (struct json_stream){.closing = "]"};
}

struct json_stream json_stream_begin_in(json_t *object, const char *member)
{
    putchar('{');
    put(object, JSON_EMBED);
    printf(", \"%s\": [", member);
    return (struct json_stream){.closing = "]}"};
}

void json_stream_add(struct json_stream *stream, json_t *element)
{
    fputs(stream->count++ ? ",\n" : "\n", stdout);
    put(element, 0);
}

void json_stream_end(struct json_stream *stream)
{
    printf("%s%s\n", stream->count ? "\n" : "", stream->closing);
}
