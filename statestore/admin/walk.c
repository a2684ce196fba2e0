#include "statestore/admin/walk.h"

#include <stdlib.h>
#include <string.h>

#include "ha/support.h"

struct lister {
    const char *parent;
    struct listing *listing;
};

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void on_children(void *arg, const struct zk_reply *reply)
{
    struct lister *lister = arg;
    char **paths = ha_alloc(reply->child_count, sizeof *paths);
    for (size_t i = 0; i < reply->child_count; i++)
        paths[i] = ha_format("%s/%s", lister->parent, reply->children[i]);
    qsort(paths, reply->child_count, sizeof *paths, compare_paths);
    *lister->listing = (struct listing){paths, reply->child_count};
}

enum zk_code list_children(struct client *client, const char *path, struct listing *listing)
{
    *listing = (struct listing){0};
    return client_call(client, (struct zk_request){ZK_CHILDREN, .path = path}, on_children,
                       &(struct lister){path, listing});
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->paths[i]);
    free(listing->paths);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which is three levels. */
static enum zkha_status walk(struct client *client, const char *path, walk_fn *visit, void *arg)
{
    struct listing children = {0};
    enum zk_code code = visit(client, path, arg);
    if (code == ZK_OK)
        code = list_children(client, path, &children);
    enum zkha_status status = client_status(client, code == ZK_NO_NODE ? ZK_OK : code, path);
    for (size_t i = 0; i < children.count && status == ZKHA_OK; i++)
        status = walk(client, children.paths[i], visit, arg);
    listing_free(&children);
    return status;
}

enum zkha_status walk_cluster(struct client *client, walk_fn *visit, void *arg)
{
    enum zkha_status status = walk(client, client->layout.election.text, visit, arg);
    return status == ZKHA_OK ? walk(client, client->layout.home.text, visit, arg) : status;
}
