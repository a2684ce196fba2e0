#include "rm/node/reports.h"

#include "rm/base/alloc.h"
#include "rm/node/workdir.h"
#include "rm/rpc/methods.h"

/* With the longest reasons, well within what an RM stores in one commit. */
enum {
    MAX_RESULTS = 256,
};

void reports_init(struct reports *reports, struct session *session)
{
    reports->session = session;
    reports_reset(reports);
}

void reports_reset(struct reports *reports)
{
    STAILQ_INIT(&reports->queue);
    reports->in_flight = 0;
}

void reports_add(struct reports *reports, struct task *task)
{
    STAILQ_INSERT_TAIL(&reports->queue, task, report_link);
}

static void on_stored(void *arg, const void *reply, uint64_t sent_ms)
{
    (void)reply, (void)sent_ms;
    struct reports *reports = arg;
    for (; reports->in_flight; reports->in_flight--) {
        struct task *task = STAILQ_FIRST(&reports->queue);
        STAILQ_REMOVE_HEAD(&reports->queue, report_link);
        task_forget(task);
    }
}

static Rm__Result result_of(struct task *task, Rm__TaskId *id)
{
    Rm__Result result = RM__RESULT__INIT;
    *id = task_id_of(task);
    result.id = id;
    result.outcome = task->record.outcome;
    result.exit_code = task->record.exit_code;
    result.reason = task->record.reason;
    result.stdout_bytes = task->record.output_bytes[STREAM_OUT];
    result.stderr_bytes = task->record.output_bytes[STREAM_ERR];
    return result;
}

void reports_flush(struct reports *reports, const char *problem)
{
    if (reports->in_flight || STAILQ_EMPTY(&reports->queue))
        return;
    Rm__TaskId ids[MAX_RESULTS];
    Rm__Result results[MAX_RESULTS];
    Rm__Result *pointers[MAX_RESULTS];
    size_t count = 0;
    for (struct task *task = STAILQ_FIRST(&reports->queue); task && count < MAX_RESULTS;
         task = STAILQ_NEXT(task, report_link), count++) {
        results[count] = result_of(task, &ids[count]);
        pointers[count] = &results[count];
    }
    Rm__ReportRequest request = RM__REPORT_REQUEST__INIT;
    request.session = reports->session->id;
    request.results = pointers;
    request.n_results = reports->in_flight = count;
    request.problem = (char *)problem;
    session_call(reports->session, &rpc_report, &request, on_stored, reports);
}
