/* minirm queues. */
#include <inttypes.h>

#include "rm/base/units.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/session.h"
#include "rm/cli/table.h"

static void print_json(const Rm__SummaryReply *summary)
{
    struct json_stream stream = json_stream_begin();

    for (size_t i = 0; i < summary->n_queues; i++) {
        const Rm__QueueInfo *queue = summary->queues[i];
        // clang-format off
        json_stream_add(&stream, json_pack("{so sI sI sI so}",
                                           "name", json_text(queue->name),
                                           "weight", (json_int_t)queue->weight,
                                           "vcores_used", (json_int_t)queue->vcores_used,
                                           "memory_used_bytes", (json_int_t)queue->memory_used_bytes,
                                           "jobs", show_counts_json(queue->jobs)));
        // clang-format on
    }
    json_stream_end(&stream);
}

static void print_table(const Rm__SummaryReply *summary)
{
    struct table *table = table_new("QUEUE\tWEIGHT\tVCORES\tMEMORY\tJOBS");

    for (size_t i = 0; i < summary->n_queues; i++) {
        const Rm__QueueInfo *queue = summary->queues[i];
        table_cell(table, "%s", queue->name);
        table_cell(table, "%u", queue->weight);
        table_cell(table, "%" PRIu64, queue->vcores_used);
        table_cell(table, "%s", format_size(queue->memory_used_bytes).text);
        table_cell(table, "%s", show_counts(queue->jobs).text);
    }
    table_end(table);
}

static int list_queues(struct session *session)
{
    Rm__SummaryReply *summary;

    int status = session_call(session, &rpc_summary, &(Rm__Empty)RM__EMPTY__INIT, &summary);
    if (status != EXIT_DONE)
        return status;
    (session->json ? print_json : print_table)(summary);
    reply_free(summary);
    return EXIT_DONE;
}

static int queues_main(const struct args *args)
{
    return session_run(args, list_queues);
}

const struct command queues_command = {
    .name = "queues",
    .summary = "List queues, with what their tasks hold",
    .options = {session_options},
    .run = queues_main,
};
