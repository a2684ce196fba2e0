#include "rm/cli/jobs/show.h"

#include <inttypes.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"

static const struct {
    const char *word;
    size_t offset;
} tallies[] = {
    {"pending", offsetof(Rm__Counts, pending)},     {"running", offsetof(Rm__Counts, running)},
    {"succeeded", offsetof(Rm__Counts, succeeded)}, {"failed", offsetof(Rm__Counts, failed)},
    {"killed", offsetof(Rm__Counts, killed)},       {"lost", offsetof(Rm__Counts, lost)},
};

static uint64_t tally(const Rm__Counts *counts, size_t i)
{
    return counts ? *(const uint64_t *)((const char *)counts + tallies[i].offset) : 0;
}

static const char *enum_name(const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);

    return value ? value->name : "UNKNOWN";
}

const char *show_state(Rm__State state)
{
    return enum_name(&rm__state__descriptor, (int)state);
}

const char *show_node_state(Rm__NodeInfo__State state)
{
    return enum_name(&rm__node_info__state__descriptor, (int)state);
}

uint64_t counts_total(const Rm__Counts *counts)
{
    uint64_t total = 0;

    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        total += tally(counts, i);
    return total;
}

void counts_add(Rm__Counts *sum, const Rm__Counts *counts)
{
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        *(uint64_t *)((char *)sum + tallies[i].offset) += tally(counts, i);
}

struct counts_text show_counts(const Rm__Counts *counts)
{
    struct counts_text shown = {"none"};
    size_t length = 0;

    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        if (tally(counts, i) > 0)
            length += (size_t)snprintf(shown.text + length, sizeof shown.text - length,
                                       "%s%" PRIu64 " %s", length ? ", " : "", tally(counts, i),
                                       tallies[i].word);
    return shown;
}

json_t *show_counts_json(const Rm__Counts *counts)
{
    json_t *object = json_object();

    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        json_object_set_new_nocheck(object, tallies[i].word,
                                    json_integer((json_int_t)tally(counts, i)));
    return object;
}

json_t *show_job_json(const Rm__JobInfo *job)
{
    // clang-format off
    return json_pack("{sI so ss so sb so so si sI sI so so so}",
                     "id", (json_int_t)job->id,
                     "name", json_text(job->name),
                     "state", show_state(job->state),
                     "reason", json_text(job->reason),
                     "settled", job->settled,
                     "queue", json_text(job->queue),
                     "user", json_text(job->user),
                     "priority", job->priority,
                     "vcores", (json_int_t)job->vcores,
                     "memory_bytes", (json_int_t)job->memory_bytes,
                     "task_counts", show_counts_json(job->tasks),
                     "submitted", json_time(job->submitted_ms),
                     "finished", json_time(job->finished_ms));
    // clang-format on
}

json_t *show_task_json(const Rm__TaskInfo *task)
{
    // clang-format off
    return json_pack("{sI ss so sI so so so so}",
                     "index", (json_int_t)task->index,
                     "state", show_state(task->state),
                     "node", json_text_or_null(task->node),
                     "attempt", (json_int_t)task->attempt,
                     "exit_code", task->exit_code < 0 ? json_null() : json_integer(task->exit_code),
                     "reason", json_text(task->reason),
                     "started", json_time(task->started_ms),
                     "finished", json_time(task->finished_ms));
    // clang-format on
}

void show_outcome(const Rm__JobInfo *job)
{
    complain(EXIT_DONE, "job %" PRIu64 " (%s) %s%s%s", job->id, job->name, show_state(job->state),
             *job->reason ? ": " : "", job->reason);
}
