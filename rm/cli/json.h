/* --json output. It is plain ASCII, so it is valid whatever users typed and safe on a terminal. */
#ifndef RM_CLI_JSON_H
#define RM_CLI_JSON_H

#include <jansson.h>
#include <stdint.h>

/* Values, for json_pack()'s "o". */
json_t *json_text(const char *text);         /* any bytes; NULL gives null */
json_t *json_text_or_null(const char *text); /* "" also gives null */
json_t *json_time(uint64_t wall_ms);         /* RFC 3339; 0 gives null */

/* Prints a value and a newline. Like every function below, it takes the caller's reference. */
void json_print(json_t *value);

/* An array that is printed as it grows, an element a line. */
struct json_stream {
    size_t count;
    const char *closing;
};

struct json_stream json_stream_begin(void);
/* The array is the last member of `object`, which must have another, under the name `member`. */
struct json_stream json_stream_begin_in(json_t *object, const char *member);
void json_stream_add(struct json_stream *stream, json_t *element);
void json_stream_end(struct json_stream *stream);

#endif
