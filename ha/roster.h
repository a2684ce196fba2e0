/* The members' notes: one ephemeral znode each, under <election>/Notes.
 *
 * Each member reads all notes whenever one changes, and writes its own whenever the one that it
 * read is not the one that it wants. So a lost reply or a new session needs no case of its own.
 */
#ifndef HA_ROSTER_H
#define HA_ROSTER_H

#include "ha/znodes.h"

struct ha_roster;

/* Both arguments must outlive it. It calls options->on_notes. */
struct ha_roster *ha_roster_new(const struct ha_znodes *znodes, const struct zkha_options *options);
/* Once its session is closed. */
void ha_roster_free(struct ha_roster *roster);

/* As for ha_guarded_ops.on_session. */
void ha_roster_on_session(struct ha_roster *roster, struct zk_session *session,
                          const struct zk_event *event);
/* Only the process that holds an id's seat writes that id's note. */
void ha_roster_set_seated(struct ha_roster *roster, bool seated);
void ha_roster_publish(struct ha_roster *roster, struct zkha_bytes note);

#endif
