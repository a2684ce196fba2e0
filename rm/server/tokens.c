#include "rm/server/tokens.h"

#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/model/edit.h"
#include "rm/rpc/methods.h"

static const uint64_t day_ms = UINT64_C(24) * 60 * 60 * 1000;

static struct record_key token_key(const char *id)
{
    return (struct record_key){.kind = RECORD_TOKEN, .name = id};
}

static bool check_id(const char *id, struct error *error)
{
    return token_id_is_valid(id) ||
           error_set(error, "a token's id is %d hexadecimal digits; see `minirm token list`",
                     TOKEN_ID_CHARS);
}

static bool check_ttl(uint64_t ttl_ms, struct error *error)
{
    return (ttl_ms > 0 && ttl_ms <= MAX_TOKEN_DAYS * day_ms) ||
           error_set(error, "a token's ttl must be more than 0 and at most %dd", MAX_TOKEN_DAYS);
}

static bool check_new_token(const Rm__Token *token, struct error *error)
{
    if (!token || (token->role != RM__TOKEN__ROLE__READ && token->role != RM__TOKEN__ROLE__SUBMIT))
        return error_set(error, "a token's role is read or submit");
    return text_check_name("user", token->user, error) && check_ttl(token->ttl_ms, error);
}

/* Whoever can run a job that reads the key holds the key. */
static bool check_key_is_safe(struct model *model, struct error *error)
{
    struct node *node;
    RB_FOREACH(node, node_tree, &model->nodes)
        if (node->recorded && node->tasks_can_read_key)
            return error_set(error,
                             "a submit token would amount to the cluster key, which tasks on node "
                             "%s can read; run its agent as root, with node.run-as set to a user "
                             "who cannot",
                             node->name);
    return true;
}

/* Expired tokens stay, so that they can be renewed, until their room is needed. */
static bool make_room(struct model *model, struct error *error)
{
    if (model->token_count < MAX_TOKENS)
        return true;
    uint64_t now_ms = wall_clock_ms();
    struct entry *entry;
    RB_FOREACH(entry, entry_tree, &model->tokens) {
        const Rm__Token *token = entry->record;
        if (token->expires_ms <= now_ms) {
            model_write(model, token_key(entry->name), NULL);
            return true;
        }
    }
    return error_set(error, "there are %d tokens, which is the limit; revoke some", MAX_TOKENS);
}

static Rm__TokenInfo describe_token(const char *id, const Rm__Token *token)
{
    Rm__TokenInfo info = RM__TOKEN_INFO__INIT;
    info.id = (char *)id;
    info.token = (Rm__Token *)token;
    return info;
}

static void tell_token(struct server *server, struct rpc_call *call, const char *id)
{
    Rm__TokenInfo info = describe_token(id, model_token(server->model, id));
    server_tell(server, call, &info);
}

static void grant(struct server *server, struct rpc_call *call, const char *id, Rm__Token token)
{
    token.expires_ms = wall_clock_ms() + token.ttl_ms;
    model_write(server->model, token_key(id), &token);
    tell_token(server, call, id);
}

static void refuse_unknown(struct server *server, struct rpc_call *call, const char *id)
{
    server_refuse(server, call, RPC_NOT_FOUND, "there is no token %s; see `minirm token list`", id);
}

static void handle_create(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__TokenRequest *request = message;
    struct error error;

    if (!check_id(request->id, &error) || !check_new_token(request->token, &error))
        server_refuse(server, call, RPC_INVALID, "%s", error.message);
    else if (model_token(server->model, request->id))
        tell_token(server, call, request->id);
    else if ((request->token->role == RM__TOKEN__ROLE__SUBMIT &&
              !check_key_is_safe(server->model, &error)) ||
             !make_room(server->model, &error))
        server_refuse(server, call, RPC_CONFLICT, "%s", error.message);
    else
        grant(server, call, request->id, *request->token);
}

static void handle_renew(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__TokenRequest *request = message;
    const Rm__Token *old = model_token(server->model, request->id);
    struct error error;

    if (!check_id(request->id, &error) ||
        (request->token && !check_ttl(request->token->ttl_ms, &error))) {
        server_refuse(server, call, RPC_INVALID, "%s", error.message);
    } else if (!old) {
        refuse_unknown(server, call, request->id);
    } else {
        Rm__Token token = *old;
        if (request->token)
            token.ttl_ms = request->token->ttl_ms;
        grant(server, call, request->id, token);
    }
}

static void handle_revoke(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__TokenRequest *request = message;
    struct error error;

    if (!check_id(request->id, &error)) {
        server_refuse(server, call, RPC_INVALID, "%s", error.message);
    } else if (!model_token(server->model, request->id) && !rpc_call_is_resend(call)) {
        refuse_unknown(server, call, request->id);
    } else {
        model_write(server->model, token_key(request->id), NULL);
        tell_token(server, call, request->id);
    }
}

static void handle_list(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = arg;
    Rm__TokenInfo *infos = xcalloc(server->model->token_count, sizeof *infos);
    Rm__TokensReply reply = RM__TOKENS_REPLY__INIT;
    reply.tokens = xcalloc(server->model->token_count, sizeof(Rm__TokenInfo *));
    struct entry *entry;
    RB_FOREACH(entry, entry_tree, &server->model->tokens) {
        infos[reply.n_tokens] = describe_token(entry->name, entry->record);
        reply.tokens[reply.n_tokens] = &infos[reply.n_tokens];
        reply.n_tokens++;
    }
    server_tell(server, call, &reply);
    free(reply.tokens);
    free(infos);
}

/* A revocation must get through the flood that the token itself may be causing. */
static const struct rpc_route routes[] = {
    {&rpc_create_token, handle_create, 0},
    {&rpc_renew_token, handle_renew, 0},
    {&rpc_revoke_token, handle_revoke, ROUTE_UNMETERED},
    {&rpc_tokens, handle_list, 0},
};

const struct service tokens_service = {.routes = routes, .route_count = COUNT_OF(routes)};
