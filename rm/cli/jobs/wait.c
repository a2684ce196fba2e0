/* minirm wait. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/session.h"

enum {
    PROGRESS_HOLD_MS = 200,
    QUIET_HOLD_MS = 10 * 1000,
    BAR_WIDTH = 20,
};

/* As many jobs as one call can name. */
struct part {
    Rm__WaitRequest request;
    Rm__WaitReply *reply; /* the latest */
};

struct wait {
    struct session *session;
    struct part *parts;
    size_t part_count;
    bool show_progress;
};

struct totals {
    Rm__Counts jobs, tasks;
};

static struct totals add_up(const struct wait *wait)
{
    struct totals totals = {RM__COUNTS__INIT, RM__COUNTS__INIT};

    for (size_t i = 0; i < wait->part_count; i++) {
        counts_add(&totals.jobs, wait->parts[i].reply->jobs);
        counts_add(&totals.tasks, wait->parts[i].reply->tasks);
    }
    return totals;
}

static void draw_progress(const struct wait *wait)
{
    Rm__Counts tasks = add_up(wait).tasks;
    uint64_t total = counts_total(&tasks), ended = total - tasks.pending - tasks.running;
    struct winsize window = {0};
    char bar[BAR_WIDTH + 1] = "";

    memset(bar, '#', total ? BAR_WIDTH * ended / total : 0);
    char *line = xasprintf("[%-*s] %" PRIu64 "/%" PRIu64 " tasks: %s", BAR_WIDTH, bar, ended, total,
                           show_counts(&tasks).text);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K\r", (window.ws_col ? window.ws_col : 80) - 1, line);
    free(line);
}

static int ask(struct wait *wait, struct part *part, uint32_t hold_ms)
{
    Rm__WaitReply *reply;

    part->request.hold_ms = hold_ms;
    int status = session_poll(wait->session, &rpc_wait, &part->request, hold_ms, &reply);
    if (status != EXIT_DONE)
        return status;
    reply_free(part->reply);
    part->reply = reply;
    part->request.start = reply->start;
    return EXIT_DONE;
}

static int await_parts(struct wait *wait)
{
    int status = EXIT_DONE;

    /* A first look, within the user's patience, finds a mistyped id before any waiting. */
    for (size_t i = 0; i < wait->part_count && status == EXIT_DONE; i++)
        status = ask(wait, &wait->parts[i], 0);
    wait->session->patience_ms = 0;
    for (size_t i = 0; i < wait->part_count; i++) {
        while (status == EXIT_DONE && !wait->parts[i].reply->done) {
            if (wait->show_progress)
                draw_progress(wait);
            status =
                ask(wait, &wait->parts[i], wait->show_progress ? PROGRESS_HOLD_MS : QUIET_HOLD_MS);
        }
    }
    if (wait->show_progress)
        fputs("\033[K", stderr);
    return status;
}

static int report(const struct wait *wait)
{
    struct totals totals = add_up(wait);
    uint64_t jobs = counts_total(&totals.jobs);
    /* With --all, the counts include jobs that came later and may not have ended. */
    bool succeeded = totals.jobs.failed + totals.jobs.killed == 0;
    json_t *unsuccessful = json_array();

    for (size_t i = 0; i < wait->part_count; i++) {
        const Rm__WaitReply *reply = wait->parts[i].reply;
        for (size_t j = 0; j < reply->n_unsuccessful; j++) {
            show_outcome(reply->unsuccessful[j]);
            json_array_append_new(unsuccessful, show_job_json(reply->unsuccessful[j]));
        }
    }
    if (wait->show_progress || (!succeeded && jobs > 1))
        complain(EXIT_DONE, "jobs: %s", show_counts(&totals.jobs).text);
    if (wait->session->json)
        json_print(json_pack("{sb so so sO}", "succeeded", succeeded, "jobs",
                             show_counts_json(&totals.jobs), "tasks",
                             show_counts_json(&totals.tasks), "unsuccessful", unsuccessful));
    json_decref(unsuccessful);
    return succeeded ? EXIT_DONE : EXIT_FAILED;
}

/* No ids: every job that there is now. */
static int wait_for(struct session *session, const struct ids *ids)
{
    const char *terminal = getenv("TERM");
    struct wait wait = {
        .session = session,
        .part_count = ids->count ? (ids->count - 1) / MAX_CALL_IDS + 1 : 1,
        .show_progress = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
    };

    wait.parts = xcalloc(wait.part_count, sizeof *wait.parts);
    for (size_t i = 0; i < wait.part_count; i++) {
        Rm__WaitRequest *request = &wait.parts[i].request;
        rm__wait_request__init(request);
        request->n_ids = ids_in_call(ids, i * MAX_CALL_IDS);
        request->ids = request->n_ids ? &ids->items[i * MAX_CALL_IDS] : NULL;
    }
    int status = await_parts(&wait);
    if (status == EXIT_DONE)
        status = report(&wait);
    for (size_t i = 0; i < wait.part_count; i++)
        reply_free(wait.parts[i].reply);
    free(wait.parts);
    return status;
}

static int wait_for_jobs(struct session *session)
{
    struct ids ids = {0};

    if (!args_has(session->args, "all") && operands_ids(session->args, &ids) != EXIT_DONE)
        return EXIT_USAGE;
    int status = wait_for(session, &ids);
    free(ids.items);
    return status;
}

static int wait_main(const struct args *args)
{
    if (args_has(args, "all") == (args_operand_count(args) > 0))
        return complain(EXIT_USAGE, "wait takes either job ids or --all");
    return session_run(args, wait_for_jobs);
}

const struct command wait_command = {
    .name = "wait",
    .operands = "ID... | --all",
    .summary = "Wait for jobs to end; exit 0 if all succeeded",
    .options = {(const struct arg_option[]){
                    {"all", NULL, "every job that the cluster has now", 0},
                    {0},
                },
                session_options},
    .run = wait_main,
};
