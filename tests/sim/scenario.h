#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include <stdint.h>

/* Starts the world, with an empty ZooKeeper and no processes. */
void scenario_begin(uint64_t seed);

/* One run: draws a cluster, formats its store, lets the nemesis loose, and then waits for all to
 * come right. It returns only if every promise was kept. */
void scenario_run(uint64_t seed);

#endif
