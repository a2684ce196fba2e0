#include "statestore/admin/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "proto/election.pb-c.h"
#include "statestore/batch.h"

#define ZK_PERMISSION_LETTERS "rwcda" /* in the order of enum zk_permission's bits */

/* The lock, the breadcrumb, a seat and the epoch node each name a member. */
static char *describe_member(const struct zk_reply *reply, const char *prefix)
{
    Election__Member *named = election__member__unpack(NULL, reply->data.size, reply->data.data);
    const char *id =
        named && ha_name_check("member id", named->member_id, NULL) ? named->member_id : "(none)";
    uint64_t owner = (uint64_t)reply->stat.ephemeral_owner;
    char *text = owner ? ha_format("%smember %s, session 0x%" PRIx64, prefix, id, owner)
                       : ha_format("%smember %s", prefix, id);
    election__member__free_unpacked(named, NULL);
    return text;
}

static char *describe_epoch(const struct zk_reply *reply)
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "epoch %" PRIu32 ", ", (uint32_t)reply->stat.version);
    return describe_member(reply, prefix);
}

static char *describe_version(struct zkha_bytes data)
{
    struct version version = version_decode(data);
    return ha_format("format %" PRIu32 ", store id %016" PRIx64 "%s", version.format,
                     version.store_id, version.incomplete ? ", incomplete" : "");
}

static char *describe_span(const struct zk_reply *reply)
{
    uint64_t first;
    if (!first_decode(reply->data, &first))
        return ha_strdup("damaged: it does not name the first batch");
    return ha_format("first batch %" PRIu64 ", %" PRId32 " live", first, reply->stat.children);
}

static char *describe_batch(struct zkha_bytes data)
{
    struct batch batch;
    const char *flaw = batch_decode(data, &batch);
    if (flaw)
        return ha_format("damaged: %s", flaw);
    char *text = ha_format("epoch %" PRIu64 ", %zu change%s, %zu bytes", batch.header.epoch,
                           batch.count, batch.count == 1 ? "" : "s", data.size);
    batch_free(&batch);
    return text;
}

char *describe_content(const struct layout *layout, const char *path, const struct zk_reply *reply)
{
    if (path_is_under(path, &layout->election))
        return describe_member(reply, "");
    if (strcmp(path, layout->version.text) == 0)
        return describe_version(reply->data);
    if (strcmp(path, layout->epoch.text) == 0)
        return describe_epoch(reply);
    if (strcmp(path, layout->batches.text) == 0)
        return describe_span(reply);
    if (path_is_under(path, &layout->batches))
        return describe_batch(reply->data);
    return reply->data.size > 0 ? ha_format("%zu bytes", reply->data.size) : ha_strdup("");
}

char *describe_acl(struct zk_acl acl)
{
    char *text = ha_strdup("");
    for (size_t i = 0; i < acl.count; i++) {
        const struct zk_grant *grant = &acl.grants[i];
        char letters[sizeof ZK_PERMISSION_LETTERS] = "";
        for (size_t bit = 0, count = 0; ZK_PERMISSION_LETTERS[bit]; bit++) {
            if (grant->permissions & (1U << bit))
                letters[count++] = ZK_PERMISSION_LETTERS[bit];
        }
        char *longer =
            ha_format("%s%s%s:%s:%s", text, i ? "," : "", grant->scheme, grant->id, letters);
        free(text);
        text = longer;
    }
    return text;
}
