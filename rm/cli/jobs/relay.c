#include "rm/cli/jobs/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/reasons.h"
#include "rm/cli/jobs/pages.h"

enum {
    OUTPUT_HOLD_MS = 10 * 1000,
    /* Small, so that it is fresh: a task known to have ended in silence costs no call. */
    PAGE_TASKS = 256,
};

static int write_all(struct session *session, int fd, ProtobufCBinaryData bytes)
{
    while (bytes.len > 0) {
        /* Once a write has made some progress, a signal ends it; so Ctrl-C works in a stall. */
        if (!session_wait_fd(session, fd, POLLOUT))
            return 128 + session->interrupt.signal;
        ssize_t written = write(fd, bytes.data, bytes.len);
        if (written >= 0) {
            bytes.data += written;
            bytes.len -= (size_t)written;
        } else if (errno == EPIPE) {
            return EXIT_READER_LEFT;
        } else if (errno != EAGAIN && errno != EINTR) {
            return complain(EXIT_FAILED, "cannot write to standard %s: %s",
                            fd == STDOUT_FILENO ? "output" : "error", strerror(errno));
        }
    }
    return EXIT_DONE;
}

static void note_job(struct relay *relay, const Rm__JobInfo *job)
{
    reply_free(relay->job);
    relay->job = reply_copy(job);
    if (relay->follow)
        relay->session->patience_ms = 0;
}

static void report_gap(const struct relay *relay, uint32_t index, const char *cause)
{
    complain(EXIT_FAILED, "job %" PRIu64 ", task %u: output is missing: %s", relay->id, index,
             cause);
}

static void note_task(struct relay *relay, const Rm__TaskInfo *task)
{
    const char *dropped = strstr(task->reason, REASON_OUTPUT_DROPPED);

    if (dropped) {
        report_gap(relay, task->index, dropped);
        relay->incomplete = true;
    }
    if (task->attempt > relay->attempts)
        relay->attempts = task->attempt;
    if (!relay->failure && task->state != RM__STATE__SUCCEEDED)
        relay->failure = reply_copy(task);
}

/* Moves the request past the piece. Returns whether the task has more. */
static bool advance(struct relay *relay, Rm__OutputRequest *request, const Rm__OutputReply *piece)
{
    bool next_attempt = piece->end && piece->retried && relay->through_retries;

    if (*piece->gap) {
        report_gap(relay, request->index, piece->gap);
        relay->incomplete |= !next_attempt;
    }
    request->attempt = piece->attempt + next_attempt;
    request->stdout_offset = next_attempt ? 0 : request->stdout_offset + piece->stdout_data.len;
    request->stderr_offset = next_attempt ? 0 : request->stderr_offset + piece->stderr_data.len;
    if (!piece->end || next_attempt)
        return true;
    note_task(relay, piece->task);
    return false;
}

int relay_task(struct relay *relay, uint32_t index)
{
    struct session *session = relay->session;
    Rm__OutputRequest request = RM__OUTPUT_REQUEST__INIT;

    request.id = relay->id;
    request.index = index;
    request.attempt = relay->attempt;
    request.follow = relay->follow;
    for (;;) {
        Rm__OutputReply *piece;
        int status = session_poll(session, &rpc_output, &request,
                                  relay->follow ? OUTPUT_HOLD_MS : 0, &piece);
        if (status != EXIT_DONE)
            return status;
        note_job(relay, piece->job);
        status = write_all(session, STDOUT_FILENO, piece->stdout_data);
        if (status == EXIT_DONE)
            status = write_all(session, STDERR_FILENO, piece->stderr_data);
        bool more = status == EXIT_DONE && advance(relay, &request, piece);
        reply_free(piece);
        if (!more)
            return status;
    }
}

static bool has_output(const struct relay *relay, const Rm__TaskInfo *task)
{
    /* Unless we follow it, a task that has not reached the attempt has nothing to show. */
    return task->has_output &&
           (relay->follow || (task->attempt > 0 && task->attempt >= relay->attempt));
}

static int relay_page(void *arg, const Rm__StatusReply *page)
{
    struct relay *relay = arg;
    int status = EXIT_DONE;

    note_job(relay, page->job);
    if (page->spec && *page->spec->output)
        complain(EXIT_DONE, "job %" PRIu64 " writes its output to %s", relay->id,
                 page->spec->output);
    for (size_t i = 0; i < page->n_tasks && status == EXIT_DONE; i++) {
        if (has_output(relay, page->tasks[i]))
            status = relay_task(relay, page->tasks[i]->index);
        else
            note_task(relay, page->tasks[i]);
    }
    return status;
}

int relay_job(struct relay *relay)
{
    return pages_of_tasks(relay->session, relay->id, PAGE_TASKS, relay_page, relay);
}

void relay_free(struct relay *relay)
{
    reply_free(relay->job);
    reply_free(relay->failure);
}
