#include "rm/rpc/frame.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/methods.h"
#include "tests/unit/suite.h"

#define BYTES(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* Worked out by hand from Hadoop's RpcHeader.proto: call 1, resent, of p.m with the body "xy". */
static const struct slice a_call = BYTES("\0\0\0\x17"
                                         "\x0a\x08\x02\x10\x00\x18\x02\x22\x00\x28\x02"
                                         "\x08\x0a\x01m\x12\x01p\x18\x01"
                                         "\x02xy");

START_TEST(call_is_written_as_hadoop_writes_it)
{
    struct buffer written = {0};
    struct rpc_method method = {.protocol = "p", .name = "m"};
    frame_write_call(&written, 1, true, &method, (struct slice)BYTES("xy"));
    ck_assert_uint_eq(written.size, a_call.size);
    ck_assert_mem_eq(buffer_bytes(&written).data, a_call.data, a_call.size);
    buffer_clear(&written);
}

START_TEST(call_is_read_back)
{
    struct slice frame;
    struct request_frame request;
    ck_assert_int_eq(frame_find(a_call, MAX_FRAME_BYTES, &frame), FRAME_WHOLE);
    ck_assert_pstr_eq(frame_parse_request(frame, &request), NULL);
    ck_assert_int_eq(request.call_id, 1);
    ck_assert_int_eq(request.retry_count, 1);
    ck_assert_str_eq(request.method->method, "m");
    ck_assert_uint_eq(request.body.size, 2);
    ck_assert_mem_eq(request.body.data, "xy", 2);
    frame_free_request(&request);
}

START_TEST(every_prefix_is_partial_and_every_cut_frame_malformed)
{
    for (size_t size = 1; size < a_call.size; size++) {
        uint8_t *copy = xmemdup(a_call.data, size); /* so that a sanitizer sees an overrun */
        struct slice frame;
        ck_assert_int_eq(frame_find((struct slice){copy, size}, 99, &frame), FRAME_PARTIAL);
        if (size >= FRAME_LENGTH_BYTES) {
            struct request_frame request;
            frame = (struct slice){copy + FRAME_LENGTH_BYTES, size - FRAME_LENGTH_BYTES};
            ck_assert_ptr_nonnull(frame_parse_request(frame, &request));
            frame_free_request(&request);
        }
        free(copy);
    }
}

START_TEST(large_frame_is_known_from_its_length)
{
    struct slice frame;
    ck_assert_int_eq(frame_find((struct slice)BYTES("\0\0\0\x09"), 9, &frame), FRAME_PARTIAL);
    ck_assert_int_eq(frame_find((struct slice)BYTES("\0\0\0\x0a"), 9, &frame), FRAME_TOO_LARGE);
    ck_assert_int_eq(frame_find((struct slice)BYTES("\xff\xff\xff\xff"), 9, &frame),
                     FRAME_TOO_LARGE);
}

static const struct {
    struct slice bytes;
    enum preamble verdict;
} preambles[] = {
    {BYTES("hrp"), PREAMBLE_PARTIAL},
    {BYTES("hrpc\x09\0\0"), PREAMBLE_OK},
    {BYTES("hrpc\x09\0\xdf"), PREAMBLE_OK},
    {BYTES("G"), PREAMBLE_FOREIGN},
    {BYTES("hrpc\x0a\0\0"), PREAMBLE_OTHER_VERSION},
};

START_TEST(preamble_is_judged_at_its_first_wrong_byte)
{
    ck_assert_int_eq(frame_check_preamble(preambles[_i].bytes), preambles[_i].verdict);
}

/* Two bytes on the wire each: an empty job, an unknown field, or a floor that merges into the last.
 */
static const char *const tiny_fields[] = {"\x0a\x00", "\x78\x00", "\x1a\x00"};

START_TEST(frame_of_tiny_fields_is_too_costly_to_decode)
{
    struct buffer bytes = {0};
    while (bytes.size < MAX_FRAME_BYTES)
        buffer_append(&bytes, tiny_fields[_i], 2);
    ck_assert_ptr_null(message_unpack(rpc_submit.request, buffer_bytes(&bytes)));

    void *few = message_unpack(rpc_submit.request, (struct slice){bytes.memory, 100 * 1000});
    ck_assert_ptr_nonnull(few);
    message_free(few);
    buffer_clear(&bytes);
}

static bool nests_within(const ProtobufCMessageDescriptor *type, unsigned levels)
{
    for (unsigned i = 0; levels > 0 && i < type->n_fields; i++)
        if (type->fields[i].type == PROTOBUF_C_TYPE_MESSAGE &&
            !nests_within(type->fields[i].descriptor, levels - 1))
            return false;
    return levels > 0;
}

/* protobuf-c recurses as deep as the types allow, with no limit of its own. */
START_TEST(no_request_can_nest_without_end)
{
#define CHECK_NESTING(protocol, name, in, out) ck_assert(nests_within(rpc_##name.request, 8));
    RPC_METHODS(CHECK_NESTING)
}

START_TEST(buffer_keeps_order_and_lets_go_when_empty)
{
    struct buffer buffer = {0};
    uint8_t next_in = 0, next_out = 0;
    for (size_t round = 1; round < 300; round++) {
        for (size_t i = 0; i < round; i++)
            *buffer_extend(&buffer, 1) = next_in++;
        size_t size = buffer.size * (round % 5) / 5;
        buffer_consume(&buffer, size);
        next_out += (uint8_t)size;
        ck_assert_uint_eq(buffer_bytes(&buffer).data[0], next_out);
    }
    buffer_consume(&buffer, buffer.size);
    ck_assert_ptr_null(buffer.memory);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frame");
    TCase *tests = tcase_create("frame");
    tcase_add_test(tests, call_is_written_as_hadoop_writes_it);
    tcase_add_test(tests, call_is_read_back);
    tcase_add_test(tests, every_prefix_is_partial_and_every_cut_frame_malformed);
    tcase_add_test(tests, large_frame_is_known_from_its_length);
    tcase_add_loop_test(tests, preamble_is_judged_at_its_first_wrong_byte, 0, COUNT_OF(preambles));
    tcase_add_loop_test(tests, frame_of_tiny_fields_is_too_costly_to_decode, 0,
                        COUNT_OF(tiny_fields));
    tcase_add_test(tests, no_request_can_nest_without_end);
    tcase_add_test(tests, buffer_keeps_order_and_lets_go_when_empty);
    suite_add_tcase(suite, tests);
    return suite;
}
