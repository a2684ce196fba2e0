#include "rm/base/alloc.h"
#include "rm/node/clock.h"
#include "rm/node/supervisor/fate.h"
#include "tests/unit/node/cases.h"

static struct fate unlimited(uint64_t grace_ms)
{
    return (struct fate){.grace_ms = grace_ms, .time_limit_at_ms = NEVER, .lease = {NEVER, NEVER}};
}

START_TEST(a_stopped_task_gets_one_sigterm_and_then_sigkill_until_it_is_gone)
{
    struct fate fate = unlimited(100);
    ck_assert_int_eq(fate_step(&fate, 1000), BLOW_NONE);
    ck_assert_uint_eq(fate_next_ms(&fate), NEVER);
    fate_end(&fate, CAUSE_ORDERED, 100, 1000);
    ck_assert_int_eq(fate_step(&fate, 1000), BLOW_TERM_GROUP);
    fate_end(&fate, CAUSE_EXITED, 100, 1049);
    ck_assert_int_eq(fate_step(&fate, 1049), BLOW_NONE);
    ck_assert_int_eq(fate_step(&fate, fate_next_ms(&fate)), BLOW_TERM_STRAYS);
    ck_assert_int_eq(fate_step(&fate, 1099), BLOW_NONE);
    ck_assert_int_eq(fate_step(&fate, 1100), BLOW_KILL_GROUP);
    ck_assert_int_eq(fate_step(&fate, 1100), BLOW_NONE);
    ck_assert_int_eq(fate_step(&fate, fate_next_ms(&fate)), BLOW_KILL_ALL);
    ck_assert_int_eq(fate.cause, CAUSE_ORDERED);
}

START_TEST(a_time_limit_ends_a_task)
{
    struct fate fate = unlimited(100);
    fate.time_limit_at_ms = 500;
    ck_assert_int_eq(fate_step(&fate, 499), BLOW_NONE);
    ck_assert_int_eq(fate_step(&fate, 500), BLOW_TERM_GROUP);
    ck_assert_int_eq(fate.cause, CAUSE_TIME_LIMIT);
    ck_assert_int_eq(fate_step(&fate, 600), BLOW_KILL_GROUP);
}

static const struct {
    uint64_t lost_after_ms;
    uint64_t grace_ms;
} timings[] = {{300000, 10000}, {1000, 10000}, {1000, 0}, {200, NEVER}, {1 << 30, 1}};

START_TEST(a_cut_off_task_is_killed_before_its_node_can_be_called_lost)
{
    uint64_t sent_ms = 5000;
    uint64_t lost_after_ms = timings[_i].lost_after_ms;
    struct fate fate = unlimited(timings[_i].grace_ms);
    fate.lease = lease_from_call(sent_ms, lost_after_ms, fate.grace_ms);
    ck_assert_uint_gt(fate_next_ms(&fate), sent_ms + lost_after_ms * 3 / 4);
    uint64_t now_ms;
    do
        now_ms = fate_next_ms(&fate);
    while (fate_step(&fate, now_ms) != BLOW_KILL_ALL);
    ck_assert_uint_lt(now_ms, sent_ms + lost_after_ms);
    ck_assert_int_eq(fate.cause, CAUSE_CUT_OFF);
}

START_TEST(a_lease_cuts_short_a_grace_that_began_for_another_cause)
{
    struct fate fate = unlimited(10000);
    fate.lease = (struct lease){800, 900};
    fate_end(&fate, CAUSE_EXITED, 10000, 100);
    ck_assert_int_eq(fate_step(&fate, 100), BLOW_TERM_GROUP);
    ck_assert_int_eq(fate_step(&fate, 900), BLOW_KILL_GROUP);
}

START_TEST(after_a_suspend_past_the_lease_there_is_no_grace)
{
    struct fate fate = unlimited(10000);
    fate.lease = (struct lease){800, 900};
    ck_assert_int_eq(fate_step(&fate, 5000), BLOW_KILL_GROUP);
    ck_assert_uint_gt(fate_next_ms(&fate), 5000);
}

void add_fate_tests(TCase *tests)
{
    tcase_add_test(tests, a_stopped_task_gets_one_sigterm_and_then_sigkill_until_it_is_gone);
    tcase_add_test(tests, a_time_limit_ends_a_task);
    tcase_add_loop_test(tests, a_cut_off_task_is_killed_before_its_node_can_be_called_lost, 0,
                        COUNT_OF(timings));
    tcase_add_test(tests, a_lease_cuts_short_a_grace_that_began_for_another_cause);
    tcase_add_test(tests, after_a_suspend_past_the_lease_there_is_no_grace);
}
