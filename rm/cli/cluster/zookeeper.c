#include "rm/cli/cluster/zookeeper.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/files.h"
#include "rm/base/text.h"
#include "rm/cli/cluster/ports.h"

#define SERVER_JAR "/usr/share/java/zookeeper.jar"
#define LOGGER_JAR "/usr/share/java/slf4j-simple.jar"

char *const zookeeper_command[] = {
    "java",
    /* A quick start, and no optimising compiler at work beside a failover. */
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Xms64m",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dzookeeper.jmx.log4j.disable=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    "-cp",
    (SERVER_JAR ":" LOGGER_JAR),
    "org.apache.zookeeper.server.quorum.QuorumPeerMain",
    NULL,
};

/* The short tick lets sessions be short. The limits, in ticks, stay as patient as usual. */
static const char common_settings[] = "tickTime=100\n"
                                      "initLimit=200\n"
                                      "syncLimit=50\n"
                                      "minSessionTimeout=200\n"
                                      "maxSessionTimeout=3600000\n"
                                      "clientPortAddress=127.0.0.1\n"
                                      "maxClientCnxns=0\n"
                                      "admin.enableServer=false\n"
                                      "4lw.commands.whitelist=isro,ruok,srvr,stat,mntr\n"
                                      "preAllocSize=8192\n"
                                      "autopurge.snapRetainCount=3\n"
                                      "autopurge.purgeInterval=1";

bool zookeeper_is_installed(struct error *error)
{
    return (access(SERVER_JAR, R_OK) == 0 && access(LOGGER_JAR, R_OK) == 0) ||
           error_set(error, "the ZooKeeper server is not installed; run 'apt-get install "
                            "zookeeper', or use another with --set zookeeper.servers=HOST:PORT");
}

bool zookeeper_configure(const struct local_cluster *cluster, const uint16_t *ports, unsigned count,
                         struct error *error)
{
    char *shared = xstrdup(common_settings);
    for (unsigned number = 1; count > 1 && number <= count; number++) {
        char *peer = xasprintf("server.%u=127.0.0.1:%u:%u", number, port_pick(), port_pick());
        text_append(&shared, "\n", peer);
        free(peer);
    }
    /* A relative dataDir spares the directory's name the escapes of a Java properties file. */
    bool written = true;
    for (unsigned number = 1; written && number <= count; number++) {
        char *text =
            xasprintf("dataDir=./zk%u\nclientPort=%u\n%s\n", number, ports[number - 1], shared);
        written = file_replace(local_path(cluster, "zk%u.cfg", number).text, text, error);
        free(text);
    }
    free(shared);
    return written;
}

static int note_port(void *port, const char *section, const char *key, const char *value)
{
    (void)section;
    if (strcmp(key, "clientPort") == 0)
        *(uint16_t *)port = (uint16_t)strtoul(value, NULL, 10);
    return true;
}

uint16_t zookeeper_port(const struct local_cluster *cluster, const struct member *server)
{
    uint16_t port = 0;
    ini_parse(local_path(cluster, "%s.cfg", server->name).text, note_port, &port);
    return port;
}

bool zookeeper_prepare(const struct local_cluster *cluster, const struct member *server,
                       struct error *error)
{
    struct path settings = local_path(cluster, "%s.cfg", server->name);
    uint16_t port = zookeeper_port(cluster, server);
    if (!port)
        return error_set(error, "%s is missing, or has no clientPort", settings.text);
    if (!port_is_free(port))
        return error_set(error,
                         "127.0.0.1:%u is in use; stop the other process, or change the port in %s "
                         "and in zookeeper.servers",
                         port, settings.text);
    char id[16];
    snprintf(id, sizeof id, "%u\n", server->number);
    return zookeeper_is_installed(error) &&
           directory_create(local_path(cluster, "%s", server->name).text, 0700, error) &&
           file_replace(local_path(cluster, "%s/myid", server->name).text, id, error);
}

enum zookeeper_state zookeeper_ask(uint16_t port)
{
    int fd = port_connect(port);
    if (fd < 0)
        return ZOOKEEPER_SILENT;
    char answer[8] = "";
    bool answered = write(fd, "isro", 4) == 4 && read(fd, answer, sizeof answer - 1) > 0;
    close(fd);
    if (!answered)
        return ZOOKEEPER_SILENT;
    return strcmp(answer, "rw") == 0 ? ZOOKEEPER_SERVING : ZOOKEEPER_WAITING;
}
