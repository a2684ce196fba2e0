/* minirm yarn-site. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/cli/commands.h"
#include "rm/config/config.h"

/* One port answers for all three. The scheduler's is there so that an ApplicationMaster is told
 * at once that minirm will not serve it. */
static const char *const address_keys[] = {"address", "admin.address", "scheduler.address"};

/* Ids and hosts have been checked to hold nothing that XML would take for markup. */
static void print_property(const char *name, const char *value)
{
    printf("  <property><name>%s</name><value>%s</value></property>\n", name, value);
}

/* A client cannot dial "every address", but it can dial the RM's own host. */
static char *dialable_address(const struct config_rm *rm)
{
    bool everywhere = strcmp(rm->yarn.host, "0.0.0.0") == 0 || strcmp(rm->yarn.host, "::") == 0;
    const char *host = everywhere ? rm->address.host : rm->yarn.host;
    int length = (int)strcspn(host, "%"); /* an IPv6 zone means something only to the RM */
    return xasprintf(strchr(host, ':') ? "[%.*s]:%u" : "%.*s:%u", length, host, rm->yarn.port);
}

static void print_addresses(const struct config_rm *rm)
{
    char *address = dialable_address(rm);
    for (size_t i = 0; i < COUNT_OF(address_keys); i++) {
        char *name = xasprintf("yarn.resourcemanager.%s.%s", address_keys[i], rm->id);
        print_property(name, address);
        free(name);
    }
    free(address);
}

static void print_site(const struct config *config, const char *ids)
{
    puts("<?xml version=\"1.0\"?>\n<configuration>");
    print_property("yarn.resourcemanager.cluster-id", config->cluster.id);
    print_property("yarn.resourcemanager.ha.enabled", "true");
    print_property("yarn.resourcemanager.ha.automatic-failover.enabled",
                   config->ha.automatic_failover ? "true" : "false");
    print_property("yarn.resourcemanager.ha.rm-ids", ids);
    for (size_t i = 0; i < config->rm_count; i++)
        if (config->rms[i].yarn.text)
            print_addresses(&config->rms[i]);

    puts(
        "\n  <!-- By default a client sleeps 15 to 45 s between tries. These give up as late. -->");
    print_property("yarn.client.failover-sleep-base-ms", "5");
    print_property("yarn.client.failover-sleep-max-ms", "250");
    print_property("yarn.client.failover-max-attempts", "4000");
    puts("\n  <!-- For leaving a frozen RM. They hold for all of the process's Hadoop RPC. -->");
    print_property("ipc.client.connect.timeout", "3000");
    print_property("ipc.client.rpc-timeout.ms", "10000");
    puts("</configuration>");
}

static int print_for(const struct args *args, const struct config *config)
{
    (void)args;
    char *served = NULL, *unserved = NULL;
    for (size_t i = 0; i < config->rm_count; i++)
        text_append(config->rms[i].yarn.text ? &served : &unserved, ",", config->rms[i].id);
    int status = EXIT_DONE;
    if (!served)
        status = complain(EXIT_USAGE,
                          "no RM serves Hadoop clients; add `yarn = HOST:PORT` to each [rm.ID] "
                          "section of %s, and restart the RMs",
                          config->path);
    else
        print_site(config, served);
    if (served && unserved)
        complain(EXIT_DONE, "no `yarn` port is set for %s: Hadoop clients wait while that leads",
                 unserved);
    free(served);
    free(unserved);
    return status;
}

static int run(const struct args *args)
{
    return config_run(args, print_for);
}

const struct command yarn_site_command = {
    .name = "yarn-site",
    .summary = "Print the yarn-site.xml with which Hadoop's tools reach this cluster",
    .details = "Save it in the directory that HADOOP_CONF_DIR names.",
    .run = run,
};
