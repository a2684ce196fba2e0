#include "rm/model/edit.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/model/model.h"

void edit_put(struct edit *edit, struct record_key key, const void *record)
{
    if (edit->count == edit->capacity) {
        edit->capacity = 2 * edit->capacity + 4;
        edit->changes = xreallocarray(edit->changes, edit->capacity, sizeof *edit->changes);
    }
    struct record_buffer buffer;
    struct zkha_bytes encoded = record_encode_key(key, &buffer);
    size_t size = record ? protobuf_c_message_get_packed_size(record) : 0;

    uint8_t *memory = xmalloc(encoded.size + size);
    uint8_t *value = mempcpy(memory, encoded.data, encoded.size);
    if (record)
        protobuf_c_message_pack(record, value);
    edit->changes[edit->count++] =
        (struct zkha_change){{memory, encoded.size}, {record ? value : NULL, size}};
}

void edit_free(struct edit *edit)
{
    for (size_t i = 0; i < edit->count; i++)
        free((void *)edit->changes[i].key.data);
    free(edit->changes);
    *edit = (struct edit){0};
}

void edit_commit(struct edit *edit, struct model *model)
{
    enum zkha_status status = zkha_commit(model->map, edit->changes, edit->count, NULL, NULL);
    assert(status == ZKHA_OK); /* the caller is the active, and the limits keep edits small */
    (void)status;
    edit_free(edit);
}

void model_write(struct model *model, struct record_key key, const void *record)
{
    struct edit edit = {0};
    edit_put(&edit, key, record);
    edit_commit(&edit, model);
}
