/* The next batch is read while the last is being stored, but is not sent before that one's answer.
 * So whatever goes wrong, the jobs that exist are those of the file's first lines, with no hole. */
#include "rm/cli/jobs/bulk.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/cli/jobs/precheck.h"
#include "rm/cli/json.h"
#include "rm/cli/stdout.h"

enum {
    FULL_BATCH_BYTES = 256 * 1024,
    LINE_SUFFIX_BYTES = 11, /* "/n" */
    MAX_NOTICES_SHOWN = 10,
};

struct batch {
    struct draft jobs[MAX_BATCH_JOBS];
    size_t lines[MAX_BATCH_JOBS];
    Rm__Submission submissions[MAX_BATCH_JOBS];
    Rm__Submission *pointers[MAX_BATCH_JOBS];
    size_t count, bytes, awaited;
};

struct bulk {
    struct session *session;
    const struct submitter *submitter;
    struct jobfile file;
    struct batch batches[2];
    struct batch *next, *sent; /* `sent` is empty unless a call is in flight */
    struct pending_call call;
    struct json_stream json;
    size_t stored, notices;
    size_t last_stored_line;
};

static void clear_batch(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        draft_free(&batch->jobs[i]);
    batch->count = batch->bytes = batch->awaited = 0;
}

static bool has_room_for_any_job(const struct batch *batch)
{
    return batch->count < MAX_BATCH_JOBS && batch->bytes < FULL_BATCH_BYTES &&
           batch->awaited + MAX_JOB_AFTER <= MAX_CALL_IDS;
}

/* Returns what ended the batch: JOBFILE_JOB if it is full. */
static enum jobfile_item fill_batch(struct bulk *bulk, struct error *error)
{
    struct batch *batch = bulk->next;

    while (has_room_for_any_job(batch)) {
        struct draft *job = &batch->jobs[batch->count];
        enum jobfile_item item = jobfile_next(&bulk->file, job, error);
        if (item != JOBFILE_JOB)
            return item;
        if (!job->key)
            job->key =
                draft_own(job, xasprintf("%s/%zu", bulk->submitter->draft.key, bulk->file.line));

        Rm__Submission *submission = &batch->submissions[batch->count];
        rm__submission__init(submission);
        submission->spec = &job->spec;
        submission->key = job->key;
        batch->bytes += rm__submission__get_packed_size(submission);
        batch->awaited += job->spec.n_after;
        batch->pointers[batch->count] = submission;
        batch->lines[batch->count++] = bulk->file.line;
    }
    return JOBFILE_JOB;
}

static void send_batch(struct bulk *bulk)
{
    Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
    struct batch *batch = bulk->next;

    if (batch->count == 0)
        return;
    bulk->next = bulk->sent;
    bulk->sent = batch;
    request.jobs = batch->pointers;
    request.n_jobs = batch->count;
    request.user = bulk->submitter->user;
    session_start(bulk->session, &bulk->call, &rpc_submit, &request, 0);
}

static void print_id(struct bulk *bulk, const Rm__Accepted *job, size_t line)
{
    if (bulk->session->json)
        json_stream_add(&bulk->json,
                        json_pack("{sI sI}", "id", (json_int_t)job->id, "line", (json_int_t)line));
    else
        printf("%" PRIu64 "\n", job->id);
    if (*job->notice && bulk->notices++ < MAX_NOTICES_SHOWN)
        submitter_show_notice(job);
    bulk->stored++;
    bulk->last_stored_line = line;
}

/* Waits for the batch in flight, if there is one. */
static int collect_batch(struct bulk *bulk)
{
    struct batch *batch = bulk->sent;
    Rm__SubmitReply *reply;

    if (batch->count == 0)
        return EXIT_DONE;
    int status = session_finish(&bulk->call, &reply);
    if (status != EXIT_DONE)
        return complain(status, "%s:%zu: stopped at this line", bulk->file.name, batch->lines[0]);

    for (size_t i = 0; i < reply->n_jobs; i++)
        print_id(bulk, reply->jobs[i], batch->lines[i]);
    if (!stdout_flush())
        status = EXIT_FAILED;
    if (reply->n_jobs < batch->count)
        status = complain(EXIT_USAGE, "%s:%zu: %s", bulk->file.name, batch->lines[reply->n_jobs],
                          reply->refusal);
    reply_free(reply);
    clear_batch(batch);
    return status;
}

static int send_all(struct bulk *bulk)
{
    struct session *session = bulk->session;
    struct error error;

    for (;;) {
        enum jobfile_item item = fill_batch(bulk, &error);
        int status = collect_batch(bulk);
        if (status != EXIT_DONE)
            return status;
        send_batch(bulk);
        if (item == JOBFILE_JOB)
            continue;

        /* With no more to read for now, whoever feeds us may be waiting for these ids. */
        status = collect_batch(bulk);
        if (status != EXIT_DONE || item == JOBFILE_END)
            return status;
        if (item != JOBFILE_WAIT)
            return complain(EXIT_USAGE, "%s", error.message);
        if (!session_wait_fd(session, bulk->file.fd, POLLIN))
            return 128 + session->interrupt.signal;
    }
}

static void explain_stop(const struct bulk *bulk)
{
    const char *key = bulk->submitter->draft.key;

    if (bulk->stored > 0)
        complain(EXIT_FAILED,
                 "the jobs up to line %zu are stored; to add the rest and repeat none, give the "
                 "same lines again with --key %s",
                 bulk->last_stored_line, key);
    submitter_explain_doubt(bulk->session, key);
}

static int submit_lines(struct bulk *bulk)
{
    session_catch_interrupts(bulk->session, NULL, NULL);
    if (bulk->session->json)
        bulk->json = json_stream_begin();
    int status = send_all(bulk);
    if (bulk->session->json)
        json_stream_end(&bulk->json);

    if (bulk->notices > MAX_NOTICES_SHOWN)
        complain(EXIT_DONE, "and %zu more such jobs; `minirm list --state pending` shows them",
                 bulk->notices - MAX_NOTICES_SHOWN);
    if (status != EXIT_DONE)
        explain_stop(bulk);
    else if (bulk->stored == 0)
        complain(EXIT_DONE, "%s has no jobs", bulk->file.name);
    clear_batch(bulk->next);
    clear_batch(bulk->sent);
    return status;
}

static int check_and_submit(struct bulk *bulk)
{
    if (bulk->file.named) {
        int status = precheck_file(bulk->session, &bulk->file);
        if (status != EXIT_DONE)
            return status;
        jobfile_rewind(&bulk->file);
    }
    return submit_lines(bulk);
}

int bulk_submit(struct session *session, const struct submitter *submitter, const char *path)
{
    struct jobfile file;
    struct error error;

    if (strlen(submitter->draft.key) > MAX_JOB_KEY_BYTES - LINE_SUFFIX_BYTES)
        return complain(EXIT_USAGE, "--key: with --file, the limit is %d bytes",
                        MAX_JOB_KEY_BYTES - LINE_SUFFIX_BYTES);
    if (!jobfile_open(&file, path, &submitter->draft, &error))
        return complain(EXIT_USAGE, "%s", error.message);

    struct bulk *bulk = xcalloc(1, sizeof *bulk);
    bulk->session = session;
    bulk->submitter = submitter;
    bulk->file = file;
    bulk->next = &bulk->batches[0];
    bulk->sent = &bulk->batches[1];
    int status = check_and_submit(bulk);
    jobfile_close(&bulk->file);
    free(bulk);
    return status;
}
