/* Changing records. Only the active may; each commit is applied to the model before it returns. */
#ifndef RM_MODEL_EDIT_H
#define RM_MODEL_EDIT_H

#include "rm/model/records.h"

struct model;

/* Changes that belong together. Start with {0}. */
struct edit {
    struct zkha_change *changes;
    size_t count;
    size_t capacity;
};

/* Copies both. A NULL record deletes. */
void edit_put(struct edit *edit, struct record_key key, const void *record);
/* Queues the changes as one unit, and frees them. */
void edit_commit(struct edit *edit, struct model *model);
/* Frees the changes, unused. */
void edit_free(struct edit *edit);

/* An edit of one record. */
void model_write(struct model *model, struct record_key key, const void *record);

#endif
