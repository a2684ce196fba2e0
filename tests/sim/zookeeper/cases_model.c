#include <stdio.h>
#include <string.h>

#include "tests/sim/oracle.h"
#include "tests/sim/scenario.h"
#include "tests/sim/zookeeper/cases.h"
#include "tests/sim/zookeeper/ensemble.h"

enum {
    EVE = FIRST_RM
};

static void direct(const char *cue)
{
    printf("cue: %s\n", cue);
    if (strcmp(cue, "lose-reply") == 0) {
        ensemble_trap(EVE, 1, true);
    } else if (strcmp(cue, "cut") == 0) {
        ensemble_shut_out(EVE, MS(3600 * 1000));
    } else {
        network_admit_all();
    }
}

static void ask(void)
{
    zookeeper_cases(uv_default_loop(), &(struct cases_stage){"zk", machine_names[EVE], direct});
}

void zookeeper_cases_simulate(void)
{
    scenario_begin(1);
    oracle_begin("none", 0, NULL);
    process_run("cases", DESK, ask);
}
