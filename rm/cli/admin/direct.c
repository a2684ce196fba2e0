#include "rm/cli/admin/direct.h"

#include "rm/base/units.h"

const struct arg_option direct_options[] = {
    {"json", NULL, "print the result as JSON", 0},
    {"patience", "DURATION", "how long to wait for ZooKeeper (default 10s)", 0},
    {0},
};

int direct_patience(const struct args *args, uint32_t *patience_ms)
{
    const char *text = args_value(args, "patience");
    struct error error;
    uint64_t ms;
    if (!parse_duration(text ? text : "10s", &ms, &error))
        return complain(EXIT_USAGE, "--patience: %s", error.message);
    if (ms == 0)
        return complain(EXIT_USAGE, "--patience: ZooKeeper cannot answer in no time; try 1s");
    *patience_ms = ms < INT32_MAX ? (uint32_t)ms : INT32_MAX;
    return EXIT_DONE;
}

static bool load(struct direct *direct, struct error *error)
{
    direct->config = config_load(args_value(direct->args, "config"), error);
    if (!direct->config || !key_load(direct->config->cluster.key_file, &direct->key, error))
        return false;
    direct->cluster = key_zkha_cluster(direct->config, &direct->key);
    const char *name = args_value(direct->args, "service");
    const struct config_zkfc *service =
        name ? config_find_service(direct->config, name, error) : NULL;
    if (service)
        direct->cluster = group_cluster(direct->config, &direct->key, service, &direct->service_id);
    return service || !name;
}

int direct_run(const struct args *args, int (*body)(struct direct *direct))
{
    struct direct direct = {.args = args, .json = args_has(args, "json")};
    struct error error;

    int status = direct_patience(args, &direct.patience_ms);
    if (status != EXIT_DONE)
        return status;
    status = load(&direct, &error) ? body(&direct) : complain(EXIT_USAGE, "%s", error.message);
    config_free(direct.config);
    return status;
}

int direct_status(enum zkha_status status, const struct zkha_error *error)
{
    if (status == ZKHA_OK)
        return EXIT_DONE;
    bool misconfigured = status == ZKHA_INVALID || status == ZKHA_DENIED;
    return complain(misconfigured ? EXIT_USAGE : EXIT_FAILED, "%s", error->message);
}
