/* The cluster as `minirm ha watch` last saw it, and the two ways to show that. */
#ifndef RM_CLI_WATCH_PICTURE_H
#define RM_CLI_WATCH_PICTURE_H

#include <jansson.h>

#include "proto/admin.pb-c.h"
#include "proto/client.pb-c.h"
#include "rm/base/limits.h"
#include "rm/cli/admin/report.h"
#include "rm/config/config.h"

struct pictured_rm {
    const struct config_rm *rm;
    bool known; /* it has answered, or failed to */
    enum rm_state state;
    uint64_t epoch;
    uint64_t lag; /* in batches */
    bool zookeeper;
    const char *note; /* "" if there is nothing to say */
};

struct picture {
    const struct config *config;
    struct pictured_rm rms[MAX_RMS];
    const struct pictured_rm *active; /* NULL if there is none */
    /* From the last active. Each is NULL until one has answered. */
    const Rm__HistoryReply *history;
    const Rm__NodesReply *nodes;
    const Rm__SummaryReply *summary;
    const Rm__ListReply *newest;
};

/* Redraws the terminal, unless it would look like *shown, which the caller frees in the end. */
void screen_show(const struct picture *picture, char **shown);

/* Prints a line for each thing that differs from *told, which the caller frees in the end. */
void changes_show(const struct picture *picture, bool as_json, json_t **told);

#endif
