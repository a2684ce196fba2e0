/* Every setting, in one table. It drives the reader, and a test holds the manual and the sample
 * file to it. To add one: a field in config.h, a row in settings.c, and a line in each of those.
 */
#ifndef RM_CONFIG_SETTINGS_H
#define RM_CONFIG_SETTINGS_H

#include "rm/config/config.h"

/* How a value is read, and the type of the field that it goes to. */
enum setting_kind {
    SETTING_NAME,     /* char *: see text_check_name() */
    SETTING_TEXT,     /* char * */
    SETTING_LIST,     /* char *: without the spaces around its commas */
    SETTING_ACL,      /* char *: a list, see zkha_acl_is_valid() */
    SETTING_PATH,     /* char *: absolute */
    SETTING_COMMAND,  /* char *: the whole rest of the line, for /bin/sh */
    SETTING_SERVERS,  /* char *: "host:port,host:port" */
    SETTING_ADDRESS,  /* struct address */
    SETTING_BOOLEAN,  /* bool */
    SETTING_COUNT,    /* uint32_t, from min to max */
    SETTING_DURATION, /* uint64_t: milliseconds, from min to max */
    SETTING_SIZE,     /* uint64_t: bytes */
    SETTING_WORDS,    /* unsigned: bit n is set if the list has words[n] */
};

struct setting {
    const char *key; /* NULL ends a table */
    enum setting_kind kind;
    size_t offset;       /* in struct config, or in a named section's own struct */
    const char *initial; /* the default, as it would be written; NULL: none */
    uint64_t min, max;
    const char *const *words;
    size_t word_count;
    const char *help;
    bool required;
};

struct section {
    const char *name; /* NULL ends the table */
    const struct setting *settings;

    /* A named section, [NAME.INSTANCE], fills an array of structs that each start with their name.
     */
    const char *instance; /* "ID" in "[rm.ID]"; NULL for a plain section */
    size_t array_offset, count_offset, instance_size;
    size_t max_instances;
};

extern const struct section config_sections[];

/* Reads `written`, which may have quotes and a trailing comment, into the setting's field of
 * `fields`. An empty value gives the default. Relative paths start at `directory`. */
bool setting_read(const struct setting *setting, void *fields, const char *written,
                  const char *directory, struct error *error);
/* Whether `written` is more than a comment or empty quotes. */
bool setting_has_value(const struct setting *setting, const char *written);
void setting_free(const struct setting *setting, void *fields);

#endif
