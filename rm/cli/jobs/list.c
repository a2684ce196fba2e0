/* minirm list. */
#include <inttypes.h>
#include <string.h>

#include "rm/cli/commands.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/session.h"
#include "rm/cli/stdout.h"
#include "rm/cli/table.h"

enum {
    PAGE_JOBS = 1000,
    JOB_STATES = RM__STATE__KILLED + 1,
};

struct listing {
    struct session *session;
    Rm__ListRequest request;
    Rm__State states[JOB_STATES];
    uint32_t wanted; /* how many more */
    bool begun;
    struct table *table;
    struct json_stream json;
};

static bool choose_state(const char *word, size_t length, bool chosen[JOB_STATES])
{
    for (int state = 0; state < JOB_STATES; state++) {
        const char *name = show_state((Rm__State)state);
        if (strlen(name) == length && strncasecmp(name, word, length) == 0)
            return chosen[state] = true;
    }
    return false;
}

static int read_states(struct listing *listing)
{
    bool chosen[JOB_STATES] = {0};
    const char *words;

    for (size_t n = 0; (words = args_nth_value(listing->session->args, "state", n)); n++) {
        do {
            size_t length = strcspn(words, ", ");
            if (!choose_state(words, length, chosen))
                return complain(EXIT_USAGE,
                                "--state: a job cannot be '%.*s'; it is pending, running, "
                                "succeeded, failed or killed",
                                (int)length, words);
            words += length + strspn(words + length, ", ");
        } while (*words);
    }
    listing->request.states = listing->states;
    for (int state = 0; state < JOB_STATES; state++)
        if (chosen[state])
            listing->states[listing->request.n_states++] = (Rm__State)state;
    return EXIT_DONE;
}

static int read_filters(struct listing *listing)
{
    const struct args *args = listing->session->args;

    if (args_has(args, "queue"))
        listing->request.queue = (char *)args_value(args, "queue");
    if (args_has(args, "name"))
        listing->request.name = (char *)args_value(args, "name");
    listing->request.newest_first = args_has(args, "last");
    int status = option_number(args, "last", 1, &listing->wanted);
    return status == EXIT_DONE ? read_states(listing) : status;
}

static void add_row(struct table *table, const Rm__JobInfo *job)
{
    table_cell(table, "%" PRIu64, job->id);
    table_cell(table, "%s", job->name);
    table_cell(table, "%s", show_state(job->state));
    table_cell(table, "%" PRIu64 "/%" PRIu64, job->tasks->succeeded, counts_total(job->tasks));
    table_cell(table, "%s", job->queue);
    table_cell(table, "%s", job->user);
    table_cell(table, "%s", job->reason);
}

static void print_page(struct listing *listing, const Rm__ListReply *page)
{
    bool json = listing->session->json;

    if (!listing->begun && json)
        listing->json = json_stream_begin();
    else if (!listing->begun)
        listing->table = table_new("ID\tNAME\tSTATE\tTASKS\tQUEUE\tUSER\tREASON");
    listing->begun = true;
    for (size_t i = 0; i < page->n_jobs; i++) {
        if (json)
            json_stream_add(&listing->json, show_job_json(page->jobs[i]));
        else
            add_row(listing->table, page->jobs[i]);
    }
    if (!json && page->n_jobs > 0)
        table_flush(listing->table);
}

static int print_pages(struct listing *listing)
{
    bool more = true;

    while (more) {
        Rm__ListReply *page;

        listing->request.max_jobs = listing->wanted < PAGE_JOBS ? listing->wanted : PAGE_JOBS;
        int status = session_call(listing->session, &rpc_list, &listing->request, &page);
        if (status != EXIT_DONE)
            return status;
        print_page(listing, page);
        listing->wanted -= (uint32_t)page->n_jobs;
        listing->request.from_id = page->next_id;
        more = page->next_id != 0 && listing->wanted > 0 && stdout_flush();
        reply_free(page);
    }
    return EXIT_DONE;
}

static int list_jobs(struct session *session)
{
    struct listing listing = {
        .session = session, .request = RM__LIST_REQUEST__INIT, .wanted = UINT32_MAX};

    int status = read_filters(&listing);
    if (status == EXIT_DONE)
        status = print_pages(&listing);
    if (listing.table)
        table_end(listing.table);
    else if (status == EXIT_DONE) /* a list that broke off must not parse as a whole one */
        json_stream_end(&listing.json);
    return status;
}

static int list_main(const struct args *args)
{
    return session_run(args, list_jobs);
}

const struct command list_command = {
    .name = "list",
    .summary = "List jobs, oldest first",
    .details = "TASKS is how many have succeeded, out of all.",
    .options = {(const struct arg_option[]){
                    {"state", "STATE", "only jobs in this state; may be repeated", 0},
                    {"queue", "NAME", "only jobs in this queue", 0},
                    {"name", "TEXT", "only jobs with this name", 0},
                    {"last", "N", "only the newest N, newest first", 0},
                    {0},
                },
                session_options},
    .run = list_main,
};
