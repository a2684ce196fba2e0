/* Command lines. One table gives a command's parser and its --help. */
#ifndef RM_BASE_ARGS_H
#define RM_BASE_ARGS_H

#include <stddef.h>

#include "rm/base/error.h"

struct arg_option {
    const char *name;  /* without the dashes; NULL ends a table */
    const char *value; /* the value's name in --help; NULL for a flag */
    const char *help;
    char letter; /* 0: none */
};

struct args;

/* A program or one of its subcommands. Each also takes --help, --version and --config. */
struct command {
    const char *name;
    const char *operands;                     /* as --help shows them; NULL if it takes none */
    const char *summary;                      /* one line */
    const char *details;                      /* optional paragraphs */
    const struct arg_option *options[3];      /* tables, so that commands can share them */
    const struct command *const *subcommands; /* ends with NULL */
    bool operands_end_options;                /* the first operand starts a command line */
    int usage_status;                         /* exit status for wrong usage; 0: EXIT_USAGE */
    int (*run)(const struct args *args);      /* NULL: a subcommand is required */
};

/* Finds the subcommand, parses its options, which may also stand before its name, and runs it.
 * Answers --help and --version, and reports wrong usage. Returns the exit status. */
int args_main(const struct command *program, int argc, char **argv);

bool args_has(const struct args *args, const char *option);
/* The last value given, or NULL. */
const char *args_value(const struct args *args, const char *option);
/* The n-th value given, from 0, or NULL. */
const char *args_nth_value(const struct args *args, const char *option, size_t n);
size_t args_operand_count(const struct args *args);
/* Ends with NULL. */
char *const *args_operands(const struct args *args);

/* Prints "PROGRAM: message" on standard error, safe for a terminal. Returns `status`. */
__attribute__((format(printf, 2, 3))) int complain(int status, const char *format, ...);

#endif
