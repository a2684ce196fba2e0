#include "tests/fuzz/fuzz.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/log.h"

enum {
    /* The first byte of a number. Any that is lower stands for itself. */
    NUMBER_LANDMARK = 0xc0,
    NUMBER_NEGATIVE = 0xd0,
    NUMBER_NEAR_POWER = 0xe0,
    NUMBER_SPELLED_OUT = 0xf0,

    MESSAGE_END = 0,
    MESSAGE_ANY_BYTES = 0xff,
};

void violated(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: it is not true that %s\n", file, line, property);
    abort();
}

/* Formats the line, so that the sanitizers see its arguments, and drops it. */
void log_at(enum log_level level, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
}

/* ---- Choices -------------------------------------------------------------------------------- */

static struct slice take(struct choices *choices, size_t size)
{
    struct slice taken = {choices->rest.data, MIN(size, choices->rest.size)};
    choices->rest = (struct slice){taken.data + taken.size, choices->rest.size - taken.size};
    return taken;
}

uint8_t choose_byte(struct choices *choices)
{
    return choices->rest.size > 0 ? *take(choices, 1).data : 0;
}

uint64_t choose_number(struct choices *choices)
{
    uint64_t first = choose_byte(choices), number = 0;
    switch (first & 0xf0) {
    case NUMBER_LANDMARK:
        return choices->landmark + first % 16;
    case NUMBER_NEGATIVE:
        return ~(first % 16);
    case NUMBER_NEAR_POWER:
        return (UINT64_C(1) << choose_byte(choices) % 64) + first % 16 - 8;
    case NUMBER_SPELLED_OUT:
        for (size_t i = 0; i <= first % 8; i++)
            number = number << 8 | choose_byte(choices);
        return number;
    default:
        return first;
    }
}

struct slice choose_bytes(struct choices *choices)
{
    return take(choices, choose_byte(choices));
}

/* It ends at a zero, so that a mutation can lengthen it and leave the later choices as they are. */
static struct slice choose_text(struct choices *choices)
{
    struct slice text = take(choices, strnlen((char *)choices->rest.data, choices->rest.size));
    take(choices, 1);
    return text;
}

static void append_varint(struct buffer *output, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *buffer_extend(output, 1) = (uint8_t)(number | 0x80);
    *buffer_extend(output, 1) = (uint8_t)number;
}

void append_delimited(struct buffer *output, struct slice bytes)
{
    append_varint(output, bytes.size);
    buffer_append(output, bytes.data, bytes.size);
}

static void choose_field(struct choices *choices, const ProtobufCFieldDescriptor *field,
                         struct buffer *output)
{
    uint64_t tag = (uint64_t)field->id << 3;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        struct buffer inner = {0};
        choose_message(choices, field->descriptor, &inner);
        append_varint(output, tag | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        append_delimited(output, buffer_bytes(&inner));
        buffer_clear(&inner);
    } else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
        append_varint(output, tag | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        append_delimited(output, choose_text(choices));
    } else if (field->type == PROTOBUF_C_TYPE_FIXED64) {
        append_varint(output, tag | PROTOBUF_C_WIRE_TYPE_64BIT);
        buffer_append(output, &(uint64_t){choose_number(choices)}, sizeof(uint64_t));
    } else {
        append_varint(output, tag | PROTOBUF_C_WIRE_TYPE_VARINT);
        append_varint(output, choose_number(choices));
    }
}

void choose_message(struct choices *choices, const ProtobufCMessageDescriptor *type,
                    struct buffer *output)
{
    for (size_t i = 0; i < type->n_fields; i++)
        if (type->fields[i].label == PROTOBUF_C_LABEL_REQUIRED)
            choose_field(choices, &type->fields[i], output);
    for (uint8_t choice; (choice = choose_byte(choices)) != MESSAGE_END;) {
        if (choice == MESSAGE_ANY_BYTES || type->n_fields == 0) {
            struct slice bytes = choose_bytes(choices);
            buffer_append(output, bytes.data, bytes.size);
        } else {
            choose_field(choices, &type->fields[(choice - 1) % type->n_fields], output);
        }
    }
}

bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size &&
           (a->size == 0 || memcmp(buffer_bytes(a).data, buffer_bytes(b).data, a->size) == 0);
}

/* ---- Files ---------------------------------------------------------------------------------- */

const char *file_holding(struct slice bytes)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, (off_t)bytes.size) == 0);
    REQUIRE(pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
    return path;
}

struct buffer as_windows_saves(struct slice text)
{
    static const char mark[] = "\xef\xbb\xbf";
    struct buffer saved = {0};
    if (text.size < strlen(mark) || memcmp(text.data, mark, strlen(mark)) != 0)
        buffer_append(&saved, mark, strlen(mark));
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            buffer_append(&saved, "\r", 1);
        buffer_append(&saved, &text.data[i], 1);
    }
    return saved;
}
