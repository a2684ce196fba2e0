/* What runs are meant to get into. A slice in which one of these never happens proves too little.
 */
#ifndef SIM_REACH_H
#define SIM_REACH_H

#define REACHES(X)                                                                                 \
    X(CRASH_TAKEOVER, "failovers after a crash")                                                   \
    X(FALSE_CRASH_TAKEOVER, "failovers from a live RM that seemed to have crashed")                \
    X(SILENCE_TAKEOVER, "failovers after an unanswered challenge")                                 \
    X(EXPIRY_TAKEOVER, "failovers after the lock expired")                                         \
    X(RESIGNATION_TAKEOVER, "failovers after a step-down")                                         \
    X(HANDOVER, "handovers")                                                                       \
    X(TERM_AGAIN, "third terms of one process")                                                    \
    X(CHALLENGE_ANSWERED, "challenges that a live active answered")                                \
    X(WIN_LOST, "winning multis that lost a race")                                                 \
    X(FENCED_WRITE, "writes that the epoch check fenced")                                          \
    X(UNKNOWN_APPLIED, "unknown outcomes of writes that were applied")                             \
    X(UNKNOWN_WIN, "unknown outcomes of wins that were applied")                                   \
    X(BATCH_RESENT, "batches sent again that were stored already")                                 \
    X(STALE_READ, "stale reads")                                                                   \
    X(SESSION_EXPIRED, "sessions expired under a live process")                                    \
    X(BATCH, "batches")                                                                            \
    X(COMPACTION, "compactions")                                                                   \
    X(OVERTAKEN, "reads of a batch that compaction had taken")                                     \
    X(KILLED_MID_STEP, "processes killed between two effects of one step")                         \
    X(JOB, "jobs")                                                                                 \
    X(JOB_DROPPED, "finished jobs dropped")                                                        \
    X(RESEND_FOUND, "resent submissions whose job existed")                                        \
    X(RESEND_UNKNOWN, "resent submissions answered \"outcome unknown\"")                           \
    X(DEPOSED_ASKED, "calls that a deposed RM took, believing itself active")                      \
    X(TASK, "tasks started")                                                                       \
    X(TASK_OUTLIVED_TERM, "tasks that outlived a term")                                            \
    X(TASK_ADOPTED, "tasks that a restarted agent found running")                                  \
    X(TASK_RETRIED, "tasks retried")                                                               \
    X(TASK_STOPPED, "tasks stopped")                                                               \
    X(TASK_LOST, "tasks lost")                                                                     \
    X(LAUNCH_RESENT, "launches sent again")                                                        \
    X(NODE_LOST, "nodes lost")

#define REACH_NAME(name, text) REACH_##name,
enum reach {
    REACHES(REACH_NAME) REACH_COUNT
};
#undef REACH_NAME

#endif
