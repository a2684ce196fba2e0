#include "rm/cli/cluster/plan.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/files.h"
#include "rm/base/limits.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/cli/cluster/ports.h"
#include "rm/cli/cluster/zookeeper.h"
#include "rm/config/key.h"
#include "rm/config/locate.h"

const struct arg_option plan_options[] = {
    {"rms", "N", "how many RMs (default 2)", 0},
    {"nodes", "N", "how many agents (default 2)", 0},
    {"zk-servers", "N", "how many ZooKeeper servers (default 1)", 0},
    {"set", "SECTION.KEY=VALUE",
     "put a setting in the configuration file; an empty value gives the default. With "
     "zookeeper.servers set, no ZooKeeper is started",
     0},
    {0},
};

static const struct {
    const char *option;
    unsigned initial, min, max;
} count_rules[MEMBER_KINDS] = {
    [MEMBER_ZOOKEEPER] = {"zk-servers", 1, 1, MAX_LOCAL_ZOOKEEPERS},
    [MEMBER_RM] = {"rms", 2, 1, MAX_RMS},
    [MEMBER_NODE] = {"nodes", 2, 0, MAX_LOCAL_MEMBERS - MAX_LOCAL_ZOOKEEPERS - MAX_RMS},
};

static const char *value_of(const struct plan *plan, const char *section, const char *key)
{
    const struct ini_line *line = ini_file_find(&plan->file, section, key);
    return line ? line->value : "";
}

static bool read_count(struct plan *plan, const struct local_cluster *cluster,
                       const struct args *args, enum member_kind kind, struct error *error)
{
    const char *option = count_rules[kind].option;
    const char *given = args_value(args, option);
    unsigned present = plan->is_new ? 0 : local_count(cluster, kind);
    int64_t count = plan->is_new ? count_rules[kind].initial : present;
    if (given && !parse_integer(given, count_rules[kind].min, count_rules[kind].max, &count, error))
        return error_wrap(error, "--%s", option);
    if (count < present || (kind == MEMBER_ZOOKEEPER && present && count != present))
        return error_set(error, "the cluster in %s has --%s %u; for %s, give another --dir",
                         cluster->directory, option, present, given);
    plan->counts[kind] = (unsigned)count;
    return true;
}

static struct short_text loopback_address(uint16_t port)
{
    struct short_text address;
    snprintf(address.text, sizeof address.text, "127.0.0.1:%u", port);
    return address;
}

static void describe_new_cluster(struct plan *plan)
{
    const struct passwd *user = getpwuid(geteuid());
    ini_file_set(&plan->file, "cluster", "id", "local");
    ini_file_set(&plan->file, "cluster", "key-file", "cluster.key");
    ini_file_set(&plan->file, "zookeeper", "servers", "");
    if (user)
        ini_file_set(&plan->file, "node", "run-as", user->pw_name);
}

static void describe_new_rms(struct plan *plan)
{
    for (unsigned number = 1; number <= plan->counts[MEMBER_RM]; number++) {
        char section[16];
        snprintf(section, sizeof section, "rm.rm%u", number);
        if (ini_file_find(&plan->file, section, NULL))
            continue;
        ini_file_set(&plan->file, section, "address", loopback_address(port_pick()).text);
        ini_file_set(&plan->file, section, "http", loopback_address(port_pick()).text);
    }
}

static bool apply_setting(struct plan *plan, const char *assignment, struct error *error)
{
    const char *equals = strchr(assignment, '=');
    const char *dot = equals ? memrchr(assignment, '.', (size_t)(equals - assignment)) : NULL;
    if (!dot || strpbrk(assignment, "\r\n"))
        return error_set(error,
                         "--set takes SECTION.KEY=VALUE on one line, such as "
                         "node.vcores=8, not '%.200s'",
                         assignment);
    char *section = text_trimmed(assignment, (size_t)(dot - assignment));
    char *key = text_trimmed(dot + 1, (size_t)(equals - dot - 1));
    ini_file_set(&plan->file, section, key, equals + 1);
    free(section);
    free(key);
    return true;
}

/* The cluster has a ZooKeeper of its own, unless it is told of another. */
static bool choose_zookeeper(struct plan *plan, const struct local_cluster *cluster,
                             const struct args *args, const char *earlier, struct error *error)
{
    const char *given = value_of(plan, "zookeeper", "servers");
    unsigned *count = &plan->counts[MEMBER_ZOOKEEPER];
    if (*given && strcmp(given, earlier) == 0 && local_count(cluster, MEMBER_ZOOKEEPER) > 0)
        return true;
    if (*given) {
        *count = 0;
        return !args_has(args, "zk-servers") ||
               error_set(error, "--zk-servers cannot go with zookeeper.servers = %s", given);
    }

    char *servers = NULL;
    *count = *count ? *count : 1;
    for (unsigned i = 0; i < *count; i++) {
        plan->zookeeper_ports[i] = port_pick();
        text_append(&servers, ",", loopback_address(plan->zookeeper_ports[i]).text);
    }
    ini_file_set(&plan->file, "zookeeper", "servers", servers);
    free(servers);
    return zookeeper_is_installed(error);
}

static bool edit_file(struct plan *plan, const struct local_cluster *cluster,
                      const struct args *args, struct error *error)
{
    if (plan->is_new)
        describe_new_cluster(plan);
    describe_new_rms(plan);

    char *earlier_servers = xstrdup(value_of(plan, "zookeeper", "servers"));
    const char *assignment;
    bool valid = true;
    for (size_t i = 0; valid && (assignment = args_nth_value(args, "set", i)); i++)
        valid = apply_setting(plan, assignment, error);
    valid = valid && choose_zookeeper(plan, cluster, args, earlier_servers, error);
    free(earlier_servers);
    return valid;
}

bool plan_make(struct plan *plan, const struct local_cluster *cluster, const struct args *args,
               struct error *error)
{
    *plan = (struct plan){.file = ini_file_new(local_path(cluster, CONFIG_FILE_NAME).text)};
    plan->is_new = access(plan->file.path, F_OK) != 0;
    if (!plan->is_new && !ini_file_read(&plan->file, error))
        return false;
    for (enum member_kind kind = 0; kind < MEMBER_KINDS; kind++) {
        if (!read_count(plan, cluster, args, kind, error))
            return false;
    }

    char *before = ini_file_text(&plan->file);
    if (edit_file(plan, cluster, args, error))
        plan->config = config_parse(&plan->file, error);
    char *after = ini_file_text(&plan->file);
    plan->is_changed = strcmp(before, after) != 0;
    free(before);
    free(after);
    return plan->config;
}

static bool write_new_cluster(const struct plan *plan, const struct local_cluster *cluster,
                              struct error *error)
{
    const char *key_file = plan->config->cluster.key_file;
    return (access(key_file, F_OK) == 0 || key_create(key_file, error)) &&
           file_replace(local_path(cluster, "unformatted").text, "", error);
}

/* The configuration goes last: until it exists, the cluster is new. */
bool plan_write(const struct plan *plan, struct local_cluster *cluster, struct error *error)
{
    if (plan->is_new && !write_new_cluster(plan, cluster, error))
        return false;
    if (plan->zookeeper_ports[0] &&
        !zookeeper_configure(cluster, plan->zookeeper_ports, plan->counts[MEMBER_ZOOKEEPER], error))
        return false;
    for (enum member_kind kind = 0; kind < MEMBER_KINDS; kind++) {
        if (!local_resize(cluster, kind, plan->counts[kind], error))
            return false;
    }
    char *text = ini_file_text(&plan->file);
    bool written = !plan->is_changed || file_replace(plan->file.path, text, error);
    free(text);
    return written;
}

void plan_free(struct plan *plan)
{
    config_free(plan->config);
    ini_file_free(&plan->file);
}
