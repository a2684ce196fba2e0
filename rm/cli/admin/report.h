/* How the ha commands show members and failovers, of the RMs and of other services alike. */
#ifndef RM_CLI_ADMIN_REPORT_H
#define RM_CLI_ADMIN_REPORT_H

#include <jansson.h>
#include <stdbool.h>

#include "proto/records.pb-c.h"

enum rm_state {
    RM_UNREACHABLE,
    RM_UNHEALTHY,
    RM_STANDBY,
    RM_ACTIVE,
};

struct member_report {
    const char *id;
    const char *address; /* NULL: it has none */
    const char *problem;
    enum rm_state state;
    bool fit;
    uint64_t epoch;
};

const char *rm_state_name(enum rm_state state);
json_t *report_member_json(const struct member_report *member);
json_t *report_failover_json(const Rm__Failover *failover);

struct steps_text {
    char text[128];
};

/* "9.1ms (detect 1.0, elect 3.2, activate 4.9)" */
struct steps_text report_steps(const Rm__Failover *failover);

void report_members(const struct member_report *members, size_t count, uint64_t epoch, bool json);
void report_role(const char *id, enum rm_state state, uint64_t epoch, bool json);
void report_history(Rm__Failover *const *failovers, size_t count, bool json);

#endif
