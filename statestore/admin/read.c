/* zkha_read() and zkha_check(). A reader is a follower that stops once it has caught up. */
#include <stdlib.h>

#include "ha/support.h"
#include "statestore/admin/describe.h"
#include "statestore/admin/walk.h"

struct znode {
    const struct layout *layout;
    const char *path;
    char *content;
    char *acl;
};

static void on_content(void *arg, const struct zk_reply *reply)
{
    struct znode *znode = arg;
    znode->content = describe_content(znode->layout, znode->path, reply);
}

static void on_acl(void *arg, const struct zk_reply *reply)
{
    struct znode *znode = arg;
    znode->acl = describe_acl(reply->acl);
}

static enum zk_code show_znode(struct client *client, const char *path, void *arg)
{
    const struct zkha_reader *reader = arg;
    struct znode znode = {&client->layout, .path = path};
    enum zk_code code =
        client_call(client, (struct zk_request){ZK_GET, .path = path}, on_content, &znode);
    if (code == ZK_OK)
        code = client_call(client, (struct zk_request){ZK_GET_ACL, .path = path}, on_acl, &znode);
    if (code == ZK_OK) {
        reader->on_znode(reader->arg, path, znode.content, znode.acl);
        client_heard(client); /* the callback's time is not ZooKeeper's */
    }
    free(znode.content);
    free(znode.acl);
    return code;
}

struct load {
    struct client *client;
    enum zkha_status status; /* ZKHA_UNFIT while loading */
};

static void on_report(void *arg, enum zkha_status status, const char *problem)
{
    struct load *load = arg;
    load->status = status;
    if (problem)
        ha_refuse(load->client->error, "%s", problem);
    if (status != ZKHA_UNFIT)
        follower_pause(load->client->follower);
}

static enum zkha_status load_journal(struct client *client, struct journal *journal)
{
    struct load load = {client, ZKHA_UNFIT};
    client->follower = follower_new(client->host, &client->layout, journal, on_report, &load);
    follower_run(client->follower);
    for (uint64_t seen = 0; load.status == ZKHA_UNFIT && client_turn(client);) {
        if (journal->next_stamp != seen)
            client_heard(client);
        seen = journal->next_stamp;
    }
    /* Paused or out of patience, it is owed no reply that the loop would still deliver. */
    follower_free(client->follower);
    client->follower = NULL;
    return load.status == ZKHA_UNFIT ? client_status(client, ZK_UNKNOWN, NULL) : load.status;
}

enum zkha_status zkha_read(const struct zkha_cluster *cluster, const struct zkha_reader *reader,
                           uint32_t patience_ms, struct zkha_error *error)
{
    struct client client;
    enum zkha_status status = client_open(&client, cluster, patience_ms, error);
    if (status != ZKHA_OK)
        return status;
    struct journal journal;
    journal_init(&journal, NULL, NULL);
    status = load_journal(&client, &journal);
    /* The znodes help most when something is wrong with the store. */
    if (reader->on_znode && status != ZKHA_UNREACHABLE && status != ZKHA_DENIED) {
        enum zkha_status walked = walk_cluster(&client, show_znode, (void *)reader);
        status = walked == ZKHA_OK ? status : walked;
    }
    client_close(&client);
    if (reader->on_entry && (status == ZKHA_OK || status == ZKHA_DAMAGED)) {
        journal_sweep(&journal, SIZE_MAX);
        copy_each(&journal.copy, reader->on_entry, reader->arg);
    }
    journal_clear(&journal);
    return status;
}

enum zkha_status zkha_check(const struct zkha_cluster *cluster, uint32_t patience_ms,
                            struct zkha_error *error)
{
    struct client client;
    enum zkha_status status = client_open(&client, cluster, patience_ms, error);
    if (status != ZKHA_OK)
        return status;
    status = client_check_store(&client);
    client_close(&client);
    return status;
}
