/* The orders that wait for one agent's next poll. */
#ifndef RM_SERVER_ORDERS_H
#define RM_SERVER_ORDERS_H

#include "rm/model/model.h"

enum order_kind {
    ORDER_LAUNCH,
    ORDER_KILL,
    ORDER_READ
};

struct order {
    STAILQ_ENTRY(order) link;
    enum order_kind kind;
    Rm__TaskId id;
    union {
        Rm__Launch launch;
        Rm__Read read;
    };
    Rm__Job *job; /* owns launch.spec */
};

STAILQ_HEAD(order_list, order);

struct orders {
    struct order_list waiting;
};

/* One poll's answer, and the orders that it points into. */
struct parcel {
    Rm__Orders message;
    struct order_list taken;
};

void orders_init(struct orders *orders);
void orders_clear(struct orders *orders);
/* For orders that will never be sent: their tasks are pending again, and spend no retry. */
void orders_withdraw_launches(const struct orders *orders, struct model *model,
                              const struct node *node);
bool orders_are_waiting(const struct orders *orders);
struct order *orders_add(struct orders *orders, enum order_kind kind, const Rm__TaskId *id);

/* Takes as many as one answer holds, oldest first. A launch whose job has ended meanwhile is not
 * sent, and its task is withdrawn. */
void orders_pack(struct orders *orders, struct model *model, const struct node *node,
                 struct parcel *parcel);
void parcel_free(struct parcel *parcel);

#endif
