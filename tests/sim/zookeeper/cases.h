/* Puts requests to ZooKeeper through ha_host_uv(), and prints each reply and event. The model and a
 * real ZooKeeper must make it print the same. */
#ifndef SIM_CASES_H
#define SIM_CASES_H

#include <uv.h>

enum {
    CASES_EVES_TIMEOUT_MS = 6000
};

/* One of the sessions, Eve's, has a way to ZooKeeper that can be harmed. */
struct cases_stage {
    const char *servers, *eves_servers;
    /* "lose-reply" to her next write, "cut" her off, or "heal". Returns once that is so. */
    void (*direct)(const char *cue);
};

void zookeeper_cases(uv_loop_t *loop, const struct cases_stage *stage);

/* On the model. */
void zookeeper_cases_simulate(void);

#endif
