#include "rm/node/supervisor/run.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/reasons.h"
#include "rm/base/units.h"
#include "rm/node/cgroup.h"
#include "rm/node/clock.h"
#include "rm/node/files.h"
#include "rm/node/supervisor/environment.h"
#include "rm/node/supervisor/spawn.h"
#include "rm/node/supervisor/tree.h"

enum {
    /* Memory is measured this often, or less where that would take over 1% of a core. */
    MEASURE_PAUSE_MS = 200,
    MEASURE_DUTY = 100,
    /* More than a pipe holds. A stranger that was handed the pipe could write for ever. */
    MAX_LAST_PIECES = 256,
};

static bool decline(struct run *run, const char *what)
{
    record_end(&run->record, RM__RESULT__OUTCOME__DECLINED, -1, "cannot make %s: %s", what,
               strerror(errno));
    return false;
}

static bool make_scratch(struct run *run)
{
    const struct user *user = &run->host->user;
    struct path path = scratch_path(&run->record.key);
    if (mkdir(path.text, 0700) != 0 || (user->other && chown(path.text, user->uid, user->gid) != 0))
        return decline(run, "a scratch directory");
    return true;
}

static bool open_pipes(struct run *run)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!capture_open(&run->captures[stream], &run->host->user))
            return decline(run, "a pipe");
    return true;
}

/* Returns a descriptor for cgroup_join(), or -1. */
static int limit_memory(struct run *run, uint64_t now_ms)
{
    if (!run->spec->memory_bytes)
        return -1;
    const char *delegated = run->host->cgroup;
    int fd = delegated ? cgroup_create(delegated, &run->record.key, run->spec->memory_bytes) : -1;
    run->in_cgroup = fd >= 0;
    if (fd < 0)
        run->measure_at_ms = now_ms + MEASURE_PAUSE_MS;
    return fd;
}

static void start_main_process(struct run *run, int cgroup)
{
    const Rm__JobSpec *spec = run->spec;
    const struct task_key *key = &run->record.key;
    struct path scratch = scratch_path(key);
    char **command = xcalloc(spec->n_command + 1, sizeof *command);
    memcpy(command, spec->command, spec->n_command * sizeof *command);
    char **environment = environment_build(run->host, spec, key, run->attempt);
    struct spawn spawn = {
        .user = &run->host->user,
        .command = command,
        .environment = environment,
        .directory = *spec->chdir ? spec->chdir : scratch.text,
        .scratch = !*spec->chdir,
        .output_file = *spec->output ? expand_output_pattern(spec->output, key) : NULL,
        .pipes = {run->captures[STREAM_OUT].write_end, run->captures[STREAM_ERR].write_end},
        .cgroup = cgroup,
    };
    run->main_process = run->group = spawn_task(&spawn, &run->record);
    free(spawn.output_file);
    environment_free(environment);
    free(command);
}

static void initialize(struct run *run, struct lease lease, uint64_t now_ms)
{
    const Rm__JobSpec *spec = run->spec;
    run->fate = (struct fate){
        .grace_ms = run->host->kill_grace_ms,
        .time_limit_at_ms = spec->timeout_ms ? deadline_after(now_ms, spec->timeout_ms) : NEVER,
        .lease = spec->stop_if_cut_off ? lease : (struct lease){NEVER, NEVER},
    };
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        run->captures[stream] = capture_make(&run->record.key, stream);
    run->measure_at_ms = NEVER;
    run->main_process = -1;
    run->status = -1;
}

bool run_start(struct run *run, struct lease lease)
{
    uint64_t now_ms = boot_clock_ms();
    initialize(run, lease, now_ms);
    if (now_ms >= run->fate.lease.term_at_ms) {
        record_end(&run->record, RM__RESULT__OUTCOME__DECLINED, -1,
                   "the node was cut off before the task could start");
        return false;
    }
    if (!run->spec->n_command) {
        record_end(&run->record, RM__RESULT__OUTCOME__CANNOT_START, -1, "the job has no command");
        return false;
    }
    if ((!*run->spec->chdir && !make_scratch(run)) || (!*run->spec->output && !open_pipes(run)))
        return false;
    int cgroup = limit_memory(run, now_ms);
    start_main_process(run, cgroup);
    if (cgroup >= 0)
        close(cgroup);
    return run->main_process > 0;
}

static void measure_memory(struct run *run, uint64_t now_ms)
{
    clock_t before = clock();
    if (tree_uses_more_than(run->spec->memory_bytes))
        fate_end(&run->fate, CAUSE_MEMORY_LIMIT, 0, now_ms);
    uint64_t pause_ms = (uint64_t)(clock() - before) * MEASURE_DUTY / (CLOCKS_PER_SEC / 1000);
    run->measure_at_ms = boot_clock_ms() + MAX(pause_ms, MEASURE_PAUSE_MS);
}

static void strike(struct run *run, enum blow blow)
{
    if (blow == BLOW_TERM_GROUP && !tree_signal_group(run->group, SIGTERM))
        run->group = 0; /* whoever is left in it counts as a stray */
    if (blow == BLOW_TERM_STRAYS)
        tree_signal(SIGTERM, run->group);
    if (blow >= BLOW_KILL_GROUP)
        tree_signal_group(run->group, SIGKILL);
    if (blow == BLOW_KILL_ALL)
        tree_signal(SIGKILL, 0);
}

uint64_t run_step(struct run *run)
{
    uint64_t now_ms = boot_clock_ms();
    if (now_ms >= run->measure_at_ms)
        measure_memory(run, now_ms);
    strike(run, fate_step(&run->fate, now_ms));
    uint64_t next_ms = fate_next_ms(&run->fate);
    return MIN(next_ms, run->measure_at_ms);
}

bool run_reap(struct run *run)
{
    bool empty = tree_reap(run->main_process, &run->status);
    if (run->main_process > 0 && run->status >= 0) {
        run->main_process = -1; /* its id may now go to another of the task's processes */
        bool starved =
            run->in_cgroup && cgroup_ran_out_of_memory(run->host->cgroup, &run->record.key);
        fate_end(&run->fate, starved ? CAUSE_MEMORY_LIMIT : CAUSE_EXITED, run->fate.grace_ms,
                 boot_clock_ms());
    }
    return empty;
}

static void take_last_output(struct run *run)
{
    struct pollfd pipes[STREAM_COUNT];
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        pipes[stream] = (struct pollfd){.fd = run->captures[stream].read_end, .events = POLLIN};
    for (int piece = 0; piece < MAX_LAST_PIECES && poll(pipes, STREAM_COUNT, 0) > 0; piece++)
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            if (pipes[stream].revents)
                capture_pump(&run->captures[stream]);
}

static void end_record(struct run *run)
{
    struct record *record = &run->record;
    int signal = WIFSIGNALED(run->status) ? WTERMSIG(run->status) : 0;
    int code = signal ? 128 + signal : WEXITSTATUS(run->status);
    switch (run->fate.cause) {
    case CAUSE_NONE: /* it never started, and the record says why */
        break;
    case CAUSE_EXITED:
        if (signal)
            record_end(record, RM__RESULT__OUTCOME__EXITED, code, "ended by signal %d (%s)", signal,
                       strsignal(signal));
        else
            record_end(record, RM__RESULT__OUTCOME__EXITED, code, "%s", "");
        break;
    case CAUSE_ORDERED:
        record_end(record, RM__RESULT__OUTCOME__STOPPED, code, "%s", "");
        break;
    case CAUSE_TIME_LIMIT:
        record_end(record, RM__RESULT__OUTCOME__OVER_LIMIT, code,
                   "ran past its time limit of %s (--timeout)",
                   format_duration(run->spec->timeout_ms).text);
        break;
    case CAUSE_MEMORY_LIMIT:
        record_end(record, RM__RESULT__OUTCOME__OVER_LIMIT, code,
                   "went over its memory limit of %s (--memory)",
                   format_size(run->spec->memory_bytes).text);
        break;
    case CAUSE_CUT_OFF:
        record_end(record, RM__RESULT__OUTCOME__LOST, code,
                   "stopped because its node was cut off (--stop-if-cut-off)");
        break;
    case CAUSE_SIGNALLED:
        record_end(record, RM__RESULT__OUTCOME__LOST, code,
                   "stopped because its supervisor was told to end");
        break;
    }
}

static void note_dropped_output(struct record *record, int error)
{
    size_t used = strlen(record->reason);
    snprintf(record->reason + used, sizeof record->reason - used, "%s" REASON_OUTPUT_DROPPED ": %s",
             used ? "; " : "", strerror(error));
}

void run_finish(struct run *run)
{
    take_last_output(run);
    end_record(run);
    int error = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct capture *capture = &run->captures[stream];
        run->record.output_bytes[stream] = capture->bytes;
        error = error ? error : capture->error;
        capture_close(capture);
    }
    if (error)
        note_dropped_output(&run->record, error);
    if (!*run->spec->chdir)
        remove_tree(scratch_path(&run->record.key).text);
    if (run->in_cgroup)
        cgroup_remove(run->host->cgroup, &run->record.key);
}
