/* Each member holds an ephemeral znode named for its id: its seat. A seat outlives a crash by a
 * session timeout, so finding it taken does not show that its holder lives. The newcomer knocks,
 * and is refused only if the holder answers. */
#include "ha/elector/internal.h"

bool seat_is_held(const struct ha_elector *elector)
{
    return elector->session.has_view && elector->view.seat.owner == elector->session.id;
}

bool seat_is_contested(const struct ha_elector *elector)
{
    return elector->seat.rival != 0 && elector->view.seat.owner == elector->seat.rival;
}

void seat_on_view(struct ha_elector *elector)
{
    if (seat_is_held(elector))
        elector->seat.ever_held = true;
    if (seat_is_contested(elector) && elector->view.seat.version > elector->seat.knock_version) {
        elector->seat.refused = true;
        term_end(elector, "another process has this member's id");
    }
}

static void await_answer(struct ha_elector *elector, int32_t knock_version)
{
    elector->seat.rival = elector->view.seat.owner;
    elector->seat.knock_version = knock_version;
    elector->seat.knocked_us = elector->now_us;
}

void seat_on_knocked(struct ha_elector *elector)
{
    await_answer(elector, elector->view.seat.version + 1);
}

/* A process at our address that took the seat from us is no predecessor. Taking it back would start
 * a fight without end. */
static bool is_vacant(const struct ha_elector *elector)
{
    const struct ha_znode *seat = &elector->view.seat;
    return !seat->owner || seat->kin == HA_THIS_PROCESS ||
           (seat->kin == HA_SAME_ADDRESS && !elector->seat.ever_held);
}

struct ha_action seat_next(struct ha_elector *elector)
{
    const struct ha_znode *seat = &elector->view.seat;
    if (seat_is_held(elector))
        return ha_is_questioned(seat) ? WRITE(HA_WRITE_STAY) : ACTION(HA_DO_WAIT);
    if (is_vacant(elector))
        return WRITE(elector->session.no_directory ? HA_WRITE_DIRECTORY : HA_WRITE_SEAT);
    if (!ha_is_questioned(seat))
        return WRITE(HA_WRITE_KNOCK);
    if (!seat_is_contested(elector))
        await_answer(elector, seat->version);
    elector_due(elector, elector->seat.knocked_us + TROUBLE_DELAY_US);
    return ACTION(HA_DO_WAIT);
}
