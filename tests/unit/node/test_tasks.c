/* Real supervisors and no RM: for the moments that a black-box test cannot aim at. */
#include <signal.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/tasks.h"
#include "rm/node/workdir.h"
#include "tests/unit/node/cases.h"

static const struct task_key key = {.store_id = 1, .job = 2, .index = 3, .launch = 1};

static uv_loop_t loop;
static struct ledger ledger;
static struct tasks tasks;

/* A supervisor is the agent's own program, which here is this one. */
__attribute__((constructor)) static void become_supervisor(int argc, char **argv)
{
    if (argc == ARGUMENT_COUNT && strcmp(argv[ARGUMENT_NAME], SUPERVISOR_NAME) == 0)
        _exit(supervisor_main(argv));
}

static void ignore(void *arg, struct task *task)
{
    (void)arg, (void)task;
}

static void start_agent(void)
{
    static char directory[PATH_MAX];
    struct error error;
    struct supervisor_options options = {
        .work_dir = directory,
        .node = "n1",
        .run_as = geteuid() == 0 ? "root" : NULL,
        .open_files = 256,
    };
    ck_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    uv_loop_init(&loop);
    ck_assert(workdir_enter(".", false, directory, &error));
    ck_assert(ledger_open(&ledger, LEDGER_PATH, &error));
    ck_assert(tasks_open(&tasks, &loop, &ledger, &options,
                         (struct tasks_hooks){ignore, ignore, NULL}, &error));
}

static void stop_agent(void)
{
    tasks_close(&tasks);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    ledger_close(&ledger);
}

static void launch(char *script, bool stop_if_cut_off)
{
    char *command[] = {"sh", "-c", script};
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.command = command;
    spec.n_command = COUNT_OF(command);
    spec.chdir = ".";
    spec.stop_if_cut_off = stop_if_cut_off;
    tasks_launch(&tasks, key, 1, &spec, "");
}

static const struct record *result(void)
{
    const struct task *task = tasks_find(&tasks, key);
    ck_assert_ptr_nonnull(task);
    while (task->supervisor)
        uv_run(&loop, UV_RUN_ONCE);
    return &task->record;
}

START_TEST(a_launch_that_is_ordered_again_runs_once)
{
    start_agent();
    launch("echo once >>runs; exit 3", false);
    launch("echo again >>runs", false);
    stop_agent();
    start_agent();
    launch("echo after a restart >>runs", false);
    ck_assert_int_eq(result()->exit_code, 3);
    launch("echo after its end >>runs", false);
    ck_assert_int_eq(result()->exit_code, 3);
    ck_assert_str_eq(file_text("runs"), "once\n");
    stop_agent();
}

START_TEST(a_forgotten_task_leaves_its_slot_to_the_next)
{
    start_agent();
    for (int i = 0; i < 3; i++) {
        launch("true", false);
        ck_assert_int_eq(result()->outcome, RM__RESULT__OUTCOME__EXITED);
        task_forget(tasks_find(&tasks, key));
    }
    stop_agent();
    start_agent();
    ck_assert_ptr_null(tasks_find(&tasks, key));
    ck_assert_uint_eq(ledger.slot_count, 2);
    stop_agent();
}

START_TEST(a_task_whose_lease_has_run_out_does_not_start)
{
    start_agent();
    tasks_renew(&tasks, (struct lease){1, 2});
    launch("touch ran", true);
    ck_assert_int_eq(result()->outcome, RM__RESULT__OUTCOME__DECLINED);
    ck_assert(!exists("ran"));
    stop_agent();
}

static const struct {
    enum record_state state;
    bool rebooted;
    Rm__Result__Outcome outcome;
} leftovers[] = {
    {RECORD_ASSIGNED, false, RM__RESULT__OUTCOME__DECLINED},
    {RECORD_ASSIGNED, true, RM__RESULT__OUTCOME__LOST}, /* its start may not have been synced */
    {RECORD_STARTED, false, RM__RESULT__OUTCOME__LOST},
    {RECORD_STARTED, true, RM__RESULT__OUTCOME__LOST},
    {RECORD_ENDED, false, RM__RESULT__OUTCOME__EXITED},
    {RECORD_ENDED, true, RM__RESULT__OUTCOME__EXITED},
};

START_TEST(a_task_without_a_supervisor_is_declined_only_if_it_cannot_have_run)
{
    start_agent();
    struct record record = {
        .state = leftovers[_i].state,
        .key = key,
        .incarnation = ledger.incarnation + leftovers[_i].rebooted,
    };
    ck_assert(record_write(ledger.fd, 1, &record));
    stop_agent();
    start_agent();
    ck_assert_int_eq(result()->outcome, leftovers[_i].outcome);
    stop_agent();
}

void add_tasks_tests(TCase *tests)
{
    tcase_add_test(tests, a_launch_that_is_ordered_again_runs_once);
    tcase_add_test(tests, a_forgotten_task_leaves_its_slot_to_the_next);
    tcase_add_test(tests, a_task_whose_lease_has_run_out_does_not_start);
    tcase_add_loop_test(tests, a_task_without_a_supervisor_is_declined_only_if_it_cannot_have_run,
                        0, COUNT_OF(leftovers));
}
