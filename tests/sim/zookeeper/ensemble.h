/* A model of a ZooKeeper ensemble, and the harm that can be done to it.
 *
 * Writes take effect in one order. A server answers reads from its own copy, which may lag, and
 * answers a write once its copy holds it. client.c puts the model behind ha/host.h.
 */
#ifndef SIM_ENSEMBLE_H
#define SIM_ENSEMBLE_H

#include "tests/sim/world/process.h"

void ensemble_begin(void);

void ensemble_lag(int server, uint64_t for_us);  /* its copy stands still */
void ensemble_stop(int server, uint64_t for_us); /* with two stopped, none serves */
void ensemble_stall(uint64_t for_us);            /* writes wait */
/* Breaks the connection of the machine's nth write from now, before or after applying it. */
void ensemble_trap(int machine, unsigned nth, bool applied);
/* Resets the machine's connections, and refuses new ones. */
void ensemble_shut_out(int machine, uint64_t for_us);
/* Whatever the time, as ZooKeeper's clock may be wrong. */
void ensemble_expire(int machine);

#endif
