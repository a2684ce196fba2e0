#include "rm/base/help.h"

#include <string.h>

#include "rm/base/alloc.h"

enum {
    PAGE_WIDTH = 80,
    MAX_TERM_WIDTH = 26, /* a longer option gets a line of its own */
};

const struct arg_option common_options[] = {
    {"config", "FILE",
     "the configuration file (default: $MINIRM_CONFIG, else the local cluster's, "
     "or /etc/minirm/minirm.conf)",
     0},
    {"help", NULL, "show this help", 'h'},
    {"version", NULL, "show the version", 0},
    {0},
};

const struct arg_option *command_option(const struct command *command, size_t n)
{
    for (size_t i = 0; i <= COUNT_OF(command->options); i++) {
        const struct arg_option *option =
            i < COUNT_OF(command->options) ? command->options[i] : common_options;
        for (; option && option->name; option++) {
            if (n-- == 0)
                return option;
        }
    }
    return NULL;
}

/* Fills lines from column `indent`, where the cursor stands. Keeps the text's own line breaks. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
    while (*text) {
        size_t room = (size_t)(PAGE_WIDTH - indent);
        size_t length = strcspn(text, "\n");
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        if (space)
            length = (size_t)(space - text);
        fprintf(out, "%.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
        if (*text)
            fprintf(out, "%*s", indent, "");
    }
}

static void print_entry(FILE *out, const char *term, int term_width, const char *meaning)
{
    int indent = term_width + 4;
    if ((int)strlen(term) > term_width)
        fprintf(out, "  %s\n%*s", term, indent, "");
    else
        fprintf(out, "  %-*s  ", term_width, term);
    print_wrapped(out, meaning, indent);
}

static int widen(int width, const char *term)
{
    int length = (int)strlen(term);
    return length > width && length <= MAX_TERM_WIDTH ? length : width;
}

struct term {
    char text[PAGE_WIDTH];
};

static struct term option_term(const struct arg_option *option)
{
    struct term term;
    char letter[] = {'-', option->letter, ',', ' ', '\0'};
    snprintf(term.text, sizeof term.text, "%s--%s%s%s", option->letter ? letter : "", option->name,
             option->value ? " " : "", option->value ? option->value : "");
    return term;
}

static void print_options(FILE *out, const struct command *command)
{
    const struct arg_option *option;
    int width = 0;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        width = widen(width, option_term(option).text);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; (option = command_option(command, i)); i++)
        print_entry(out, option_term(option).text, width, option->help);
}

static void print_subcommands(FILE *out, const struct command *const *subcommands)
{
    int width = 0;
    for (size_t i = 0; subcommands[i]; i++)
        width = widen(width, subcommands[i]->name);
    fputs("\nCommands:\n", out);
    for (size_t i = 0; subcommands[i]; i++)
        print_entry(out, subcommands[i]->name, width, subcommands[i]->summary);
}

void help_print(FILE *out, const char *path, const struct command *command)
{
    if (command->run)
        fprintf(out, "Usage: %s [OPTIONS]%s%s\n", path, command->operands ? " " : "",
                command->operands ? command->operands : "");
    if (command->subcommands)
        fprintf(out, "%s %s COMMAND [OPTIONS]\n", command->run ? "      " : "Usage:", path);
    fputc('\n', out);
    print_wrapped(out, command->summary, 0);
    if (command->details) {
        fputc('\n', out);
        print_wrapped(out, command->details, 0);
    }
    if (command->subcommands)
        print_subcommands(out, command->subcommands);
    print_options(out, command);
    if (command->subcommands)
        fprintf(out, "\n'%s COMMAND --help' tells more about a command.\n", path);
}
