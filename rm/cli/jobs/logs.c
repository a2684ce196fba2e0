/* minirm logs. */
#include "rm/cli/commands.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/jobs/relay.h"

static int logs(struct session *session)
{
    const struct args *args = session->args;
    struct relay relay = {.session = session, .follow = args_has(args, "follow")};
    uint32_t index = 0;

    if (operands_one_id(args, &relay.id) != EXIT_DONE ||
        option_number(args, "task", 0, &index) != EXIT_DONE ||
        option_number(args, "attempt", 1, &relay.attempt) != EXIT_DONE)
        return EXIT_USAGE;
    relay.through_retries = relay.follow && relay.attempt == 0;

    int status = args_has(args, "task") ? relay_task(&relay, index) : relay_job(&relay);
    relay_free(&relay);
    if (status == EXIT_DONE && relay.attempt > relay.attempts)
        return complain(EXIT_FAILED, "there is no attempt %u; there have been %u", relay.attempt,
                        relay.attempts);
    return status == EXIT_DONE && relay.incomplete ? EXIT_FAILED : status;
}

static int logs_main(const struct args *args)
{
    return session_run(args, logs);
}

const struct command logs_command = {
    .name = "logs",
    .operands = "ID",
    .summary = "Print a job's output",
    .details = "The job's standard output goes to standard output, and its standard error to "
               "standard error. Tasks come one after another, in the order of their indices.",
    .options = {(const struct arg_option[]){
                    {"follow", NULL, "keep printing until the job ends", 'f'},
                    {"task", "N", "only the task with this index", 0},
                    {"attempt", "N", "this attempt, from 1 (default: the latest)", 0},
                    {0},
                },
                patience_option},
    .run = logs_main,
};
