#include "ha/elector/suspicion.h"

enum {
    FIRST_BACKOFF_PERCENT = 25,
    MAX_BACKOFF_PERCENT = 700,
    BACKOFF_HALF_LIFE_US = 10 * 1000 * 1000,
};

static unsigned backoff_at(const struct ha_suspicion *suspicion, uint64_t at_us)
{
    uint64_t age_us = at_us > suspicion->alarm_us ? at_us - suspicion->alarm_us : 0;
    uint64_t halvings = age_us / BACKOFF_HALF_LIFE_US;
    return halvings < 16 ? suspicion->backoff_percent >> halvings : 0;
}

static uint64_t end_of_wait(const struct ha_suspicion *suspicion, uint64_t from_us,
                            uint64_t wait_us)
{
    return from_us + wait_us * (100 + backoff_at(suspicion, from_us)) / 100;
}

void ha_suspicion_reset(struct ha_suspicion *suspicion, uint64_t now_us)
{
    suspicion->heard_us = suspicion->quiet_us = now_us;
    suspicion->challenge = 0;
}

void ha_suspicion_heard(struct ha_suspicion *suspicion, uint64_t now_us)
{
    if (suspicion->challenge) {
        unsigned percent = 2 * backoff_at(suspicion, now_us) + FIRST_BACKOFF_PERCENT;
        suspicion->backoff_percent = percent < MAX_BACKOFF_PERCENT ? percent : MAX_BACKOFF_PERCENT;
        suspicion->alarm_us = now_us;
    }
    ha_suspicion_reset(suspicion, now_us);
}

void ha_suspicion_excuse(struct ha_suspicion *suspicion, uint64_t from_us)
{
    if (suspicion->quiet_us < from_us)
        suspicion->quiet_us = from_us;
    suspicion->challenge = 0;
}

void ha_suspicion_challenged(struct ha_suspicion *suspicion, int32_t version, uint64_t from_us)
{
    if (suspicion->challenge == version)
        return;
    suspicion->challenge = version;
    suspicion->challenged_us = from_us;
}

uint64_t ha_suspicion_challenge_at(const struct ha_suspicion *suspicion)
{
    return end_of_wait(suspicion, suspicion->quiet_us, suspicion->suspect_us);
}

uint64_t ha_suspicion_take_over_at(const struct ha_suspicion *suspicion)
{
    return end_of_wait(suspicion, suspicion->challenged_us, suspicion->challenge_us);
}
