#include "statestore/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ha/znodes.h"
#include "proto/journal.pb-c.h"

static struct path child(const char *parent, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", parent, name);
    return path;
}

void layout_init(struct layout *layout, const char *cluster_id)
{
    layout->home = child(STORES_PATH, cluster_id);
    layout->root = child(layout->home.text, "ZKRMStateRoot");
    layout->version = child(layout->root.text, "RMVersionNode");
    layout->epoch = child(layout->root.text, "EpochNode");
    layout->batches = child(layout->root.text, "RMAppRoot");
    layout->fencing_lock = child(layout->root.text, "RM_ZK_FENCING_LOCK");
    layout->election = child(HA_ELECTION_ROOT, cluster_id);
    layout->lock = child(layout->election.text, HA_LOCK_NAME);
}

struct path layout_batch(const struct layout *layout, uint64_t number)
{
    return child(layout->batches.text, first_encode(number).data);
}

bool path_is_under(const char *path, const struct path *parent)
{
    size_t length = strlen(parent->text);
    return strncmp(path, parent->text, length) == 0 && path[length] == '/';
}

struct zkha_bytes note_bytes(const struct note *note)
{
    return (struct zkha_bytes){note->data, note->size};
}

struct note first_encode(uint64_t first)
{
    struct note note;
    note.size = (size_t)snprintf(note.data, sizeof note.data, "%" PRIu64, first);
    return note;
}

bool first_decode(struct zkha_bytes bytes, uint64_t *first)
{
    enum {
        MAX_DIGITS = 18 /* so that sums of batch numbers cannot wrap */
    };
    if (bytes.size > MAX_DIGITS)
        return false;
    const char *digits = bytes.data;
    *first = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        if (digits[i] < '0' || digits[i] > '9')
            return false;
        *first = *first * 10 + (uint64_t)(digits[i] - '0');
    }
    return *first >= FIRST_BATCH;
}

struct note version_encode(uint64_t store_id, bool incomplete)
{
    Journal__Version message = JOURNAL__VERSION__INIT;
    message.format = STORE_FORMAT;
    message.store_id = store_id;
    message.incomplete = incomplete;
    struct note note;
    note.size = journal__version__pack(&message, (uint8_t *)note.data);
    return note;
}

struct version version_decode(struct zkha_bytes bytes)
{
    Journal__Version *message = journal__version__unpack(NULL, bytes.size, bytes.data);
    if (!message)
        return (struct version){0};
    struct version version = {message->format, message->store_id, message->incomplete};
    journal__version__free_unpacked(message, NULL);
    return version;
}
