/* When a standby may doubt a silent active, and when it may stop waiting for it. */
#ifndef HA_ELECTOR_SUSPICION_H
#define HA_ELECTOR_SUSPICION_H

#include <stdint.h>

struct ha_suspicion {
    uint64_t suspect_us, challenge_us; /* the waits, before any backoff */

    uint64_t heard_us; /* the active's last sign of life */
    uint64_t quiet_us; /* when the current wait began */
    int32_t challenge; /* the lock's version under the challenge that we wait on; 0: none */
    uint64_t challenged_us;

    unsigned backoff_percent; /* as it stood at `alarm_us` */
    uint64_t alarm_us;
};

/* There is a new active. */
void ha_suspicion_reset(struct ha_suspicion *suspicion, uint64_t now_us);
/* The active is alive. If it had been challenged, later waits are longer for a while. */
void ha_suspicion_heard(struct ha_suspicion *suspicion, uint64_t now_us);
/* We were not listening, so the silence so far proves nothing: the waits restart at `from_us`. */
void ha_suspicion_excuse(struct ha_suspicion *suspicion, uint64_t from_us);
/* The lock is under challenge at `version`. The wait for an answer starts once, at `from_us`. */
void ha_suspicion_challenged(struct ha_suspicion *suspicion, int32_t version, uint64_t from_us);

uint64_t ha_suspicion_challenge_at(const struct ha_suspicion *suspicion);
uint64_t ha_suspicion_take_over_at(const struct ha_suspicion *suspicion);

#endif
