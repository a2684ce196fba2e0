/* What the active does to nodes. */
#ifndef RM_MODEL_NODES_H
#define RM_MODEL_NODES_H

#include "rm/model/model.h"

bool nodes_check_join(struct model *model, const Rm__RegisterRequest *request, struct error *error);
/* Records the node, puts `agent` in touch with it, and squares what the agent holds with what the
 * store wants: orders that it missed are given again, and tasks that it cannot have are lost. */
struct node *nodes_join(struct model *model, const Rm__RegisterRequest *request, void *agent,
                        uint64_t now_ms);

void nodes_set_draining(struct model *model, struct node *node, bool draining);
/* For a node whose agent is not in touch. Both lose its tasks. */
void nodes_lose(struct model *model, struct node *node, uint64_t now_ms);
void nodes_remove(struct model *model, struct node *node, uint64_t now_ms);

#endif
