/* When a standby deposes the active, and when it leaves it alone. */
#include "tests/unit/ha/cases.h"
#include "tests/unit/ha/transcript.h"

/* clang-format off */

START_TEST(a_crash_costs_one_multi_and_no_read)
{
    start_as_standby(DEFAULTS);
    PLAY({50, PEER_ALIVE(7), ""},
         {60, PEER_DEAD(7),  "win 8 (crashed)+crumb"},
         {61, WRITTEN,       "ACTIVATING, claim, read"},
         {63, CLAIMED,       "ACTIVE"});
    ck_assert_str_eq(elector.term.predecessor, "rm2");
    ck_assert_uint_eq(elector.term.heard_us, 60000);
}
END_TEST

START_TEST(the_loser_of_a_race_leaves_the_winner_alone)
{
    start_as_standby(DEFAULTS);
    PLAY({1, PEER_DEAD(7),                "win 8 (crashed)+crumb"},
         {2, WRITE_FAILS(ZK_BAD_VERSION), "read"},
         {3, SEES(SEATED(OURS), RM2_LEADS(8, 2)), ""},
         {4, PEER_DEAD(7),                ""},
         {5, TAKE_OVER(7),                "stale!"});
}
END_TEST

START_TEST(news_of_a_crash_waits_for_its_epoch_to_be_read)
{
    start_as_standby(DEFAULTS);
    PLAY({1, PEER_DEAD(8),  ""},
         {2, EPOCH_CHANGED, "read"},
         {3, SEES(SEATED(OURS), RM2_LEADS(8, 2)), "win 9 (crashed)+crumb"});
}
END_TEST

START_TEST(only_a_healthy_and_ready_standby_takes_over)
{
    start_as_standby(DEFAULTS);
    PLAY({   0, HEALTHY(false), ""},
         {   0, READY(false),   ""},
         {   1, PEER_DEAD(7),   ""},
         {   2, TAKE_OVER(7),   "unfit!"},
         {5000, HEALTHY(true),  ""},
         {9000, READY(true),    "win 8 (crashed)+crumb"});
}
END_TEST

START_TEST(a_sick_active_is_replaced_only_by_a_healthy_standby)
{
    start_as_standby(DEFAULTS);
    PLAY({1, HEALTHY(false), ""},
         {2, PEER_SICK(7),   ""},
         {3, HEALTHY(true),  ""},
         {4, PEER_SICK(6),   ""},
         {5, PEER_SICK(7),   "win 8 (unhealthy)+crumb"});
}
END_TEST

START_TEST(a_manual_standby_runs_only_when_asked)
{
    start_as_standby((struct ha_elector_config){.manual = true});
    PLAY({    1, PEER_SICK(7), ""},
         {    2, PEER_DEAD(7), ""},
         {60000, TAKE_OVER(7), "win 8 (asked)+crumb"},
         {60000, TAKE_OVER(7), ""},
         {60001, WRITTEN,      "ACTIVATING, claim, read"},
         {60002, TAKE_OVER(8), ""});
}
END_TEST

START_TEST(a_request_that_could_not_be_met_in_time_is_forgotten)
{
    start_as_standby((struct ha_elector_config){.manual = true});
    PLAY({   1, TAKE_OVER(7),            "win 8 (asked)+crumb"},
         {   2, DISCONNECTED,            ""},
         {   2, WRITE_FAILS(ZK_UNKNOWN), ""},
         {8000, CONNECTED(OURS),         "read"},
         {8001, SEES(SEATED(OURS), RM2_LEADS(7, 2)), ""});
}
END_TEST

START_TEST(a_lock_that_the_epoch_node_does_not_name_is_never_taken)
{
    start_as_standby(DEFAULTS);
    PLAY({    1, CHANGED,                        "read"},
         {    2, SEES(SEATED(OURS), RM2_LED(7), LOCK(HADOOPS, 0, "yarn")), ""},
         {    3, PEER_DEAD(7),                   ""},
         {60000, TAKE_OVER(7),                   "in use!"},
         {60001, CHANGED,                        "read"},
         {60002, SEES(SEATED(OURS), RM2_LED(7)), "win 8 (resigned)+crumb"});
}
END_TEST

START_TEST(a_silent_active_is_challenged_and_then_deposed)
{
    start_as_standby(DEFAULTS);
    PLAY({150, PEER_ALIVE(7), ""},
         {300, PEER_ALIVE(6), ""},
         {350, WRITTEN,       "@350 challenge, read"},
         {351, SEES(SEATED(OURS), RM2_LEADS(7, 3)), ""},
         {600, LATER,         "@600 win 8 (silent)+crumb"});
}
END_TEST

START_TEST(a_slow_zookeeper_lengthens_the_challenge)
{
    start_as_standby(DEFAULTS);
    PLAY({ 500, WRITTEN, "@200 challenge, read"},
         { 501, SEES(SEATED(OURS), RM2_LEADS(7, 3)), ""},
         {1050, LATER,   "@1050 win 8 (silent)+crumb"});
}
END_TEST

START_TEST(a_second_standby_waits_on_the_same_challenge)
{
    start_as_standby(DEFAULTS);
    PLAY({190, CHANGED, "read"},
         {191, SEES(SEATED(OURS), RM2_LEADS(7, 3)), ""},
         {450, LATER,   "@450 win 8 (silent)+crumb"});
}
END_TEST

START_TEST(an_answer_that_beats_the_takeover_stops_it)
{
    start_as_standby(DEFAULTS);
    PLAY({200, WRITTEN,                     "@200 challenge, read"},
         {201, SEES(SEATED(OURS), RM2_LEADS(7, 3)), ""},
         {451, WRITE_FAILS(ZK_BAD_VERSION), "@450 win 8 (silent)+crumb, read"},
         {452, SEES(SEATED(OURS), RM2_LEADS(7, 4)), ""},
         {700, LATER,                       ""});
}
END_TEST

START_TEST(each_false_alarm_lengthens_the_waits_and_calm_shortens_them)
{
    start_as_standby(DEFAULTS);
    PLAY({200, WRITTEN, "@200 challenge, read"},
         {200, SEES(SEATED(OURS), RM2_LEADS(7, 4)), ""},
         {450, WRITTEN, "@450 challenge, read"},
         {450, SEES(SEATED(OURS), RM2_LEADS(7, 6)), ""},
         {800, WRITTEN, "@800 challenge, read"},
         {800, SEES(SEATED(OURS), RM2_LEADS(7, 8)), ""});
    for (uint64_t at_ms = 900; at_ms <= 90000; at_ms += 100)
        PLAY({at_ms, PEER_ALIVE(7), ""});
    PLAY({90200, LATER, "@90200 challenge"});
}
END_TEST

START_TEST(a_standby_that_was_frozen_gives_a_fresh_wait)
{
    start_as_standby(DEFAULTS);
    PLAY({5000, THAWED,  ""},
         {5200, WRITTEN, "@5200 challenge, read"},
         {5201, SEES(SEATED(OURS), RM2_LEADS(7, 3)), ""},
         {5440, THAWED,  ""},
         {5890, LATER,   "@5890 win 8 (silent)+crumb"});
}
END_TEST

START_TEST(a_standby_that_reconnects_gives_the_active_time_to_do_so)
{
    start_as_standby(DEFAULTS);
    PLAY({  10, DISCONNECTED,    ""},
         {3000, CONNECTED(OURS), "read"},
         {3001, SEES(SEATED(OURS), RM2_LEADS(7, 2)), ""},
         {3950, LATER,           "@3950 challenge"});
}
END_TEST

START_TEST(a_challenge_that_zookeeper_sits_on_costs_the_session)
{
    start_as_standby(DEFAULTS);
    PLAY({1200, LATER, "@200 challenge, @1200 rejoin"});
}
END_TEST

/* clang-format on */

void add_takeover_tests(TCase *tests)
{
    tcase_add_test(tests, a_crash_costs_one_multi_and_no_read);
    tcase_add_test(tests, the_loser_of_a_race_leaves_the_winner_alone);
    tcase_add_test(tests, news_of_a_crash_waits_for_its_epoch_to_be_read);
    tcase_add_test(tests, only_a_healthy_and_ready_standby_takes_over);
    tcase_add_test(tests, a_sick_active_is_replaced_only_by_a_healthy_standby);
    tcase_add_test(tests, a_manual_standby_runs_only_when_asked);
    tcase_add_test(tests, a_request_that_could_not_be_met_in_time_is_forgotten);
    tcase_add_test(tests, a_lock_that_the_epoch_node_does_not_name_is_never_taken);
    tcase_add_test(tests, a_silent_active_is_challenged_and_then_deposed);
    tcase_add_test(tests, a_slow_zookeeper_lengthens_the_challenge);
    tcase_add_test(tests, a_second_standby_waits_on_the_same_challenge);
    tcase_add_test(tests, an_answer_that_beats_the_takeover_stops_it);
    tcase_add_test(tests, each_false_alarm_lengthens_the_waits_and_calm_shortens_them);
    tcase_add_test(tests, a_standby_that_was_frozen_gives_a_fresh_wait);
    tcase_add_test(tests, a_standby_that_reconnects_gives_the_active_time_to_do_so);
    tcase_add_test(tests, a_challenge_that_zookeeper_sits_on_costs_the_session);
}
