/* What a member tells its user: the state, and a log line for each change of role or problem. */
#ifndef HA_REPORT_H
#define HA_REPORT_H

#include "ha/elector/elector.h"

#define HA_PROBLEM_BYTES 768

/* A state, and the strings that it points to. */
struct ha_snapshot {
    struct zkha_state state;
    char leader[HA_NAME_MAX_BYTES + 1];
    char predecessor[HA_NAME_MAX_BYTES + 1];
    char problem[HA_PROBLEM_BYTES];
};

struct ha_report {
    const struct zkha_options *options;
    const struct ha_elector *elector;
    char health_problem[HA_PROBLEM_BYTES];
    char guarded_problem[HA_PROBLEM_BYTES];
    struct ha_snapshot current;
    struct ha_snapshot told; /* apart, as on_state may call back and change `current` */
};

void ha_report_init(struct ha_report *report, const struct zkha_options *options,
                    const struct ha_elector *elector);
/* Brings `current` up to date. Runs no callback. */
void ha_report_refresh(struct ha_report *report);
/* Tells the user of any change. Returns whether there was one. */
bool ha_report_tell(struct ha_report *report);

__attribute__((format(printf, 3, 4))) void
ha_report_log(const struct ha_report *report, enum zkha_log_level level, const char *format, ...);

#endif
