/* Asks every RM about itself, directly and at once, so that no RM can hold up the answer. */
#ifndef RM_CLI_ADMIN_SURVEY_H
#define RM_CLI_ADMIN_SURVEY_H

#include "rm/base/limits.h"
#include "rm/cli/admin/report.h"
#include "rm/cli/session.h"
#include "rm/rpc/link.h"

struct surveyed {
    struct survey *survey;
    const struct config_rm *rm;
    struct rpc_link *link;
    bool asking;

    enum rm_state state;
    enum rpc_code code;   /* of its last call */
    struct error problem; /* "" if there is none */
    bool fit;
    bool zookeeper_connected;
    uint64_t epoch;
    uint64_t next_batch;
};

struct survey {
    struct session *session;
    struct surveyed rms[MAX_RMS];
    size_t count;
    struct surveyed *active; /* NULL if there is none */
    uint64_t epoch;          /* the newest that any RM has seen */
    uv_timer_t timer;
    bool done;
};

/* Asks, and waits two seconds at most. */
struct survey *survey_open(struct session *session);
void survey_close(struct survey *survey);

/* Waits a moment, and asks again. */
void survey_repeat(struct survey *survey);

/* Makes a call that is answered with RmStatus. If it fails, `rm->problem` says why. */
bool survey_call(struct surveyed *rm, const struct rpc_method *method, const void *request);

/* If there is no such RM, says so and returns NULL: an EXIT_USAGE. */
struct surveyed *survey_find(struct survey *survey, const char *id);

/* An RM that turned the caller's key or token down, if none accepted it; else NULL. */
const struct surveyed *survey_rejection(const struct survey *survey);

#endif
