#ifndef SIM_CASES_H
#define SIM_CASES_H

#include <uv.h>

/* Puts requests to ZooKeeper through ha_host_uv(), and prints each reply and event. The model and
 * a real ZooKeeper must make it print the same. */
void zookeeper_cases(uv_loop_t *loop, const char *servers);

#endif
