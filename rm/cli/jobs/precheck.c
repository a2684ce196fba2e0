#include "rm/cli/jobs/precheck.h"

#include <string.h>
#include <uthash.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/model/spec.h"

enum {
    MAX_FAULTS_SHOWN = 10
};

/* A line that gives its own key. */
struct keyed_line {
    UT_hash_handle hh;
    size_t line;
    uint64_t command_hash;
    char key[];
};

struct precheck {
    struct session *session;
    struct jobfile *file;
    Rm__SummaryReply *summary; /* the RM's queues, once a line needed them */
    struct keyed_line *keys;
    size_t faults;
    int status; /* of asking the RM */
};

static bool check_key(struct precheck *check, const struct draft *job, struct error *error)
{
    size_t length = strlen(job->key);
    struct keyed_line *first;

    HASH_FIND(hh, check->keys, job->key, length, first);
    if (first)
        return first->command_hash == spec_command_hash(&job->spec) ||
               error_set(error, "line %zu has the key '%s' too, with another command; change one",
                         first->line, job->key);
    first = xcalloc(1, sizeof *first + length);
    first->line = check->file->line;
    first->command_hash = spec_command_hash(&job->spec);
    memcpy(first->key, job->key, length);
    HASH_ADD_KEYPTR(hh, check->keys, first->key, length, first);
    return true;
}

static void forget_keys(struct precheck *check)
{
    struct keyed_line *entry = check->keys;

    HASH_CLEAR(hh, check->keys);
    while (entry) {
        struct keyed_line *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

static bool refuse_queue(const Rm__SummaryReply *summary, const char *queue, struct error *error)
{
    const char **names = xcalloc(summary->n_queues, sizeof *names);

    for (size_t i = 0; i < summary->n_queues; i++)
        names[i] = summary->queues[i]->name;
    const char *nearest = text_nearest(queue, names, summary->n_queues);
    free(names);
    if (nearest)
        return error_set(error, "there is no queue '%s'; did you mean '%s'?", queue, nearest);
    return error_set(error, "there is no queue '%s'; `minirm queues` lists them", queue);
}

static bool check_queue(struct precheck *check, const char *queue, struct error *error)
{
    if (strcasecmp(queue, "default") == 0)
        return true;
    if (!check->summary)
        check->status = session_call(check->session, &rpc_summary, &(Rm__Empty)RM__EMPTY__INIT,
                                     &check->summary);
    if (check->status != EXIT_DONE)
        return true; /* no fault of the line's */
    for (size_t i = 0; i < check->summary->n_queues; i++)
        if (strcasecmp(check->summary->queues[i]->name, queue) == 0)
            return true;
    return refuse_queue(check->summary, queue, error);
}

/* Returns whether to go on. */
static bool check_next(struct precheck *check)
{
    struct draft job;
    struct error error;
    enum jobfile_item item = jobfile_next(check->file, &job, &error);
    bool ok = item == JOBFILE_END;

    if (item == JOBFILE_JOB) {
        ok = (check_queue(check, job.spec.queue, &error) &&
              (!job.key || check_key(check, &job, &error))) ||
             jobfile_blame(check->file, check->file->line, &error);
        draft_free(&job);
    }
    if (!ok) {
        complain(EXIT_USAGE, "%s", error.message);
        check->faults++;
    }
    return (item == JOBFILE_JOB || item == JOBFILE_BAD_LINE) && check->status == EXIT_DONE &&
           check->faults < MAX_FAULTS_SHOWN;
}

int precheck_file(struct session *session, struct jobfile *file)
{
    struct precheck check = {.session = session, .file = file};

    while (check_next(&check))
        continue;
    forget_keys(&check);
    reply_free(check.summary);
    if (check.faults == 0)
        return check.status;
    return complain(EXIT_USAGE, "%sno job was submitted",
                    check.faults == MAX_FAULTS_SHOWN ? "the rest was not checked; " : "");
}
