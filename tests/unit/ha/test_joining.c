/* From the first connection to a seat, and what can stand in the way. */
#include "tests/unit/ha/cases.h"
#include "tests/unit/ha/transcript.h"

/* clang-format off */

#define LEFT_OVER EPOCH(7, OUR_LAST_LIFE, HA_SAME_ADDRESS), LOCK(OUR_LAST_LIFE, 2, "rm1")

START_TEST(the_first_member_makes_the_directory_and_wins)
{
    start_with(DEFAULTS, true);
    PLAY({0, CONNECTED(OURS),               "read"},
         {1, SEES(NEW_STORE),               "take seat"},
         {2, WRITE_FAILS(ZK_NO_NODE),       "read"},
         {3, SEES(NEW_STORE),               "make directory"},
         {4, WRITTEN,                       "read"},
         {5, SEES(NEW_STORE),               "take seat"},
         {6, WRITTEN,                       "read"},
         {7, SEES(SEATED(OURS), NEW_STORE), "win 1 (first)+crumb"},
         {8, WRITTEN,                       "ACTIVATING, claim, read"},
         {9, CLAIMED,                       "ACTIVE"});
}
END_TEST

START_TEST(nothing_is_written_while_there_is_no_store)
{
    start_with(DEFAULTS, true);
    PLAY({    0, CONNECTED(OURS),    "read"},
         {    1, SEES(.epoch = {0}), ""},
         {60000, EPOCH_CHANGED,      "read"},
         {60001, SEES(NEW_STORE),    "take seat"});
}
END_TEST

START_TEST(an_unguarded_epoch_survives_the_loss_of_its_node)
{
    start_with(DEFAULTS, false);
    PLAY({    0, CONNECTED(OURS),               "read"},
         {    1, SEES(SEATED(OURS), RM2_LEADS(7, 2)), ""},
         {60000, CHANGED,                       "read"},
         {60001, SEES(SEATED(OURS)),            "make epoch node"},
         {60002, WRITTEN,                       "read"},
         {60003, SEES(SEATED(OURS), NEW_STORE), "win 8 (first)+crumb"},
         {60004, WRITTEN,                       "ACTIVE, read"});
}
END_TEST

START_TEST(a_view_that_changed_while_it_was_read_is_not_used)
{
    start_with(DEFAULTS, true);
    PLAY({0, CONNECTED(OURS),                "read"},
         {1, CHANGED,                        ""},
         {2, SEES(SEATED(OURS), RM2_LED(7)), "read"},
         {3, SEES(SEATED(OURS), RM2_LEADS(8, 2)), ""});
    ck_assert_str_eq(ha_elector_other_leader(&elector), "rm2");
}
END_TEST

START_TEST(a_restart_replaces_its_seat_and_its_lock_at_once)
{
    start_with(DEFAULTS, true);
    PLAY({0, READY(false),                  ""},
         {0, CONNECTED(OURS),               "read"},
         {1, SEES(SEAT(OUR_LAST_LIFE, 0, HA_SAME_ADDRESS), LEFT_OVER), "take seat"},
         {2, WRITTEN,                       "read"},
         {3, SEES(SEATED(OURS), LEFT_OVER), ""});
    ck_assert_str_eq(ha_elector_other_leader(&elector), "");
    PLAY({9, READY(true), "win 8 (crashed)+crumb"});
}
END_TEST

START_TEST(a_manual_restart_removes_its_old_lock_and_does_not_run)
{
    start_with((struct ha_elector_config){.manual = true}, true);
    PLAY({    0, CONNECTED(OURS),               "read"},
         {    1, SEES(SEATED(OURS), LEFT_OVER), "unlock"},
         {    2, WRITTEN,                       "read"},
         {    3, SEES(SEATED(OURS), EPOCH(7, OUR_LAST_LIFE, HA_SAME_ADDRESS)), ""},
         {60000, TAKE_OVER(7),                  "win 8 (asked)+crumb"});
}
END_TEST

START_TEST(a_newcomer_is_refused_when_the_holder_of_its_seat_answers)
{
    start_with(DEFAULTS, true);
    PLAY({0, CONNECTED(OURS), "read"},
         {1, SEES(SEAT(THEIRS, 0, HA_STRANGER), NEW_STORE), "knock"},
         {2, WRITTEN,         "read"},
         {3, SEES(SEAT(THEIRS, 2, HA_STRANGER), NEW_STORE), ""});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_REFUSED);
    PLAY({4, CHANGED,         "read"},
         {5, SEES(NEW_STORE), ""});
}
END_TEST

START_TEST(a_newcomer_waits_out_a_holder_that_does_not_answer)
{
    start_with(DEFAULTS, true);
    PLAY({   0, CONNECTED(OURS), "read"},
         {   1, SEES(SEAT(THEIRS, 0, HA_STRANGER), NEW_STORE), "knock"},
         {   2, WRITTEN,         "read"},
         {   3, SEES(SEAT(THEIRS, 1, HA_STRANGER), NEW_STORE), ""},
         {9000, LATER,           ""});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_SEAT_TAKEN);
    PLAY({10000, CHANGED,         "read"},
         {10001, SEES(NEW_STORE), "take seat"});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_NONE);
}
END_TEST

START_TEST(the_holder_of_a_seat_answers_a_knock)
{
    start_as_active();
    PLAY({1, CHANGED, "read"},
         {2, SEES(SEAT(OURS, 1, HA_THIS_PROCESS), WE_LEAD(8, OURS, 2)), "stay"});
}
END_TEST

START_TEST(two_processes_that_give_one_address_do_not_fight_over_the_seat)
{
    start_as_standby(DEFAULTS);
    PLAY({1, CHANGED, "read"},
         {2, SEES(SEAT(HADOOPS, 0, HA_SAME_ADDRESS), RM2_LEADS(7, 2)), "knock"});
}
END_TEST

START_TEST(a_denial_is_one_steady_problem_until_it_ends)
{
    start_with(DEFAULTS, true);
    PLAY({   0, CONNECTED(OURS),        "read"},
         {   0, READ_FAILS(ZK_NO_AUTH), ""},
         {1000, SEES(NEW_STORE),        "@1000 read, take seat"});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_DENIED);
    PLAY({1000, WRITE_FAILS(ZK_NO_AUTH), ""},
         {2000, SEES(NEW_STORE),         "@2000 read, take seat"},
         {2000, WRITTEN,                 "read"});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_NONE);
}
END_TEST

START_TEST(zookeeper_is_unreachable_only_after_a_second)
{
    start_with(DEFAULTS, true);
    PLAY({999, LATER, ""});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_NONE);
    PLAY({60000, LATER, ""});
    ck_assert_int_eq(ha_elector_trouble(&elector), HA_TROUBLE_UNREACHABLE);
}
END_TEST

/* clang-format on */

void add_joining_tests(TCase *tests)
{
    tcase_add_test(tests, the_first_member_makes_the_directory_and_wins);
    tcase_add_test(tests, nothing_is_written_while_there_is_no_store);
    tcase_add_test(tests, an_unguarded_epoch_survives_the_loss_of_its_node);
    tcase_add_test(tests, a_view_that_changed_while_it_was_read_is_not_used);
    tcase_add_test(tests, a_restart_replaces_its_seat_and_its_lock_at_once);
    tcase_add_test(tests, a_manual_restart_removes_its_old_lock_and_does_not_run);
    tcase_add_test(tests, a_newcomer_is_refused_when_the_holder_of_its_seat_answers);
    tcase_add_test(tests, a_newcomer_waits_out_a_holder_that_does_not_answer);
    tcase_add_test(tests, the_holder_of_a_seat_answers_a_knock);
    tcase_add_test(tests, two_processes_that_give_one_address_do_not_fight_over_the_seat);
    tcase_add_test(tests, a_denial_is_one_steady_problem_until_it_ends);
    tcase_add_test(tests, zookeeper_is_unreachable_only_after_a_second);
}
