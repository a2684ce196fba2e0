/* Holds the manual and the sample file to the table of settings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/config/ini_file.h"
#include "rm/config/settings.h"
#include "tests/unit/suite.h"

#define SAMPLE SOURCE_ROOT "/deploy/minirm.conf"

static void print_range(FILE *out, const struct setting *setting)
{
    if (setting->kind == SETTING_COUNT)
        fprintf(out, "%ju to %ju ", (uintmax_t)setting->min, (uintmax_t)setting->max);
    if (setting->kind == SETTING_DURATION)
        fprintf(out, "%s to %s ", format_duration(setting->min).text,
                format_duration(setting->max).text);
}

static char *manual_table(void)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("| Setting | Default | Range | Meaning |\n|---|---|---|---|\n", out);
    for (const struct section *section = config_sections; section->name; section++) {
        for (const struct setting *setting = section->settings; setting->key; setting++) {
            fprintf(out, "| `%s%s%s.%s` | ", section->name, section->instance ? "." : "",
                    section->instance ? section->instance : "", setting->key);
            fprintf(out, setting->initial ? "`%s` | " : "%s| ",
                    setting->initial    ? setting->initial
                    : setting->required ? "required "
                                        : "");
            print_range(out, setting);
            fprintf(out, "| %s |\n", setting->help);
        }
    }
    fputc('\n', out);
    fclose(out);
    return text;
}

START_TEST(the_manual_has_the_table_of_settings)
{
    static char manual[64 * 1024];
    FILE *in = fopen(SOURCE_ROOT "/docs/configuration.md", "r");
    ck_assert_ptr_nonnull(in);
    ck_assert_uint_gt(fread(manual, 1, sizeof manual - 1, in), 0);
    fclose(in);

    char *table = manual_table();
    if (!strstr(manual, table))
        fputs(table, stderr);
    ck_assert_msg(strstr(manual, table), "docs/configuration.md needs the table printed above");
    free(table);
}

/* Whether the sample sets the key, or shows it commented out, with the default if there is one. */
static bool sample_shows(const struct ini_file *sample, const struct section *section,
                         const struct setting *setting)
{
    char *wanted = xasprintf("%s = %s", setting->key, setting->initial ? setting->initial : "");
    size_t length = strlen(wanted) + (setting->initial != NULL);
    bool in_section = false;
    bool shown = false;
    for (size_t i = 0; i < sample->count; i++) {
        const char *text = sample->lines[i].text + strspn(sample->lines[i].text, "; ");
        if (*text == '[')
            in_section = strcspn(text + 1, ".]") == strlen(section->name) &&
                         strncmp(text + 1, section->name, strlen(section->name)) == 0;
        shown |= in_section && strncmp(text, wanted, length) == 0;
    }
    free(wanted);
    return shown;
}

START_TEST(the_sample_loads_and_shows_every_setting)
{
    struct error error;
    struct ini_file sample = ini_file_new(SAMPLE);
    ck_assert_msg(ini_file_read(&sample, &error), "%s", error.message);
    struct config *config = config_parse(&sample, &error);
    ck_assert_msg(config, "%s", error.message);

    for (const struct section *section = config_sections; section->name; section++) {
        for (const struct setting *setting = section->settings; setting->key; setting++)
            ck_assert_msg(sample_shows(&sample, section, setting),
                          "deploy/minirm.conf lacks %s.%s or its default", section->name,
                          setting->key);
    }
    config_free(config);
    ini_file_free(&sample);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("config-docs");
    tcase_add_test(tests, the_manual_has_the_table_of_settings);
    tcase_add_test(tests, the_sample_loads_and_shows_every_setting);
    Suite *suite = suite_create("config-docs");
    suite_add_tcase(suite, tests);
    return suite;
}
