/* A daemon's log: one line an event on standard error, stamped to the millisecond.
 *
 * Control characters are escaped, so no text can forge a line. After log_start(), a log that
 * nobody reads never blocks the caller: lines are dropped, and counted in the next one written.
 */
#ifndef RM_BASE_LOG_H
#define RM_BASE_LOG_H

#include <zkha.h>

enum log_level {
    LOG_LEVEL_DEBUG, /* only with MINIRM_DEBUG set */
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

void log_start(void);
/* Writes what is queued, waiting a moment at most. */
void log_stop(void);

__attribute__((format(printf, 2, 3))) void log_at(enum log_level level, const char *format, ...);

/* For zkha_options.on_log. */
void log_from_zkha(void *arg, enum zkha_log_level level, const char *line);

#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif
