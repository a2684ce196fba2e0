/* The configuration file, from its bytes to every setting. */
#include <stdlib.h>
#include <string.h>

#include "rm/config/ini_file.h"
#include "rm/config/settings.h"
#include "tests/fuzz/fuzz.h"

static void add_text(struct buffer *summary, const char *text)
{
    buffer_append(summary, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void add_number(struct buffer *summary, const struct setting *setting, uint64_t number)
{
    bool unset = number == 0 && !setting->initial;
    REQUIRE(!setting->max || unset || (number >= setting->min && number <= setting->max));
    buffer_append(summary, &number, sizeof number);
}

/* An address reads back as it is shown. */
static void add_address(struct buffer *summary, const struct address *address)
{
    add_text(summary, address->text);
    if (!address->text)
        return;
    struct address again = {0};
    REQUIRE(address_parse(address->text, 0, &again, &(struct error){0}));
    REQUIRE(strcmp(again.host, address->host) == 0 && again.port == address->port);
    address_free(&again);
}

static void add_setting(struct buffer *summary, const struct setting *setting, const void *field)
{
    switch (setting->kind) {
    case SETTING_ADDRESS:
        add_address(summary, field);
        break;
    case SETTING_BOOLEAN:
        add_number(summary, setting, *(const bool *)field);
        break;
    case SETTING_COUNT:
    case SETTING_WORDS:
        add_number(summary, setting, *(const uint32_t *)field);
        break;
    case SETTING_DURATION:
    case SETTING_SIZE:
        add_number(summary, setting, *(const uint64_t *)field);
        break;
    default:;
        const char *text = *(char *const *)field;
        REQUIRE(text ? *text : !setting->required);
        REQUIRE(!text || setting->kind != SETTING_PATH || *text == '/');
        add_text(summary, text);
    }
}

static void add_section(struct buffer *summary, const struct section *section, const char *config)
{
    size_t count = section->instance ? *(const size_t *)(config + section->count_offset) : 1;
    const char *fields =
        section->instance ? *(char *const *)(config + section->array_offset) : config;
    for (size_t i = 0; i < count; i++, fields += section->instance_size)
        for (const struct setting *setting = section->settings; setting->key; setting++)
            add_setting(summary, setting, fields + setting->offset);
}

/* Every value, or nothing if the file is refused. `rewritten` gets its lines, if it has any. */
static struct buffer summarize(struct slice text, char **rewritten)
{
    struct ini_file file = ini_file_new(file_holding(text));
    struct error error = {""};
    struct config *config = ini_file_read(&file, &error) ? config_parse(&file, &error) : NULL;
    REQUIRE(config || strncmp(error.message, file.path, strlen(file.path)) == 0);
    struct buffer summary = {0};
    for (const struct section *section = config_sections; config && section->name; section++)
        add_section(&summary, section, (const char *)config);
    if (config && rewritten)
        *rewritten = ini_file_text(&file);
    config_free(config);
    ini_file_free(&file);
    return summary;
}

static void check_says_the_same(struct slice text, const struct buffer *expected)
{
    struct buffer summary = summarize(text, NULL);
    REQUIRE(same_bytes(&summary, expected));
    buffer_clear(&summary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *rewritten = NULL;
    struct buffer summary = summarize((struct slice){data, size}, &rewritten);
    struct buffer saved = as_windows_saves((struct slice){data, size});
    check_says_the_same(buffer_bytes(&saved), &summary);
    if (rewritten)
        check_says_the_same((struct slice){(uint8_t *)rewritten, strlen(rewritten)}, &summary);
    free(rewritten);
    buffer_clear(&saved);
    buffer_clear(&summary);
    return 0;
}
