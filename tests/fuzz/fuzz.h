/* What the fuzzers share. Each is one LLVMFuzzerTestOneInput(), and states its properties with
 * REQUIRE. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "rm/rpc/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property) ((property) ? (void)0 : violated(__FILE__, __LINE__, #property))
_Noreturn void violated(const char *file, int line, const char *property);

/* Random edits of a packed message nearly always break a length or a checksum. So the binary
 * formats read their input as choices, from which they build the bytes. Once it is used up, every
 * choice is 0. */
struct choices {
    struct slice rest;
    uint64_t landmark; /* a number that matters, and that mutation would not find */
};

uint8_t choose_byte(struct choices *choices);
/* Mostly small, or at an edge. */
uint64_t choose_number(struct choices *choices);
struct slice choose_bytes(struct choices *choices);
/* Appends a packed message of any fields of `type`, in any order, and now and then of any bytes. */
void choose_message(struct choices *choices, const ProtobufCMessageDescriptor *type,
                    struct buffer *output);

/* Appends the bytes behind their length, as a varint. */
void append_delimited(struct buffer *output, struct slice bytes);
bool same_bytes(const struct buffer *a, const struct buffer *b);

/* Fills a file in memory, the same each time, and returns its path. */
const char *file_holding(struct slice bytes);
/* The text with a byte order mark and CRLF. */
struct buffer as_windows_saves(struct slice text);

#endif
