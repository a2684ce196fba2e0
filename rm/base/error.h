/* Errors travel up as one line of text, and are shown once, where the decision is made. */
#ifndef RM_BASE_ERROR_H
#define RM_BASE_ERROR_H

#include <stdbool.h>

/* The exit statuses of every program. */
enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2, /* wrong usage, configuration or input */
    EXIT_NO_ACTIVE = 3,
};

/* Names the thing, the cause and the remedy. */
struct error {
    char message[1024];
};

/* Both return false, for `return error_set(...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
/* Puts "CONTEXT: " in front of the message. */
__attribute__((format(printf, 2, 3))) bool error_wrap(struct error *error, const char *format, ...);

#endif
