/* --help, from the tables of args.h. */
#ifndef RM_BASE_HELP_H
#define RM_BASE_HELP_H

#include <stdio.h>

#include "rm/base/args.h"

/* The options that every command takes. */
extern const struct arg_option common_options[];

/* The n-th option of `command` from 0, the common ones last, or NULL. */
const struct arg_option *command_option(const struct command *command, size_t n);

/* `path` is the command as typed: "minirm ha status". */
void help_print(FILE *out, const char *path, const struct command *command);

#endif
