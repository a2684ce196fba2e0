/* The parts of the elector. Each `_next` gives the part's next action, or HA_DO_WAIT if it has
 * none.
 *
 *   elector.c   events, the session, and the order in which the parts get their turn
 *   seat.c      one live process for each member id
 *   campaign.c  a standby: when to run, and whom to depose
 *   term.c      a winner: becoming active, staying so, and stepping down
 */
#ifndef HA_ELECTOR_INTERNAL_H
#define HA_ELECTOR_INTERNAL_H

#include "ha/elector/elector.h"

#define MS(count) ((uint64_t)(count)*1000)

/* Trouble that often passes by itself is reported only once it has lasted this long. */
#define TROUBLE_DELAY_US MS(1000)

#define ACTION(what) ((struct ha_action){.kind = (what)})
#define WRITE(...) ((struct ha_action){.kind = HA_DO_WRITE, .write = {.kind = __VA_ARGS__}})

/* Whether `at_us` has come. If not, the elector wakes then. */
bool elector_due(struct ha_elector *elector, uint64_t at_us);
/* Ends the term, if there is one, and the session. */
void elector_fatal(struct ha_elector *elector, const char *reason);

bool seat_is_held(const struct ha_elector *elector);
bool seat_is_contested(const struct ha_elector *elector);
void seat_on_view(struct ha_elector *elector);
void seat_on_knocked(struct ha_elector *elector);
struct ha_action seat_next(struct ha_elector *elector);

/* Whether nothing but the member's own choice keeps it from running. */
bool campaign_is_able(const struct ha_elector *elector);
void campaign_on_view(struct ha_elector *elector, const struct ha_view *view);
void campaign_on_peer_dead(struct ha_elector *elector, uint64_t epoch);
void campaign_on_challenged(struct ha_elector *elector);
enum zkha_status campaign_ask(struct ha_elector *elector, uint64_t epoch, enum zkha_cause cause);
/* Deals with a lock that is ours though we have no term. */
struct ha_action campaign_tidy_next(struct ha_elector *elector);
struct ha_action campaign_next(struct ha_elector *elector);

void term_begin(struct ha_elector *elector);
void term_end(struct ha_elector *elector, const char *reason);
void term_resign(struct ha_elector *elector, const char *reason);
/* A fatal event that is this member's own fault, so it waits before it runs again. */
void term_fail(struct ha_elector *elector, const char *reason);
void term_on_view(struct ha_elector *elector);
void term_on_fenced(struct ha_elector *elector, uint64_t epoch, bool succeeded);
void term_on_marked(struct ha_elector *elector);
void term_on_claimed(struct ha_elector *elector);
void term_check_deadlines(struct ha_elector *elector, uint64_t commit_wait_ms);
struct ha_action term_next(struct ha_elector *elector);

#endif
