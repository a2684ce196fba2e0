#include "rm/base/args.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/help.h"
#include "rm/base/text.h"

enum {
    MAX_CHOICES = 64,       /* options, or subcommands, of one command */
    FIRST_OPTION_CODE = 256 /* getopt_long returns this plus the option's index */
};

struct given {
    const struct arg_option *option;
    const char *value;
};

struct args {
    const struct command *command;
    char path[128]; /* "minirm ha status" */
    char **words;   /* argv without the names of subcommands */
    int word_count;
    struct given *given;
    size_t given_count;
    char **operands;
    size_t operand_count;
};

int complain(int status, const char *format, ...)
{
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    char *printable = text_printable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
    free(printable);
    return status;
}

/* Whether `word` is an option, of `command` or one below it, that takes the next word. */
static bool takes_next_word(const struct command *command, const char *word)
{
    const struct arg_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        if (word[1] == '-' ? strcmp(word + 2, option->name) == 0
                           : word[1] && word[1] == option->letter && !word[2])
            return option->value;
    }
    for (size_t i = 0; command->subcommands && command->subcommands[i]; i++) {
        if (takes_next_word(command->subcommands[i], word))
            return true;
    }
    return false;
}

static bool descend(struct args *args, const char *word, struct error *error)
{
    const char *names[MAX_CHOICES];
    size_t count = 0;
    for (const struct command *const *sub = args->command->subcommands; *sub; sub++) {
        if (strcmp((*sub)->name, word) == 0) {
            size_t length = strlen(args->path);
            snprintf(args->path + length, sizeof args->path - length, " %s", word);
            args->command = *sub;
            return true;
        }
        names[count++] = (*sub)->name;
    }
    const char *nearest = text_nearest(word, names, count);
    if (nearest)
        return error_set(error, "unknown command '%s'; did you mean '%s'?", word, nearest);
    return error_set(error, "unknown command '%s'", word);
}

/* Follows the names of subcommands, and keeps every other word for the option parser. */
static bool find_command(struct args *args, int argc, char **argv, struct error *error)
{
    int next = 1;
    args->words[args->word_count++] = argv[0];
    while (next < argc && args->command->subcommands && strcmp(argv[next], "--") != 0) {
        char *word = argv[next++];
        if (word[0] == '-') {
            args->words[args->word_count++] = word;
            if (next < argc && takes_next_word(args->command, word))
                args->words[args->word_count++] = argv[next++];
        } else if (strcmp(word, "help") == 0) {
            args->words[args->word_count++] = "--help";
        } else if (!descend(args, word, error)) {
            return false;
        }
    }
    while (next < argc)
        args->words[args->word_count++] = argv[next++];
    return true;
}

struct getopt_tables {
    struct option longs[MAX_CHOICES + 1];
    char letters[2 * MAX_CHOICES + 3];
};

static void fill_tables(struct getopt_tables *tables, const struct command *command)
{
    /* '+' stops at the first operand; '-' returns operands in place. */
    char *letter = stpcpy(tables->letters, command->operands_end_options ? "+:" : "-:");
    const struct arg_option *option;
    for (int i = 0; (option = command_option(command, (size_t)i)); i++) {
        tables->longs[i] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            FIRST_OPTION_CODE + i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
}

static const struct arg_option *option_for_code(const struct command *command, int code)
{
    const struct arg_option *option;
    for (int i = 0; (option = command_option(command, (size_t)i)); i++) {
        if (code == FIRST_OPTION_CODE + i || (code && code == option->letter))
            break;
    }
    return option;
}

static bool unknown_option(const struct command *command, const char *word, struct error *error)
{
    const char *names[MAX_CHOICES];
    size_t count = 0;
    for (const struct arg_option *option; (option = command_option(command, count));)
        names[count++] = option->name;
    char *typed = xasprintf("%.*s", (int)strcspn(word, "="), word);
    const char *nearest = text_nearest(typed + strspn(typed, "-"), names, count);
    if (nearest)
        error_set(error, "unknown option '%s'; did you mean '--%s'?", typed, nearest);
    else
        error_set(error, "unknown option '%s'", typed);
    free(typed);
    return false;
}

/* Takes what getopt_long made of `word`. */
static bool take_option(struct args *args, int code, const char *word, struct error *error)
{
    bool refused = code == '?' || code == ':';
    const struct arg_option *option = option_for_code(args->command, refused ? optopt : code);
    /* An abbreviation that works today would break a script once another option is added. */
    bool abbreviated = option && word[1] == '-' && strcspn(word + 2, "=") != strlen(option->name);
    if (!option || abbreviated)
        return unknown_option(args->command, word, error);
    if (refused && option->value)
        return error_set(error, "--%s needs a value: --%s %s", option->name, option->name,
                         option->value);
    if (refused)
        return error_set(error, "--%s takes no value", option->name);
    args->given = xreallocarray(args->given, args->given_count + 1, sizeof *args->given);
    args->given[args->given_count++] = (struct given){option, optarg};
    return true;
}

static bool parse_options(struct args *args, struct error *error)
{
    struct getopt_tables tables = {0};
    fill_tables(&tables, args->command);
    optind = 0;
    for (;;) {
        const char *word = args->words[optind ? optind : 1];
        int code = getopt_long(args->word_count, args->words, tables.letters, tables.longs, NULL);
        if (code == -1)
            break;
        if (code == 1)
            args->operands[args->operand_count++] = optarg;
        else if (!take_option(args, code, word, error))
            return false;
    }
    while (optind < args->word_count)
        args->operands[args->operand_count++] = args->words[optind++];
    return true;
}

static int wrong_usage(const struct args *args, const struct error *error)
{
    int status = args->command->usage_status ? args->command->usage_status : EXIT_USAGE;
    return complain(status, "%s (see '%s --help')", error->message, args->path);
}

static int dispatch(struct args *args, int argc, char **argv)
{
    struct error error;
    const char *program = args->command->name;
    if (!find_command(args, argc, argv, &error) || !parse_options(args, &error))
        return wrong_usage(args, &error);
    if (args_has(args, "help")) {
        help_print(stdout, args->path, args->command);
        return EXIT_DONE;
    }
    if (args_has(args, "version")) {
        printf("%s %s\n", program, MINIRM_VERSION);
        return EXIT_DONE;
    }
    if (!args->command->run) {
        help_print(stderr, args->path, args->command);
        return EXIT_USAGE;
    }
    if (!args->command->operands && args->operand_count > 0) {
        error_set(&error, "unexpected argument '%s'", args->operands[0]);
        return wrong_usage(args, &error);
    }
    return args->command->run(args);
}

int args_main(const struct command *program, int argc, char **argv)
{
    struct args args = {
        .command = program,
        .words = xcalloc((size_t)argc + 2, sizeof *args.words),
        .operands = xcalloc((size_t)argc + 1, sizeof *args.operands),
    };
    snprintf(args.path, sizeof args.path, "%s", program->name);
    int status = dispatch(&args, argc, argv);
    free(args.words);
    free(args.operands);
    free(args.given);
    return status;
}

/* Returns the n-th time that `option` was given, or the last time if `n` is SIZE_MAX. */
static const struct given *find_given(const struct args *args, const char *option, size_t n)
{
    const struct given *last = NULL;
    for (size_t i = 0, seen = 0; i < args->given_count; i++) {
        if (strcmp(args->given[i].option->name, option) != 0)
            continue;
        last = &args->given[i];
        if (seen++ == n)
            return last;
    }
    return n == SIZE_MAX ? last : NULL;
}

bool args_has(const struct args *args, const char *option)
{
    return find_given(args, option, 0);
}

const char *args_value(const struct args *args, const char *option)
{
    return args_nth_value(args, option, SIZE_MAX);
}

const char *args_nth_value(const struct args *args, const char *option, size_t n)
{
    const struct given *given = find_given(args, option, n);
    return given ? given->value : NULL;
}

size_t args_operand_count(const struct args *args)
{
    return args->operand_count;
}

char *const *args_operands(const struct args *args)
{
    return args->operands;
}
