#include "rm/server/orders.h"

#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/model/tasks.h"

enum {
    PARCEL_BYTES = 1024 * 1024, /* and one spec more */
    ORDER_BYTES = 64,
};

static void free_orders(struct order_list *list)
{
    for (struct order *order; (order = STAILQ_FIRST(list));) {
        STAILQ_REMOVE_HEAD(list, link);
        record_free(order->job);
        free(order);
    }
}

void orders_init(struct orders *orders)
{
    STAILQ_INIT(&orders->waiting);
}

void orders_clear(struct orders *orders)
{
    free_orders(&orders->waiting);
}

void orders_withdraw_launches(const struct orders *orders, struct model *model,
                              const struct node *node)
{
    const struct order *order;
    STAILQ_FOREACH(order, &orders->waiting, link) {
        struct task *task = tasks_find(model, node, &order->id);
        if (task && order->kind == ORDER_LAUNCH)
            tasks_withdraw(model, task);
    }
}

bool orders_are_waiting(const struct orders *orders)
{
    return !STAILQ_EMPTY(&orders->waiting);
}

struct order *orders_add(struct orders *orders, enum order_kind kind, const Rm__TaskId *id)
{
    struct order *order = xcalloc(1, sizeof *order);
    order->kind = kind;
    rm__task_id__init(&order->id);
    order->id.job = id->job;
    order->id.index = id->index;
    order->id.launch = id->launch;
    STAILQ_INSERT_TAIL(&orders->waiting, order, link);
    return order;
}

/* Returns the bytes that it added. */
static size_t pack_launch(Rm__Orders *message, struct order *order, struct model *model,
                          const struct node *node)
{
    struct task *task = tasks_find(model, node, &order->id);
    if (!task)
        return 0;
    if (task->job->ended) {
        tasks_withdraw(model, task);
        return 0;
    }
    rm__launch__init(&order->launch);
    order->launch.id = &order->id;
    order->launch.attempt = task->attempt;
    size_t count = message->n_launches++;
    message->launches[count] = &order->launch;
    if (count > 0 && message->launches[count - 1]->id->job == order->id.job)
        return 0;
    order->job = model_read(model, (struct record_key){RECORD_JOB, .id = order->id.job});
    order->launch.spec = order->job->spec;
    order->launch.spec->only.len = 0; /* up to 125 KB that the agent has no use for */
    return rm__job_spec__get_packed_size(order->launch.spec);
}

void orders_pack(struct orders *orders, struct model *model, const struct node *node,
                 struct parcel *parcel)
{
    size_t most = 0;
    struct order *order;
    STAILQ_FOREACH(order, &orders->waiting, link)
        if (++most == PARCEL_BYTES / ORDER_BYTES)
            break;
    Rm__Orders *message = &parcel->message;
    rm__orders__init(message);
    message->jobs_dropped = model->counters.jobs_dropped;
    message->launches = xreallocarray(NULL, most, sizeof(Rm__Launch *));
    message->kills = xreallocarray(NULL, most, sizeof(Rm__TaskId *));
    message->reads = xreallocarray(NULL, most, sizeof(Rm__Read *));

    STAILQ_INIT(&parcel->taken);
    for (size_t bytes = 0; bytes < PARCEL_BYTES && (order = STAILQ_FIRST(&orders->waiting));) {
        STAILQ_REMOVE_HEAD(&orders->waiting, link);
        STAILQ_INSERT_TAIL(&parcel->taken, order, link);
        bytes += ORDER_BYTES;
        if (order->kind == ORDER_LAUNCH)
            bytes += pack_launch(message, order, model, node);
        else if (order->kind == ORDER_KILL)
            message->kills[message->n_kills++] = &order->id;
        else
            message->reads[message->n_reads++] = &order->read;
    }
}

void parcel_free(struct parcel *parcel)
{
    free(parcel->message.launches);
    free(parcel->message.kills);
    free(parcel->message.reads);
    free_orders(&parcel->taken);
}
