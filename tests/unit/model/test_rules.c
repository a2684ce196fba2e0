/* The life of jobs and tasks, and the scheduler's policy, a case at a time. */
#include <string.h>

#include "rm/model/describe.h"
#include "rm/model/jobs.h"
#include "rm/model/nodes.h"
#include "rm/model/tasks.h"
#include "tests/unit/model/fixture.h"

#define EXITED RM__RESULT__OUTCOME__EXITED

static Rm__State state_of(uint64_t id)
{
    return job_state(model_job(model, id));
}

static struct task *task_of(uint64_t id)
{
    return RB_MIN(task_tree, &model_job(model, id)->running);
}

static void end_task(uint64_t id, int exit_code)
{
    finish(task_of(id), EXITED, exit_code);
    advance();
}

static void assert_reason(uint64_t id, const char *part)
{
    struct job_view view;
    const char *reason = describe_job(model, model_job(model, id), &view)->reason;
    ck_assert_msg(strstr(reason, part), "'%s' lacks '%s'", reason, part);
}

static uint64_t submit_sized(const char *queue, uint32_t tasks, uint32_t vcores)
{
    Rm__JobSpec spec = small_spec();
    spec.queue = (char *)queue;
    spec.tasks = tasks;
    spec.vcores = vcores;
    return submit(&spec);
}

static uint64_t submit_small(void)
{
    return submit_sized("default", 1, 1);
}

static struct task *oldest_task(const struct node *node)
{
    struct task *task = LIST_FIRST(&node->tasks);
    while (LIST_NEXT(task, on_node))
        task = LIST_NEXT(task, on_node);
    return task;
}

START_TEST(higher_priority_goes_first_then_the_oldest)
{
    Rm__JobSpec urgent = small_spec();
    urgent.priority = 1;
    uint64_t old = submit_small(), young = submit_small(), first = submit(&urgent);
    add_node("a", 1);
    advance();
    uint64_t order[] = {first, old, young};
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(state_of(order[i]), RM__STATE__RUNNING);
        ck_assert_uint_eq(model->task_counts[RM__STATE__RUNNING], 1);
        end_task(order[i], 0);
    }
    ck_assert_uint_eq(model->job_counts[RM__STATE__SUCCEEDED], 3);
}
END_TEST

START_TEST(queues_lend_idle_capacity_and_get_it_back_by_weight)
{
    add_node("a", 8);
    uint64_t light = submit_sized("light", 100, 1);
    advance();
    ck_assert_uint_eq(model_queue(model, "light")->used.vcores, 8);
    submit_sized("heavy", 100, 1);
    for (int i = 0; i < 20; i++)
        end_task(light, 0);
    ck_assert_uint_eq(model_queue(model, "light")->used.vcores, 2);
    ck_assert_uint_eq(model_queue(model, "heavy")->used.vcores, 6);
}
END_TEST

START_TEST(small_jobs_do_not_starve_a_large_one)
{
    const char *queue = _i ? "heavy" : "default";
    struct node *a = add_node("a", 4), *b = add_node("b", 4);
    for (int i = 0; i < 8; i++)
        submit_small();
    advance();
    uint64_t large = submit_sized("default", 1, 4);
    submit_sized(queue, 1000, 1);
    int ended = 0;
    for (; state_of(large) == RM__STATE__PENDING && ended < 100; ended++) {
        finish(oldest_task(ended % 2 ? a : b), EXITED, 0);
        advance();
    }
    ck_assert_int_eq(state_of(large), RM__STATE__RUNNING);
    ck_assert_uint_eq(a->used.vcores + b->used.vcores, 8); /* the other node stayed busy */
}
END_TEST

START_TEST(a_large_job_does_not_wait_for_a_node_that_never_empties)
{
    struct node *a = add_node("a", 2), *b = add_node("b", 2);
    submit_sized("default", 4, 1);
    advance();
    uint64_t large = submit_sized("default", 1, 2);
    submit_sized("default", 1000, 1);
    finish(oldest_task(a), EXITED, 0); /* the other one there never ends */
    advance();
    ck_assert_ptr_eq(model_queue(model, "default")->reserved, a);
    for (int ended = 0; state_of(large) == RM__STATE__PENDING && ended < 100; ended++) {
        finish(oldest_task(b), EXITED, 0);
        advance();
    }
    ck_assert_int_eq(state_of(large), RM__STATE__RUNNING);
}
END_TEST

START_TEST(a_queue_whose_tasks_leave_a_remainder_does_not_keep_the_node_from_others)
{
    struct node *a = add_node("a", 5);
    submit_sized("default", 100, 2);
    advance();
    uint64_t other = submit_sized("light", 1, _i);
    for (int ended = 0; state_of(other) == RM__STATE__PENDING && ended < 3; ended++) {
        finish(oldest_task(a), EXITED, 0);
        advance();
    }
    ck_assert_int_eq(state_of(other), RM__STATE__RUNNING);
}
END_TEST

START_TEST(a_node_reserved_for_its_memory_lends_its_spare_vcores)
{
    struct node *a = add_node("a", 4);
    Rm__JobSpec spec = small_spec();
    spec.tasks = 3;
    spec.memory_bytes = 3 * GIB;
    submit(&spec);
    spec.memory_bytes = GIB;
    uint64_t rival = submit(&spec), small = submit_sized("default", 5, 1);
    advance();
    ck_assert_int_eq(state_of(rival), RM__STATE__PENDING);
    ck_assert_int_eq(state_of(small), RM__STATE__RUNNING);
    ck_assert_uint_eq(a->used.vcores, 3);
}
END_TEST

START_TEST(jobs_that_fit_no_node_hold_nobody_up_and_run_when_one_joins)
{
    add_node("a", 2);
    uint64_t huge = 0;
    for (int i = 0; i < 3000; i++)
        huge = submit_sized("default", 1, 3);
    uint64_t small = submit_small();
    advance();
    ck_assert_int_eq(state_of(small), RM__STATE__RUNNING);
    assert_reason(huge, "the largest node has 2 vcores");
    add_node("b", 9000);
    advance();
    ck_assert_int_eq(state_of(huge), RM__STATE__RUNNING);
}
END_TEST

static struct node *add_node_of(const char *name, uint32_t vcores, uint64_t gibibytes)
{
    Rm__RegisterRequest request = agent_named(name, vcores);
    request.memory_bytes = gibibytes * GIB;
    return join(&request);
}

START_TEST(a_job_fits_only_where_one_node_has_enough_of_both)
{
    add_node_of("deep", 1, 64);
    add_node_of("middling", 4, 8);
    add_node_of("wide", 16, 2);
    Rm__JobSpec spec = small_spec();
    spec.vcores = 2;
    spec.memory_bytes = 16 * GIB;
    uint64_t id = submit(&spec);
    assert_reason(id, "no node has that much of both");
    add_node_of("twin", 16, 16);
    assert_reason(id, "to be free");
    add_node_of("twin", 16, 15);
    assert_reason(id, "no node has that much of both");
    nodes_lose(model, add_node_of("twin", 2, 16), 5);
    assert_reason(id, "no node has that much of both");
    add_node_of("twin", 2, 16);
    advance();
    ck_assert_int_eq(state_of(id), RM__STATE__RUNNING);
}
END_TEST

/* Running five million tasks would take too long, so all but a few are only counted. */
START_TEST(finished_jobs_are_dropped_past_the_limit_on_their_tasks_but_not_the_newest)
{
    add_node("a", 1);
    for (int i = 0; i < 3; i++) {
        uint64_t id = submit_small();
        advance();
        end_task(id, 0);
    }
    ck_assert_uint_eq(model->settled_tasks, 3);
    model->settled_tasks = MAX_KEPT_TASKS + 1;
    advance();
    ck_assert(!model_job(model, 1) && model_job(model, 2));
    model->settled_tasks = UINT64_C(10) * MAX_KEPT_TASKS;
    advance();
    ck_assert(!model_job(model, 2) && model_job(model, 3));
}
END_TEST

START_TEST(memory_is_reserved_like_vcores)
{
    add_node("a", 8);
    Rm__JobSpec spec = small_spec();
    spec.tasks = 5;
    spec.memory_bytes = 3 * GIB;
    uint64_t id = submit(&spec);
    advance();
    ck_assert_uint_eq(orders.launches, 2);
    assert_reason(id, "waiting for 1 vcore and 3");
}
END_TEST

START_TEST(a_failed_task_is_retried_as_often_as_asked)
{
    add_node("a", 1);
    Rm__JobSpec spec = small_spec();
    spec.retries = 2;
    uint64_t id = submit(&spec);
    advance();
    for (uint32_t attempt = 1; attempt <= 3; attempt++) {
        ck_assert_uint_eq(task_of(id)->attempt, attempt);
        end_task(id, 7);
    }
    ck_assert_int_eq(state_of(id), RM__STATE__FAILED);
    assert_reason(id, "exit code 7");
}
END_TEST

START_TEST(a_node_that_cannot_start_a_task_costs_no_retry_and_gets_no_more)
{
    add_node("a", 1);
    struct node *b = add_node("b", 1);
    uint64_t id = submit_small();
    advance();
    finish(task_of(id), RM__RESULT__OUTCOME__CANNOT_START, 127);
    advance();
    ck_assert_ptr_eq(task_of(id)->node, b);
    ck_assert_uint_eq(task_of(id)->attempt, 1);
    ck_assert_uint_eq(task_of(id)->launch, 2);
    finish(task_of(id), RM__RESULT__OUTCOME__CANNOT_START, 127);
    advance();
    ck_assert_int_eq(state_of(id), RM__STATE__FAILED);
    assert_reason(id, "no node could start it");
}
END_TEST

START_TEST(a_job_fails_when_its_last_untried_node_is_lost)
{
    add_node("a", 1);
    struct node *b = add_node("b", 1);
    model_set_agent(model, b, NULL, "");
    uint64_t id = submit_small();
    advance();
    finish(task_of(id), RM__RESULT__OUTCOME__CANNOT_START, 127);
    advance();
    ck_assert_int_eq(state_of(id), RM__STATE__PENDING);
    nodes_lose(model, b, 5);
    advance();
    ck_assert_int_eq(state_of(id), RM__STATE__FAILED);
}
END_TEST

START_TEST(only_a_job_that_has_started_waits_for_a_drained_node_to_try)
{
    add_node("broken", 1);
    struct node *good = add_node("good", 1);
    uint64_t sweep = submit_sized("default", 3, 1);
    advance();
    nodes_set_draining(model, good, true);
    finish(task_of(sweep), RM__RESULT__OUTCOME__CANNOT_START, 127);
    end_task(sweep, 0);
    uint64_t typo = submit_small();
    advance();
    finish(task_of(typo), RM__RESULT__OUTCOME__CANNOT_START, 127);
    advance();
    ck_assert_int_eq(state_of(typo), RM__STATE__FAILED);
    assert_reason(sweep, "draining");
    nodes_set_draining(model, good, false);
    advance();
    ck_assert_ptr_eq(task_of(sweep)->node, good);
}
END_TEST

START_TEST(a_job_waits_for_all_that_it_is_after_and_fails_down_the_chain)
{
    add_node("a", 4);
    uint64_t awaited[] = {submit_small(), submit_small()};
    Rm__JobSpec spec = small_spec();
    spec.after = awaited;
    spec.n_after = 2;
    uint64_t middle = submit(&spec);
    spec.after = &middle;
    spec.n_after = 1;
    uint64_t last = submit(&spec);
    advance();
    end_task(awaited[0], 0);
    assert_reason(middle, "waiting for job 2");
    end_task(awaited[1], _i);
    ck_assert_int_eq(state_of(middle), _i ? RM__STATE__FAILED : RM__STATE__RUNNING);
    ck_assert_int_eq(state_of(last), _i ? RM__STATE__FAILED : RM__STATE__PENDING);
}
END_TEST

START_TEST(a_missed_launch_is_sent_again_only_to_the_same_incarnation)
{
    Rm__RegisterRequest request = agent_named("a", 1);
    join(&request);
    uint64_t id = submit_small();
    advance();
    join(&request);
    ck_assert_uint_eq(orders.launches, 2);

    Rm__TaskId held = task_id(task_of(id)), *pointer = &held;
    request.held = &pointer;
    request.n_held = 1;
    join(&request);
    ck_assert_uint_eq(orders.launches, 2);

    request.n_held = 0;
    request.incarnation++;
    join(&request);
    advance();
    ck_assert_uint_eq(orders.launches, 2);
    ck_assert_int_eq(job_task_state(model_job(model, id), 0), RM__STATE__LOST);
}
END_TEST

START_TEST(a_superseded_attempt_is_killed_and_its_result_finds_no_task)
{
    Rm__RegisterRequest request = agent_named("a", 1);
    struct node *a = join(&request);
    Rm__JobSpec spec = small_spec();
    spec.retries = 1;
    uint64_t id = submit(&spec);
    advance();
    Rm__TaskId old = task_id(task_of(id)), *pointer = &old;
    model_set_agent(model, a, NULL, "");
    nodes_lose(model, a, 5);
    request.held = &pointer;
    request.n_held = 1;
    join(&request);
    advance();
    ck_assert_uint_eq(orders.kills, 1);
    ck_assert_uint_eq(task_of(id)->attempt, 2);
    ck_assert_ptr_null(tasks_find(model, a, &old));
}
END_TEST

START_TEST(a_killed_job_holds_its_room_until_its_tasks_have_stopped)
{
    struct node *a = add_node("a", 1);
    uint64_t id = submit_sized("default", 3, 1);
    advance();
    jobs_kill(model, model_job(model, id), "killed", 5);
    advance();
    ck_assert(!model_job(model, id)->is_settled && a->used.vcores == 1 && orders.kills == 1);
    finish(task_of(id), RM__RESULT__OUTCOME__STOPPED, 143);
    advance();
    ck_assert(model_job(model, id)->is_settled && a->used.vcores == 0);
    ck_assert_uint_eq(model->task_counts[RM__STATE__KILLED], 3);
}
END_TEST

START_TEST(a_rerun_has_the_unsuccessful_tasks_under_their_indices)
{
    add_node("a", 1);
    uint64_t id = submit_sized("default", 20, 1);
    advance();
    for (int index = 0; index < 20; index++)
        end_task(id, index == 3 || index == 17);
    assert_reason(id, "2 of 20 tasks did not succeed; task 3: exit code 1");
    struct job *again;
    struct error error;
    struct submission submission = {.key = "again", .user = "user"};
    ck_assert_int_eq(jobs_rerun(model, model_job(model, id), &submission, 5, &again, &error),
                     SUBMIT_ACCEPTED);
    advance();
    ck_assert_uint_eq(task_of(again->id)->index, 3);
    end_task(again->id, 0);
    ck_assert_uint_eq(task_of(again->id)->index, 17);
    end_task(again->id, 0);
    ck_assert_int_eq(job_state(again), RM__STATE__SUCCEEDED);
}
END_TEST

START_TEST(a_rerun_waits_for_those_of_its_jobs_that_have_not_ended)
{
    add_node("a", 4);
    uint64_t awaited[] = {submit_small(), submit_small()};
    Rm__JobSpec spec = small_spec();
    spec.after = awaited;
    spec.n_after = 2;
    uint64_t id = submit(&spec);
    advance();
    end_task(awaited[0], 1);
    struct job *again;
    struct error error;
    struct submission submission = {.key = "again", .user = "user"};
    ck_assert_int_eq(jobs_rerun(model, model_job(model, id), &submission, 5, &again, &error),
                     SUBMIT_ACCEPTED);
    advance();
    assert_reason(again->id, "waiting for job 2");
    end_task(awaited[1], 0);
    ck_assert_int_eq(job_state(again), RM__STATE__RUNNING);
}
END_TEST

START_TEST(a_resend_of_a_job_that_may_have_been_dropped_makes_no_second_one)
{
    add_node("a", 1);
    model->keep_finished = 0;
    Rm__JobSpec spec = small_spec();
    struct submission submission = {.spec = &spec, .key = "k", .user = "user"};
    struct job *job, *same;
    struct error error;
    ck_assert_int_eq(jobs_submit(model, &submission, 1, &job, &error), SUBMIT_ACCEPTED);
    uint64_t floor = 0;
    submission.resent_above_id = &floor;
    ck_assert_int_eq(jobs_submit(model, &submission, 1, &same, &error), SUBMIT_ACCEPTED);
    ck_assert_ptr_eq(same, job);
    advance();
    end_task(1, 0);
    ck_assert_uint_eq(HASH_COUNT(model->map->entries), 2); /* the node and the counters */
    ck_assert_int_eq(jobs_submit(model, &submission, 1, &job, &error), SUBMIT_UNKNOWN);
    floor = 1;
    ck_assert_int_eq(jobs_submit(model, &submission, 1, &job, &error), SUBMIT_ACCEPTED);
    ck_assert_uint_eq(job->id, 2);
}
END_TEST

START_TEST(a_tokens_job_never_runs_where_tasks_can_read_the_key)
{
    Rm__RegisterRequest request = agent_named("a", 4);
    request.tasks_can_read_key = true;
    join(&request);
    Rm__JobSpec spec = small_spec();
    struct submission submission = {.spec = &spec, .key = "k", .user = "u", .by_token = true};
    struct job *job;
    struct error error;
    ck_assert_int_eq(jobs_submit(model, &submission, 1, &job, &error), SUBMIT_ACCEPTED);
    advance();
    assert_reason(job->id, "node.run-as");
    struct node *b = add_node("b", 1);
    advance();
    ck_assert_ptr_eq(task_of(job->id)->node, b);
}
END_TEST

Suite *test_suite(void)
{
    TCase *rules = tcase_create("rules");
    tcase_add_checked_fixture(rules, fixture_set_up, fixture_tear_down);
    tcase_add_test(rules, higher_priority_goes_first_then_the_oldest);
    tcase_add_test(rules, queues_lend_idle_capacity_and_get_it_back_by_weight);
    tcase_add_loop_test(
        rules, a_queue_whose_tasks_leave_a_remainder_does_not_keep_the_node_from_others, 1, 6);
    tcase_add_test(rules, a_node_reserved_for_its_memory_lends_its_spare_vcores);
    tcase_add_test(rules, a_large_job_does_not_wait_for_a_node_that_never_empties);
    tcase_add_loop_test(rules, small_jobs_do_not_starve_a_large_one, 0, 2);
    tcase_add_test(rules, jobs_that_fit_no_node_hold_nobody_up_and_run_when_one_joins);
    tcase_add_test(rules, a_job_fits_only_where_one_node_has_enough_of_both);
    tcase_add_test(rules,
                   finished_jobs_are_dropped_past_the_limit_on_their_tasks_but_not_the_newest);
    tcase_add_test(rules, memory_is_reserved_like_vcores);
    tcase_add_test(rules, a_failed_task_is_retried_as_often_as_asked);
    tcase_add_test(rules, a_node_that_cannot_start_a_task_costs_no_retry_and_gets_no_more);
    tcase_add_test(rules, a_job_fails_when_its_last_untried_node_is_lost);
    tcase_add_test(rules, only_a_job_that_has_started_waits_for_a_drained_node_to_try);
    tcase_add_loop_test(rules, a_job_waits_for_all_that_it_is_after_and_fails_down_the_chain, 0, 2);
    tcase_add_test(rules, a_missed_launch_is_sent_again_only_to_the_same_incarnation);
    tcase_add_test(rules, a_superseded_attempt_is_killed_and_its_result_finds_no_task);
    tcase_add_test(rules, a_killed_job_holds_its_room_until_its_tasks_have_stopped);
    tcase_add_test(rules, a_rerun_has_the_unsuccessful_tasks_under_their_indices);
    tcase_add_test(rules, a_rerun_waits_for_those_of_its_jobs_that_have_not_ended);
    tcase_add_test(rules, a_resend_of_a_job_that_may_have_been_dropped_makes_no_second_one);
    tcase_add_test(rules, a_tokens_job_never_runs_where_tasks_can_read_the_key);
    Suite *suite = suite_create("model rules");
    suite_add_tcase(suite, rules);
    return suite;
}
