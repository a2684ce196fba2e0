/* What else a daemon asks of its machine: clocks, a log, the cluster key and a service manager. */
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "rm/base/log.h"
#include "rm/base/ready.h"
#include "rm/config/key.h"
#include "tests/sim/world/process.h"

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    uint64_t now_us = world.now_us;
    if (clock_id == CLOCK_REALTIME && current)
        now_us += current->wall_skew_us;
    *tp = (struct timespec){(time_t)(now_us / MS(1000)), (long)(now_us % MS(1000) * 1000)};
    return 0;
}

void log_at(enum log_level level, const char *format, ...)
{
    (void)level;
    if (!world.tracing || current->dead)
        return;
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    trace(current->name, "log: %s", line);
}

void log_from_zkha(void *arg, enum zkha_log_level level, const char *line)
{
    (void)arg, (void)level;
    log_info("%s", line);
}

void notify_ready(void)
{
}

bool key_load(const char *path, struct secret *key, struct error *error)
{
    (void)path, (void)error;
    *key = (struct secret){0};
    return true;
}

struct credential key_credential(const struct secret *key, const char *token_id)
{
    (void)key, (void)token_id;
    return (struct credential){0};
}

struct zkha_cluster key_zkha_cluster(const struct config *config, const struct secret *key)
{
    return (struct zkha_cluster){
        .servers = config->zookeeper.servers,
        .id = config->cluster.id,
        .session_timeout_ms = (uint32_t)config->zookeeper.session_timeout_ms,
        .secret = {key->bytes, sizeof key->bytes},
    };
}
