/* minirm token. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "rm/base/units.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/commands.h"
#include "rm/cli/json.h"
#include "rm/cli/session.h"
#include "rm/cli/table.h"

static const char *role_name(const Rm__Token *token)
{
    return token->role == RM__TOKEN__ROLE__SUBMIT ? "submit" : "read";
}

static bool has_expired(const Rm__Token *token)
{
    return token->expires_ms <= wall_clock_ms();
}

static json_t *token_json(const Rm__TokenInfo *info)
{
    const Rm__Token *token = info->token;
    return json_pack("{so so ss so sb}", "id", json_text(info->id), "user", json_text(token->user),
                     "role", role_name(token), "expires", json_time(token->expires_ms), "expired",
                     has_expired(token));
}

static int parse_ttl(const char *text, Rm__Token *token)
{
    struct error error;
    if (!parse_duration(text, &token->ttl_ms, &error))
        return complain(EXIT_USAGE, "--ttl: %s", error.message);
    return EXIT_DONE;
}

/* ---- create --------------------------------------------------------------------------------- */

static int parse_new_token(const struct args *args, Rm__Token *token)
{
    const char *role = args_value(args, "role");
    const char *ttl = args_value(args, "ttl");
    token->user = (char *)args_value(args, "user");
    if (!token->user || !role)
        return complain(EXIT_USAGE, "a token needs --user NAME and --role read|submit");
    if (strcasecmp(role, "submit") == 0)
        token->role = RM__TOKEN__ROLE__SUBMIT;
    else if (strcasecmp(role, "read") != 0)
        return complain(EXIT_USAGE, "--role: '%s' is neither read nor submit", role);
    return parse_ttl(ttl ? ttl : "7d", token);
}

static void print_secret(const struct session *session, const struct secret *key,
                         const Rm__TokenInfo *info)
{
    struct credential credential = key_credential(key, info->id);
    char *secret = credential_to_token(&credential);
    if (session->json) {
        json_t *object = token_json(info);
        json_object_set_new(object, "token", json_text(secret));
        json_print(object);
    } else {
        puts(secret);
    }
    free(secret);
}

static int create(struct session *session)
{
    Rm__Token token = RM__TOKEN__INIT;
    int status = parse_new_token(session->args, &token);
    if (status != EXIT_DONE)
        return status;
    if (*session->credential.token_id)
        return complain(EXIT_FAILED, "a token cannot create tokens; unset MINIRM_TOKEN to use the "
                                     "cluster key");
    struct secret key;
    struct error error;
    if (!key_load(session->config->cluster.key_file, &key, &error))
        return complain(EXIT_USAGE, "%s", error.message);

    uint64_t random;
    arc4random_buf(&random, sizeof random);
    char id[TOKEN_ID_CHARS + 1];
    snprintf(id, sizeof id, "%016" PRIx64, random);
    Rm__TokenRequest request = RM__TOKEN_REQUEST__INIT;
    request.id = id;
    request.token = &token;
    Rm__TokenInfo *info;
    status = session_call(session, &rpc_create_token, &request, &info);
    if (status == EXIT_DONE) {
        print_secret(session, &key, info);
        reply_free(info);
    }
    return status;
}

static int run_create(const struct args *args)
{
    return session_run(args, create);
}

static const struct arg_option create_options[] = {
    {"user", "NAME", "whose token it is; its jobs carry this name", 0},
    {"role", "read|submit", "read changes nothing; submit runs jobs, and manages its user's", 0},
    {"ttl", "DURATION", "how long it lasts, and each renewal (default 7d)", 0},
    {0},
};

static const struct command create_command = {
    .name = "create",
    .summary = "Print a new token, for use as $MINIRM_TOKEN in place of the cluster key",
    .details = "It is shown only this once.",
    .options = {create_options, session_options},
    .run = run_create,
};

/* ---- list ----------------------------------------------------------------------------------- */

static void print_table(Rm__TokenInfo *const *infos, size_t count)
{
    struct table *table = table_new("ID\tUSER\tROLE\tEXPIRES");
    for (size_t i = 0; i < count; i++) {
        const Rm__Token *token = infos[i]->token;
        table_cell(table, "%s", infos[i]->id);
        table_cell(table, "%s", token->user);
        table_cell(table, "%s", role_name(token));
        table_cell(table, "%s%s", format_time(token->expires_ms).text,
                   has_expired(token) ? " (expired)" : "");
    }
    table_end(table);
}

static int list(struct session *session)
{
    Rm__Empty request = RM__EMPTY__INIT;
    Rm__TokensReply *reply;
    int status = session_call(session, &rpc_tokens, &request, &reply);
    if (status != EXIT_DONE)
        return status;
    if (session->json) {
        struct json_stream stream = json_stream_begin();
        for (size_t i = 0; i < reply->n_tokens; i++)
            json_stream_add(&stream, token_json(reply->tokens[i]));
        json_stream_end(&stream);
    } else {
        print_table(reply->tokens, reply->n_tokens);
    }
    reply_free(reply);
    return EXIT_DONE;
}

static int run_list(const struct args *args)
{
    return session_run(args, list);
}

static const struct command list_tokens_command = {
    .name = "list",
    .summary = "List the tokens, without their secrets",
    .options = {session_options},
    .run = run_list,
};

/* ---- renew and revoke ----------------------------------------------------------------------- */

static int renew(struct session *session)
{
    const char *ttl = args_value(session->args, "ttl");
    Rm__Token token = RM__TOKEN__INIT;
    Rm__TokenRequest request = RM__TOKEN_REQUEST__INIT;
    request.id = args_operands(session->args)[0];
    request.token = ttl ? &token : NULL;
    if (ttl && parse_ttl(ttl, &token) != EXIT_DONE)
        return EXIT_USAGE;

    Rm__TokenInfo *info;
    int status = session_call(session, &rpc_renew_token, &request, &info);
    if (status != EXIT_DONE)
        return status;
    if (session->json)
        json_print(token_json(info));
    else
        print_table(&info, 1);
    reply_free(info);
    return EXIT_DONE;
}

static int run_renew(const struct args *args)
{
    return one_operand(args, "ID") ? session_run(args, renew) : EXIT_USAGE;
}

static const struct arg_option renew_options[] = {
    {"ttl", "DURATION", "how long it lasts from now (default: as before)", 0},
    {0},
};

static const struct command renew_command = {
    .name = "renew",
    .operands = "ID",
    .summary = "Let a token last longer",
    .options = {renew_options, session_options},
    .run = run_renew,
};

static int revoke_token(struct session *session)
{
    Rm__TokenRequest request = RM__TOKEN_REQUEST__INIT;
    request.id = args_operands(session->args)[0];
    int status = session_call(session, &rpc_revoke_token, &request, NULL);
    if (status == EXIT_DONE && session->json)
        json_print(json_pack("{so}", "id", json_text(request.id)));
    return status;
}

static int run_revoke(const struct args *args)
{
    return one_operand(args, "ID") ? session_run(args, revoke_token) : EXIT_USAGE;
}

static const struct command revoke_command = {
    .name = "revoke",
    .operands = "ID",
    .summary = "End a token for good; the jobs that it submitted go on",
    .options = {session_options},
    .run = run_revoke,
};

const struct command token_command = {
    .name = "token",
    .summary = "Let others read or submit without the cluster key",
    .subcommands = (const struct command *const[]){&create_command, &list_tokens_command,
                                                   &renew_command, &revoke_command, NULL},
};
