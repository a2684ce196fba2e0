/* What the sidecar does between two steps, where real processes cannot be made to pause. */
#include "rm/zkfc/controller.h"
#include "tests/unit/suite.h"

enum {
    SESSION_MS = 9000,
    LEASE_MS = 6000,
    COMMAND_TIMEOUT_MS = 3000,
};

static struct controller controller;
static struct view view;
static uint64_t now_ms;

#define EXPECT(step) ck_assert_int_eq(controller_next(&controller, &view, now_ms), step)

static void checked(enum health health)
{
    EXPECT(STEP_CHECK);
    controller_checked(&controller, health, now_ms);
}

static void stored(enum step commit)
{
    EXPECT(commit);
    controller_committed(&controller);
}

static void ran(enum step command, bool succeeded)
{
    EXPECT(command);
    controller_ran(&controller, succeeded, now_ms);
}

/* A fit standby has won, and has confirmed it. Its predecessor has yet to answer. */
static void win(void)
{
    now_ms = 1000;
    controller = (struct controller){.health_interval_ms = 3600000,
                                     .command_timeout_ms = COMMAND_TIMEOUT_MS};
    view =
        (struct view){.session_timeout_ms = SESSION_MS, .loaded = true, .primary = PRIMARY_OTHER};
    checked(HEALTH_FIT);
    view.term = 2;
    stored(STEP_CONFIRM);
}

static void claim(void)
{
    view.answer = ANSWER_STOOD_DOWN;
    stored(STEP_CLAIM);
    view.primary = PRIMARY_SELF;
}

static void serve(void)
{
    claim();
    ran(STEP_PROMOTE, true);
    checked(HEALTH_ACTIVE);
    stored(STEP_ANNOUNCE);
    ck_assert(controller_serves(&controller, now_ms));
}

START_TEST(a_predecessor_that_never_answers_is_fenced_after_the_command_timeout)
{
    now_ms += COMMAND_TIMEOUT_MS - 1;
    stored(STEP_CONFIRM);
    EXPECT(STEP_WAIT);
    ck_assert_uint_eq(controller.wake_ms, ++now_ms);
    ran(STEP_FENCE, true);
    checked(HEALTH_FIT);
    EXPECT(STEP_CLAIM);
}

START_TEST(a_failed_fence_ends_the_term)
{
    view.answer = ANSWER_NONE;
    ran(STEP_FENCE, false);
    checked(HEALTH_FIT);
    EXPECT(STEP_RESIGN);
    ck_assert_ptr_nonnull(controller_abstention(&controller));
}

START_TEST(a_fence_does_not_outlive_its_term)
{
    view.answer = ANSWER_NONE;
    EXPECT(STEP_FENCE);
    view.term = 0;
    EXPECT(STEP_CANCEL);
}

START_TEST(nothing_is_promoted_until_the_claim_is_stored)
{
    view.answer = ANSWER_STOOD_DOWN;
    EXPECT(STEP_CLAIM);
    EXPECT(STEP_WAIT);
}

START_TEST(a_sidecar_that_slept_after_its_claim_does_not_promote)
{
    claim();
    now_ms += LEASE_MS;
    stored(STEP_RELEASE);
    EXPECT(STEP_RESIGN);
}

START_TEST(a_promotion_that_outlasts_its_term_is_undone)
{
    claim();
    EXPECT(STEP_PROMOTE);
    view.term = 0;
    EXPECT(STEP_DEMOTE);
}

START_TEST(a_promotion_that_leaves_a_standby_is_not_announced)
{
    claim();
    ran(STEP_PROMOTE, true);
    checked(HEALTH_FIT);
    EXPECT(STEP_RELEASE);
}

START_TEST(without_zookeeper_the_copy_is_demoted_before_the_session_can_expire)
{
    serve();
    now_ms += LEASE_MS - 1;
    EXPECT(STEP_CONFIRM);
    EXPECT(STEP_WAIT);
    ck_assert_uint_eq(controller.wake_ms, ++now_ms);
    ck_assert(!controller_serves(&controller, now_ms));
    EXPECT(STEP_DEMOTE);
}

START_TEST(a_late_reply_renews_the_lease_only_from_when_it_was_asked_for)
{
    serve();
    now_ms += 1000;
    EXPECT(STEP_CONFIRM);
    now_ms += LEASE_MS;
    controller_committed(&controller);
    EXPECT(STEP_DEMOTE);
}

Suite *test_suite(void)
{
    TCase *term = tcase_create("term");
    tcase_add_checked_fixture(term, win, NULL);
    tcase_add_test(term, a_predecessor_that_never_answers_is_fenced_after_the_command_timeout);
    tcase_add_test(term, a_failed_fence_ends_the_term);
    tcase_add_test(term, a_fence_does_not_outlive_its_term);
    tcase_add_test(term, nothing_is_promoted_until_the_claim_is_stored);
    tcase_add_test(term, a_sidecar_that_slept_after_its_claim_does_not_promote);
    tcase_add_test(term, a_promotion_that_outlasts_its_term_is_undone);
    tcase_add_test(term, a_promotion_that_leaves_a_standby_is_not_announced);
    tcase_add_test(term, without_zookeeper_the_copy_is_demoted_before_the_session_can_expire);
    tcase_add_test(term, a_late_reply_renews_the_lease_only_from_when_it_was_asked_for);
    Suite *suite = suite_create("controller");
    suite_add_tcase(suite, term);
    return suite;
}
