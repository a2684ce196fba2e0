/* Strikes a few faults, of a few kinds that are drawn for each run, and cues the load around them.
 */
#ifndef SIM_NEMESIS_H
#define SIM_NEMESIS_H

#include "tests/sim/world/world.h"

/* `on_calm` runs once the last fault has passed. */
void nemesis_begin(event_fn *on_calm);
/* The moments after a win are worth an ambush. */
void nemesis_on_win(void);

/* From scenario.c: starts each daemon that is dead, and has been for long enough. */
void revive(void *unused);

#endif
