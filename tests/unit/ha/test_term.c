/* A term: how it begins after a doubtful win or a fence, and each way in which it ends. */
#include "tests/unit/ha/cases.h"
#include "tests/unit/ha/transcript.h"

#include <stdio.h>

/* clang-format off */

#define WON_OVER_RM2(v) SEATED(OURS), WE_LED(8, OURS), LOCK(OURS, v, "rm1"), CRUMB("rm2")

START_TEST(a_win_whose_reply_was_lost_is_confirmed_by_a_write)
{
    start_as_standby(DEFAULTS);
    PLAY({  0, PEER_DEAD(7),            "win 8 (crashed)+crumb"},
         {  1, DISCONNECTED,            ""},
         {  1, WRITE_FAILS(ZK_UNKNOWN), ""},
         {100, CONNECTED(OURS),         "read"},
         {101, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), "confirm"},
         {102, WRITTEN,                 "ACTIVATING, claim, read"});
}
END_TEST

START_TEST(a_win_that_a_stale_read_shows_is_not_adopted)
{
    start_as_standby(DEFAULTS);
    PLAY({ 0, PEER_DEAD(7),                "win 8 (crashed)+crumb"},
         { 0, WRITE_FAILS(ZK_UNKNOWN),     ""},
         {50, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), "@50 read, confirm"},
         {51, WRITE_FAILS(ZK_BAD_VERSION), "read"},
         {52, SEES(SEATED(OURS), RM2_LEADS(9, 2)), ""});
}
END_TEST

START_TEST(three_failed_retries_are_fatal)
{
    start_as_standby(DEFAULTS);
    PLAY({0, PEER_DEAD(7), "win 8 (crashed)+crumb"});
    for (uint64_t at_ms = 0; at_ms < 150; at_ms += 50) {
        char again[64];
        snprintf(again, sizeof again, "@%d read, win 8 (crashed)+crumb", (int)at_ms + 50);
        PLAY({at_ms, WRITE_FAILS(ZK_UNKNOWN), ""},
             {at_ms + 50, SEES(SEATED(OURS), RM2_LEADS(7, 2)), again});
    }
    PLAY({150, WRITE_FAILS(ZK_UNKNOWN), "rejoin"});
}
END_TEST

START_TEST(the_breadcrumb_changes_hands_only_after_the_fence)
{
    start_as_standby((struct ha_elector_config){.fences = true});
    PLAY({    0, PEER_DEAD(7),          "win 8 (crashed)"},
         {    1, WRITTEN,               "ACTIVATING, read"},
         {    2, SEES(WON_OVER_RM2(2)), "fence"},
         {    3, FENCED(7, true),       ""},
         {    4, CHANGED,               "read"},
         {    5, SEES(WON_OVER_RM2(3)), "answer"},
         {    6, WRITTEN,               "read"},
         {    7, SEES(WON_OVER_RM2(4)), ""},
         {30000, FENCED(8, true),       "write breadcrumb"},
         {30001, WRITTEN,               "claim, read"},
         {30002, CLAIMED,               "ACTIVE"});
}
END_TEST

START_TEST(a_predecessor_that_stepped_down_is_not_fenced)
{
    start_as_standby((struct ha_elector_config){.fences = true});
    PLAY({1, CHANGED,                        "read"},
         {2, SEES(SEATED(OURS), RM2_LED(7)), "win 8 (resigned)"},
         {3, WRITTEN,                        "ACTIVATING, read"},
         {4, SEES(SEATED(OURS), WE_LED(8, OURS), LOCK(OURS, 2, "rm1")), "write breadcrumb"});
}
END_TEST

START_TEST(a_failed_or_endless_fence_gives_up_the_lock_for_longer_each_time)
{
    start_as_standby((struct ha_elector_config){.fences = true});
    PLAY({    0, PEER_DEAD(7),          "win 8 (crashed)"},
         {    0, WRITTEN,               "ACTIVATING, read"},
         {    0, SEES(WON_OVER_RM2(2)), "fence"},
         {    0, FENCED(8, false),      "STANDBY, rejoin"},
         {    1, CONNECTED(OUR_NEXT),   "read"},
         {    2, SEES(SEATED(OUR_NEXT), WE_LED(8, OURS), CRUMB("rm2")), ""},
         {  100, WRITTEN,               "@100 win 9 (expired), ACTIVATING, read"},
         {  100, SEES(SEATED(OUR_NEXT), WE_LED(9, OUR_NEXT), LOCK(OUR_NEXT, 2, "rm1"), CRUMB("rm2")),
                                        "fence"},
         {60100, CONNECTED(OUR_THIRD),  "@60100 STANDBY, rejoin, read"},
         {60101, SEES(SEATED(OUR_THIRD), WE_LED(9, OUR_NEXT), CRUMB("rm2")), ""},
         {60300, LATER,                 "@60300 win 10 (expired)"});
}
END_TEST

START_TEST(resigning_before_the_fence_keeps_the_breadcrumb)
{
    start_as_standby((struct ha_elector_config){.fences = true});
    PLAY({0, PEER_DEAD(7),          "win 8 (crashed)"},
         {1, WRITTEN,               "ACTIVATING, read"},
         {2, SEES(WON_OVER_RM2(2)), "fence"},
         {3, RESIGN(8),             "STANDBY, unlock"});
}
END_TEST

START_TEST(a_claim_that_hangs_is_fatal)
{
    start_as_standby(DEFAULTS);
    PLAY({    0, PEER_DEAD(7), "win 8 (crashed)+crumb"},
         {    0, WRITTEN,      "ACTIVATING, claim, read"},
         {10000, CLAIMED,      "@10000 STANDBY, release, rejoin"});
}
END_TEST

START_TEST(a_commit_that_hangs_is_fatal)
{
    start_as_active();
    PLAY({ 3000, COMMIT_HANGS, ""},
         {20000, LATER,        "@13000 STANDBY, release, rejoin"});
}
END_TEST

START_TEST(an_overdue_claim_or_commit_silences_pings)
{
    start_as_standby(DEFAULTS);
    ck_assert(!ha_elector_is_responsive(&elector, 0, 0));
    PLAY({0, PEER_DEAD(7), "win 8 (crashed)+crumb"},
         {0, WRITTEN,      "ACTIVATING, claim, read"});
    ck_assert(ha_elector_is_responsive(&elector, 249000, 0));
    ck_assert(!ha_elector_is_responsive(&elector, 250000, 0));
    PLAY({300, CLAIMED, "ACTIVE"});
    ck_assert(ha_elector_is_responsive(&elector, 900000, 249));
    ck_assert(!ha_elector_is_responsive(&elector, 900000, 250));
    PLAY({900, DISCONNECTED, ""});
    ck_assert(!ha_elector_is_responsive(&elector, 900000, 0));
}
END_TEST

START_TEST(an_idle_active_does_nothing_but_answer_challenges)
{
    start_as_active();
    PLAY({600000, CHANGED, "read"},
         {600001, SEES(SEATED(OURS), WE_LEAD(8, OURS, 3)), "answer"});
}
END_TEST

START_TEST(an_active_sits_out_a_blip_but_not_a_session_timeout)
{
    start_as_active();
    PLAY({     0, DISCONNECTED,    ""},
         {  9000, CONNECTED(OURS), "read"},
         {  9001, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), ""},
         { 10000, DISCONNECTED,    ""},
         {600000, LATER,           "@20000 STANDBY, release, rejoin"});
}
END_TEST

START_TEST(an_unguarded_active_stops_before_its_session_can_expire)
{
    start_with(DEFAULTS, false);
    PLAY({   0, CONNECTED(OURS),               "read"},
         {   0, SEES(SEATED(OURS), NEW_STORE), "win 1 (first)+crumb"},
         {   0, WRITTEN,                       "ACTIVE, read"},
         {   0, DISCONNECTED,                  ""},
         {3333, LATER,                         "@2500 STANDBY, rejoin"});
}
END_TEST

START_TEST(the_revived_lock_of_an_earlier_session_is_removed)
{
    start_as_active();
    PLAY({   0, EXPIRED,             "STANDBY, release, rejoin"},
         {9000, CONNECTED(OUR_NEXT), "read"},
         {9001, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), "unlock"},
         {9002, WRITTEN,             "read"},
         {9003, SEES(SEATED(OURS), WE_LED(8, OURS), CRUMB("rm1")), "take seat"},
         {9004, WRITTEN,             "read"},
         {9005, SEES(SEATED(OUR_NEXT), WE_LED(8, OURS), CRUMB("rm1")), "win 9 (expired)+crumb"});
}
END_TEST

START_TEST(a_lost_lock_or_a_moved_epoch_ends_the_term)
{
    start_as_active();
    PLAY({1, CHANGED, "read"},
         {2, SEES(SEATED(OURS), WE_LED(8, OURS)), "STANDBY, release, rejoin"});
    start_as_active();
    PLAY({1, EPOCH_CHANGED, "read"},
         {2, SEES(SEATED(OURS), EPOCH(9, 0, HA_STRANGER), LOCK(OURS, 2, "rm1")),
                            "STANDBY, release, rejoin"});
}
END_TEST

START_TEST(a_deposed_member_may_lead_again_at_once)
{
    start_as_active();
    PLAY({1, EPOCH_CHANGED,       "read"},
         {1, FAILED,              "STANDBY, release, rejoin"},
         {2, CONNECTED(OUR_NEXT), "read"},
         {3, SEES(SEATED(OUR_NEXT), RM2_LED(9)), "win 10 (resigned)+crumb"});
}
END_TEST

START_TEST(a_member_that_failed_lets_the_others_run_first)
{
    start_as_active();
    PLAY({0, FAILED,              "STANDBY, release, rejoin"},
         {0, FAILED,              ""},
         {2, CONNECTED(OUR_NEXT), "read"},
         {3, SEES(SEATED(OUR_NEXT), WE_LED(8, OURS), CRUMB("rm1")), ""});
    ck_assert(!ha_elector_is_fit(&elector));
    PLAY({100, LATER, "@100 win 9 (expired)+crumb"});
}
END_TEST

START_TEST(a_member_that_resigned_runs_again_if_nobody_else_does)
{
    start_as_active();
    PLAY({   0, RESIGN(7), "stale!"},
         {   0, RESIGN(8), "STANDBY, release, unlock+crumb"},
         {   0, RESIGN(8), "not active!"},
         {   1, WRITTEN,   "read"},
         {   2, SEES(SEATED(OURS), WE_LED(8, OURS)), ""},
         {1000, LATER,     "@1000 win 9 (resigned)+crumb"});
}
END_TEST

START_TEST(a_member_that_resigned_is_fit_once_another_leads)
{
    start_as_active();
    PLAY({0, RESIGN(8),                   "STANDBY, release, unlock+crumb"},
         {1, WRITE_FAILS(ZK_BAD_VERSION), "read"},
         {2, SEES(SEATED(OURS), RM2_LEADS(9, 2)), ""});
    ck_assert(ha_elector_is_fit(&elector));
}
END_TEST

START_TEST(closing_removes_the_lock_even_under_a_challenge)
{
    start_as_active();
    PLAY({0, CLOSE,                       "STANDBY, release, unlock+crumb"},
         {1, WRITE_FAILS(ZK_BAD_VERSION), "read"},
         {2, SEES(SEATED(OURS), WE_LEAD(8, OURS, 3)), "unlock+crumb"},
         {3, WRITTEN,                     "read"},
         {4, SEES(SEATED(OURS), WE_LED(8, OURS)), "finish"});
}
END_TEST

START_TEST(closing_removes_a_lock_that_was_being_won)
{
    start_as_standby(DEFAULTS);
    PLAY({0, PEER_DEAD(7), "win 8 (crashed)+crumb"},
         {0, CLOSE,        ""},
         {1, WRITTEN,      "read"},
         {2, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), "unlock"});
}
END_TEST

START_TEST(closing_waits_for_zookeeper_only_with_a_lock_and_not_for_long)
{
    start_as_standby(DEFAULTS);
    PLAY({0, DISCONNECTED, ""},
         {0, CLOSE,        "finish"});
    start_as_active();
    PLAY({   0, DISCONNECTED, ""},
         {   0, CLOSE,        "STANDBY, release"},
         {5000, LATER,        "@1000 finish"});
}
END_TEST

/* clang-format on */

void add_term_tests(TCase *tests)
{
    tcase_add_test(tests, a_win_whose_reply_was_lost_is_confirmed_by_a_write);
    tcase_add_test(tests, a_win_that_a_stale_read_shows_is_not_adopted);
    tcase_add_test(tests, three_failed_retries_are_fatal);
    tcase_add_test(tests, the_breadcrumb_changes_hands_only_after_the_fence);
    tcase_add_test(tests, a_predecessor_that_stepped_down_is_not_fenced);
    tcase_add_test(tests, a_failed_or_endless_fence_gives_up_the_lock_for_longer_each_time);
    tcase_add_test(tests, resigning_before_the_fence_keeps_the_breadcrumb);
    tcase_add_test(tests, a_claim_that_hangs_is_fatal);
    tcase_add_test(tests, a_commit_that_hangs_is_fatal);
    tcase_add_test(tests, an_overdue_claim_or_commit_silences_pings);
    tcase_add_test(tests, an_idle_active_does_nothing_but_answer_challenges);
    tcase_add_test(tests, an_active_sits_out_a_blip_but_not_a_session_timeout);
    tcase_add_test(tests, an_unguarded_active_stops_before_its_session_can_expire);
    tcase_add_test(tests, the_revived_lock_of_an_earlier_session_is_removed);
    tcase_add_test(tests, a_lost_lock_or_a_moved_epoch_ends_the_term);
    tcase_add_test(tests, a_deposed_member_may_lead_again_at_once);
    tcase_add_test(tests, a_member_that_failed_lets_the_others_run_first);
    tcase_add_test(tests, a_member_that_resigned_runs_again_if_nobody_else_does);
    tcase_add_test(tests, a_member_that_resigned_is_fit_once_another_leads);
    tcase_add_test(tests, closing_removes_the_lock_even_under_a_challenge);
    tcase_add_test(tests, closing_removes_a_lock_that_was_being_won);
    tcase_add_test(tests, closing_waits_for_zookeeper_only_with_a_lock_and_not_for_long);
}
