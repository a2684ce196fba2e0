/* Fills a struct config from a file's lines, by the table of settings. */
#include "rm/config/config.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"
#include "rm/base/files.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/config/ini_file.h"
#include "rm/config/locate.h"
#include "rm/config/settings.h"

enum {
    MAX_CHOICES = 32, /* sections, or keys of one section */
};

/* ---- The structs that sections fill ---- */

static char **instance_array(const struct config *config, const struct section *section)
{
    return (char **)((char *)config + section->array_offset);
}

static size_t *instance_count(const struct config *config, const struct section *section)
{
    return (size_t *)((char *)config + section->count_offset);
}

/* The n-th struct that `section` fills, or NULL. A plain section fills the config itself. */
static void *nth_fields(const struct config *config, const struct section *section, size_t n)
{
    if (!section->instance)
        return n == 0 ? (void *)config : NULL;
    if (n >= *instance_count(config, section))
        return NULL;
    return *instance_array(config, section) + n * section->instance_size;
}

static char *instance_name(const void *fields)
{
    return *(char *const *)fields;
}

static void *find_instance(const struct config *config, const struct section *section,
                           const char *name)
{
    void *fields;
    for (size_t i = 0; (fields = nth_fields(config, section, i)); i++) {
        if (strcasecmp(instance_name(fields), name) == 0)
            break;
    }
    return fields;
}

static void set_defaults(const struct config *config, const struct section *section, void *fields)
{
    struct error error;
    for (const struct setting *setting = section->settings; setting->key; setting++) {
        if (!setting_read(setting, fields, "", config->directory, &error))
            abort(); /* the table is wrong */
    }
}

static void *add_instance(struct config *config, const struct section *section, const char *name)
{
    char **array = instance_array(config, section);
    size_t index = (*instance_count(config, section))++;
    *array = xreallocarray(*array, index + 1, section->instance_size);
    void *fields = memset(nth_fields(config, section, index), 0, section->instance_size);
    *(char **)fields = xstrdup(name);
    set_defaults(config, section, fields);
    return fields;
}

/* ---- Headings and keys ---- */

/* The section of "node" or "rm.rm1", or NULL. */
static const struct section *find_section(const char *heading)
{
    size_t length = strcspn(heading, ".");
    for (const struct section *section = config_sections; section->name; section++) {
        if (strlen(section->name) == length && strncasecmp(heading, section->name, length) == 0)
            return section;
    }
    return NULL;
}

static const struct setting *find_setting(const struct section *section, const char *key)
{
    for (const struct setting *setting = section->settings; setting->key; setting++) {
        if (strcasecmp(key, setting->key) == 0)
            return setting;
    }
    return NULL;
}

/* "[node]" or "[rm.ID]". */
static struct short_text heading_pattern(const struct section *section)
{
    struct short_text heading;
    snprintf(heading.text, sizeof heading.text, "[%s%s%s]", section->name,
             section->instance ? "." : "", section->instance ? section->instance : "");
    return heading;
}

static bool unknown_section(const char *heading, struct error *error)
{
    const char *names[MAX_CHOICES];
    size_t count = 0;
    char *all = NULL;
    for (; config_sections[count].name; count++) {
        names[count] = config_sections[count].name;
        text_append(&all, ", ", heading_pattern(&config_sections[count]).text);
    }
    char *typed = text_trimmed(heading, strcspn(heading, ". "));
    const char *nearest = text_nearest(typed, names, count);
    if (nearest)
        error_set(error, "unknown section [%.200s]; did you mean %s?", heading,
                  heading_pattern(find_section(nearest)).text);
    else
        error_set(error, "unknown section [%.200s]; the sections are %s", heading, all);
    free(typed);
    free(all);
    return false;
}

static bool unknown_key(const struct section *section, const struct ini_line *line,
                        struct error *error)
{
    const char *keys[MAX_CHOICES];
    size_t count = 0;
    char *all = NULL;
    for (; section->settings[count].key; count++) {
        keys[count] = section->settings[count].key;
        text_append(&all, ", ", keys[count]);
    }
    const struct section *home = config_sections;
    while (home->name && !find_setting(home, line->key))
        home++;
    const char *nearest = text_nearest(line->key, keys, count);
    char *hint = nearest      ? xasprintf("did you mean '%s'?", nearest)
                 : home->name ? xasprintf("it belongs in %s", heading_pattern(home).text)
                              : xasprintf("the keys there are %s", all);
    error_set(error, "unknown key '%.64s' in [%s]; %s", line->key, line->section, hint);
    free(hint);
    free(all);
    return false;
}

/* Returns the struct that the keys under `heading` fill, or NULL. */
static void *open_section(struct config *config, const char *heading, struct error *error)
{
    const struct section *section = find_section(heading);
    const char *dot = strchr(heading, '.');
    if (!section || !dot != !section->instance) {
        unknown_section(heading, error);
        return NULL;
    }
    void *fields = dot ? find_instance(config, section, dot + 1) : config;
    if (fields || !text_check_name("name", dot + 1, error))
        return fields;
    if (*instance_count(config, section) < section->max_instances)
        return add_instance(config, section, dot + 1);
    error_set(error, "too many %s sections; the limit is %zu", heading_pattern(section).text,
              section->max_instances);
    return NULL;
}

static bool apply_line(struct config *config, const struct ini_file *file,
                       const struct ini_line *line, struct error *error)
{
    void *fields = open_section(config, line->section, error);
    if (!fields || !line->key)
        return fields;
    const struct section *section = find_section(line->section);
    const struct setting *setting = find_setting(section, line->key);
    if (!setting)
        return unknown_key(section, line, error);
    const struct ini_line *first = ini_file_find(file, line->section, line->key);
    if (first != line)
        return error_set(error, "%s.%s is set on line %d too; remove one of them", line->section,
                         setting->key, first->number);
    return setting_read(setting, fields, line->value, config->directory, error) ||
           error_wrap(error, "%s.%s", line->section, setting->key);
}

/* ---- The file as a whole ---- */

static bool check_required(const struct ini_file *file, const struct section *section,
                           const void *fields, struct error *error)
{
    char *heading = section->instance ? xasprintf("%s.%s", section->name, instance_name(fields))
                                      : xstrdup(section->name);
    bool complete = true;
    for (const struct setting *setting = section->settings; complete && setting->key; setting++) {
        const struct ini_line *line = ini_file_find(file, heading, setting->key);
        if (!setting->required || (line && setting_has_value(setting, line->value)))
            continue;
        error_set(error, "%s.%s is not set; add '%s = ...' under [%s]", heading, setting->key,
                  setting->key, heading);
        complete = ini_file_blame(file, line ? line : ini_file_find(file, heading, NULL), error);
    }
    free(heading);
    return complete;
}

/* An RM's address is its identity, and a refused connection to it is taken for its death. */
static bool check_rm_address(const struct config *config, const struct config_rm *rm,
                             struct error *error)
{
    if (strcmp(rm->address.host, "0.0.0.0") == 0 || strcmp(rm->address.host, "::") == 0)
        return error_set(error,
                         "rm.%s.address is %s, which others cannot connect to; give the host's own "
                         "name or address",
                         rm->id, rm->address.text);
    for (const struct config_rm *other = config->rms; other < rm; other++) {
        if (strcmp(rm->address.text, other->address.text) == 0)
            return error_set(error, "%s and %s both have the address %s; give each its own",
                             other->id, rm->id, rm->address.text);
    }
    return true;
}

static bool check_rm_addresses(const struct config *config, const struct ini_file *file,
                               struct error *error)
{
    bool valid = true;
    for (size_t i = 0; valid && i < config->rm_count; i++) {
        char *heading = xasprintf("rm.%s", config->rms[i].id);
        valid = check_rm_address(config, &config->rms[i], error) ||
                ini_file_blame(file, ini_file_find(file, heading, "address"), error);
        free(heading);
    }
    return valid;
}

static bool fill(struct config *config, const struct ini_file *file, struct error *error)
{
    for (const struct section *section = config_sections; section->name; section++) {
        if (!section->instance)
            set_defaults(config, section, config);
    }
    add_instance(config, find_section("queue"), "default");

    for (size_t i = 0; i < file->count; i++) {
        const struct ini_line *line = &file->lines[i];
        if (line->section && !apply_line(config, file, line, error))
            return ini_file_blame(file, line, error);
    }
    for (const struct section *section = config_sections; section->name; section++) {
        const void *fields;
        for (size_t i = 0; (fields = nth_fields(config, section, i)); i++) {
            if (!check_required(file, section, fields, error))
                return false;
        }
    }
    return check_rm_addresses(config, file, error);
}

struct config *config_parse(const struct ini_file *file, struct error *error)
{
    struct config *config = xcalloc(1, sizeof *config);
    config->path = path_absolute(file->path);
    char *copy = xstrdup(config->path);
    config->directory = xstrdup(dirname(copy));
    free(copy);
    if (fill(config, file, error))
        return config;
    config_free(config);
    return NULL;
}

struct config *config_load(const char *path, struct error *error)
{
    char *located = config_locate(path, error);
    if (!located)
        return NULL;
    struct ini_file file = ini_file_new(located);
    struct config *config = ini_file_read(&file, error) ? config_parse(&file, error) : NULL;
    ini_file_free(&file);
    free(located);
    return config;
}

int config_run(const struct args *args,
               int (*body)(const struct args *args, const struct config *config))
{
    struct error error;
    struct config *config = config_load(args_value(args, "config"), &error);
    if (!config)
        return complain(EXIT_USAGE, "%s", error.message);
    int status = body(args, config);
    config_free(config);
    return status;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (const struct section *section = config_sections; section->name; section++) {
        void *fields;
        for (size_t i = 0; (fields = nth_fields(config, section, i)); i++) {
            for (const struct setting *setting = section->settings; setting->key; setting++)
                setting_free(setting, fields);
            if (section->instance)
                free(instance_name(fields));
        }
        if (section->instance)
            free(*instance_array(config, section));
    }
    free(config->path);
    free(config->directory);
    free(config);
}

bool config_require_rms(const struct config *config, struct error *error)
{
    return config->rm_count > 0 ||
           error_set(error, "%s names no RM; add a section [rm.ID] with 'address = HOST:PORT'",
                     config->path);
}

const struct config_rm *config_find_rm(const struct config *config, const char *id,
                                       struct error *error)
{
    const struct config_rm *rm = find_instance(config, find_section("rm"), id);
    if (rm || !config_require_rms(config, error))
        return rm;
    char *ids = NULL;
    for (size_t i = 0; i < config->rm_count; i++)
        text_append(&ids, ", ", config->rms[i].id);
    error_set(error, "%s has no [rm.%.200s]; its RMs are %s", config->path, id, ids);
    free(ids);
    return NULL;
}

const struct config_queue *config_find_queue(const struct config *config, const char *name)
{
    return find_instance(config, find_section("queue"), name);
}

const struct config_zkfc *config_find_service(const struct config *config, const char *name,
                                              struct error *error)
{
    const struct config_zkfc *service = find_instance(config, find_section("zkfc"), name);
    if (service)
        return service;
    char *names = NULL;
    for (size_t i = 0; i < config->service_count; i++)
        text_append(&names, ", ", config->services[i].name);
    error_set(error, "%s has no [zkfc.%.200s]; its services are: %s", config->path, name,
              names ? names : "none");
    free(names);
    return NULL;
}
