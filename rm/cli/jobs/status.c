/* minirm status. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/limits.h"
#include "rm/base/units.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/jobs/pages.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/stdout.h"
#include "rm/cli/table.h"

enum {
    FEW_TASKS = 20
};

#define TASK_HEADINGS "TASK\tSTATE\tNODE\tATTEMPT\tEXIT\tTIME\tREASON"

static void put_quoted(const char *word, FILE *out)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./";

    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
    fputc('\'', out);
}

/* As one would type it in a shell. The caller frees it. */
static char *command_text(const Rm__JobSpec *spec)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    for (size_t i = 0; i < spec->n_command; i++) {
        fputs(i > 0 ? " " : "", out);
        put_quoted(spec->command[i], out);
    }
    fclose(out);
    return text;
}

static void add_fact(struct table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    table_cell(table, "%s", label);
    table_cell(table, "%s", text);
}

static void add_spec(struct table *table, const Rm__JobSpec *spec)
{
    char *command = command_text(spec);

    add_fact(table, "command", command);
    add_fact(table, "directory", *spec->chdir ? spec->chdir : "scratch");
    add_fact(table, "output", spec->output);
    add_fact(table, "timeout", spec->timeout_ms ? format_duration(spec->timeout_ms).text : "");
    free(command);
}

static void print_job(const Rm__StatusReply *reply)
{
    const Rm__JobInfo *job = reply->job;
    struct table *table = table_new("\t");
    bool stopping = job->state == RM__STATE__KILLED && !job->settled;

    table_cell(table, "job");
    table_cell(table, "%" PRIu64 " (%s)", job->id, job->name);
    table_cell(table, "state");
    table_cell(table, "%s%s", show_state(job->state), stopping ? ", tasks still stopping" : "");
    add_fact(table, "reason", job->reason);
    add_fact(table, "tasks", show_counts(job->tasks).text);
    table_cell(table, "each task");
    table_cell(table, "%u vcore%s%s%s", job->vcores, job->vcores == 1 ? "" : "s",
               job->memory_bytes ? ", " : "",
               job->memory_bytes ? format_size(job->memory_bytes).text : "");
    table_cell(table, "queue");
    table_cell(table, "%s, priority %d", job->queue, job->priority);
    add_fact(table, "user", job->user);
    if (reply->spec)
        add_spec(table, reply->spec);
    add_fact(table, "submitted", format_time(job->submitted_ms).text);
    add_fact(table, "finished", job->finished_ms ? format_time(job->finished_ms).text : "");
    table_end(table);
}

static struct short_text running_time(const Rm__TaskInfo *task)
{
    uint64_t until_ms = task->state == RM__STATE__RUNNING ? wall_clock_ms() : task->finished_ms;

    if (task->started_ms == 0 || until_ms < task->started_ms)
        return (struct short_text){"-"};
    return format_duration(until_ms - task->started_ms);
}

static void add_tasks(struct table *table, const Rm__StatusReply *page)
{
    for (size_t i = 0; i < page->n_tasks; i++) {
        const Rm__TaskInfo *task = page->tasks[i];
        table_cell(table, "%u", task->index);
        table_cell(table, "%s", show_state(task->state));
        table_cell(table, "%s", *task->node ? task->node : "-");
        table_cell(table, "%u", task->attempt);
        if (task->exit_code < 0)
            table_cell(table, "-");
        else
            table_cell(table, "%d", task->exit_code);
        table_cell(table, "%s", running_time(task).text);
        table_cell(table, "%s", task->reason);
    }
}

static int print_failures(struct session *session, const Rm__JobInfo *job)
{
    uint64_t failures = job->tasks->failed + job->tasks->lost;
    Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;
    struct table *table = NULL;
    int status = EXIT_DONE;

    request.id = job->id;
    request.only_failures = true;
    request.max_tasks = failures > 0 ? FEW_TASKS : 0;
    while (request.max_tasks > 0) {
        Rm__StatusReply *page;
        status = session_call(session, &rpc_status, &request, &page);
        if (status != EXIT_DONE)
            break;
        if (!table)
            table = table_new(TASK_HEADINGS);
        add_tasks(table, page);
        request.first_index = page->next_index;
        request.max_tasks = page->next_index ? request.max_tasks - (uint32_t)page->n_tasks : 0;
        reply_free(page);
    }
    if (table) {
        putchar('\n');
        table_end(table);
    }
    if (failures > FEW_TASKS)
        printf("and %" PRIu64 " more failures; --all shows every task\n", failures - FEW_TASKS);
    return status;
}

static int print_brief(struct session *session, uint64_t id)
{
    Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;
    Rm__StatusReply *reply;

    request.id = id;
    request.max_tasks = FEW_TASKS;
    int status = session_call(session, &rpc_status, &request, &reply);
    if (status != EXIT_DONE)
        return status;
    print_job(reply);
    if (reply->n_tasks == counts_total(reply->job->tasks)) {
        struct table *table = table_new(TASK_HEADINGS);
        putchar('\n');
        add_tasks(table, reply);
        table_end(table);
    } else {
        status = print_failures(session, reply->job);
    }
    reply_free(reply);
    return status;
}

static int print_page(void *arg, const Rm__StatusReply *page)
{
    struct table **table = arg;

    if (!*table) {
        print_job(page);
        putchar('\n');
        *table = table_new(TASK_HEADINGS);
    }
    add_tasks(*table, page);
    table_flush(*table);
    return stdout_flush() ? EXIT_DONE : EXIT_FAILED;
}

static int print_all(struct session *session, uint64_t id)
{
    struct table *table = NULL;

    int status = pages_of_tasks(session, id, MAX_CALL_IDS, print_page, &table);
    if (table)
        table_end(table);
    return status;
}

static void add_spec_json(json_t *job, const Rm__JobSpec *spec)
{
    json_t *command = json_array(), *after = json_array();

    for (size_t i = 0; i < spec->n_command; i++)
        json_array_append_new(command, json_text(spec->command[i]));
    for (size_t i = 0; i < spec->n_after; i++)
        json_array_append_new(after, json_integer((json_int_t)spec->after[i]));
    // clang-format off
    json_object_update_new(job, json_pack("{so so so so sI sI sb}",
                                          "command", command,
                                          "chdir", json_text_or_null(spec->chdir),
                                          "output", json_text_or_null(spec->output),
                                          "after", after,
                                          "retries", (json_int_t)spec->retries,
                                          "timeout_ms", (json_int_t)spec->timeout_ms,
                                          "stop_if_cut_off", spec->stop_if_cut_off));
    // clang-format on
}

static int print_json_page(void *arg, const Rm__StatusReply *page)
{
    struct json_stream *tasks = arg;

    if (!tasks->closing) {
        json_t *job = show_job_json(page->job);
        if (page->spec)
            add_spec_json(job, page->spec);
        *tasks = json_stream_begin_in(job, "tasks");
    }
    for (size_t i = 0; i < page->n_tasks; i++)
        json_stream_add(tasks, show_task_json(page->tasks[i]));
    if (page->next_index == 0)
        json_stream_end(tasks);
    return stdout_flush() ? EXIT_DONE : EXIT_FAILED;
}

static int print_status(struct session *session)
{
    uint64_t id;

    if (operands_one_id(session->args, &id) != EXIT_DONE)
        return EXIT_USAGE;
    if (session->json)
        return pages_of_tasks(session, id, MAX_CALL_IDS, print_json_page, &(struct json_stream){0});
    return args_has(session->args, "all") ? print_all(session, id) : print_brief(session, id);
}

static int status_main(const struct args *args)
{
    return session_run(args, print_status);
}

const struct command status_command = {
    .name = "status",
    .operands = "ID",
    .summary = "Show a job and its tasks",
    .details = "Of a job with many tasks, it shows the counts and the first failures. --json has "
               "every task.",
    .options = {(const struct arg_option[]){
                    {"all", NULL, "show every task", 0},
                    {0},
                },
                session_options},
    .run = status_main,
};
