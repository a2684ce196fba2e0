/* minirm submit and minirm rerun. */
#include <inttypes.h>
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/bulk.h"
#include "rm/cli/jobs/fields.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/json.h"
#include "rm/cli/stdout.h"

static int print_id(const struct session *session, uint64_t id)
{
    if (session->json)
        json_print(json_pack("{sI}", "id", (json_int_t)id));
    else
        printf("%" PRIu64 "\n", id);
    return stdout_flush() ? EXIT_DONE : complain(EXIT_FAILED, "job %" PRIu64 " was submitted", id);
}

static int submit_one(struct session *session, struct submitter *submitter)
{
    uint64_t id;
    bool notice_shown;

    session_catch_interrupts(session, NULL, NULL);
    int status = submitter_send(submitter, session, &id, &notice_shown);
    return status == EXIT_DONE ? print_id(session, id) : status;
}

static int submit(struct session *session)
{
    const char *path = args_value(session->args, "file");
    struct submitter submitter;

    int status = submitter_open(&submitter, session->args);
    if (status == EXIT_DONE)
        status = path ? bulk_submit(session, &submitter, path) : submit_one(session, &submitter);
    submitter_close(&submitter);
    return status;
}

static int submit_main(const struct args *args)
{
    bool has_command = args_operand_count(args) > 0;

    if (args_has(args, "file") && has_command)
        return complain(EXIT_USAGE, "submit takes a command or --file, not both");
    if (!args_has(args, "file") && !has_command)
        return complain(EXIT_USAGE, "submit needs a command or --file: minirm submit -- sleep 1");
    if (args_nth_value(args, "file", 1))
        return complain(EXIT_USAGE, "submit takes one --file; join several with cat");
    return session_run(args, submit);
}

const struct command submit_command = {
    .name = "submit",
    .operands = "[--] COMMAND [ARG]...",
    .summary = "Submit a job, or a file of jobs, and print the ids",
    .details = "A job file has one job a line: {\"command\": [\"sleep\", \"1\"], \"name\": \"x\"}. "
               "Each job option is also a field, and serves as the default for lines without it. "
               "A named file is checked whole before any job is sent. Line n gets the key KEY/n.",
    .options = {field_options,
                (const struct arg_option[]){
                    {"file", "FILE", "submit the jobs in FILE; - is standard input", 0},
                    {0},
                },
                session_options},
    .operands_end_options = true,
    .run = submit_main,
};

static int rerun(struct session *session)
{
    const char *key = args_value(session->args, "key");
    Rm__RerunRequest request = RM__RERUN_REQUEST__INIT;
    Rm__Accepted *accepted;

    int status = operands_one_id(session->args, &request.id);
    if (status != EXIT_DONE)
        return status;
    request.key = key ? xstrdup(key) : submitter_make_key();
    request.user = submitter_name();
    session_catch_interrupts(session, NULL, NULL);
    status = session_call(session, &rpc_rerun, &request, &accepted);
    if (status == EXIT_DONE) {
        submitter_show_notice(accepted);
        status = print_id(session, accepted->id);
        reply_free(accepted);
    }
    submitter_explain_doubt(session, request.key);
    free(request.key);
    free(request.user);
    return status;
}

static int rerun_main(const struct args *args)
{
    return session_run(args, rerun);
}

const struct command rerun_command = {
    .name = "rerun",
    .operands = "ID",
    .summary = "Submit a new job of a job's tasks that did not succeed",
    .details = "The tasks keep their indices.",
    .options = {(const struct arg_option[]){
                    {"key", "KEY", "the same key again gives the same job, not a second", 0},
                    {0},
                },
                session_options},
    .run = rerun_main,
};
