#include "ha/support.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *ha_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        abort();
    return memory;
}

void *ha_copy(const void *data, size_t size)
{
    void *copy = ha_alloc(size + 1, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *ha_strdup(const char *text)
{
    return ha_copy(text, strlen(text));
}

char *ha_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        abort();
    va_end(args);
    return text;
}

bool ha_refuse(struct zkha_error *error, const char *format, ...)
{
    if (!error)
        return false;
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    return false;
}

void ha_copy_line(char *line, size_t size, const char *text)
{
    snprintf(line, size, "%s", text ? text : "");
    for (; *line; line++) {
        if ((unsigned char)*line < ' ' || *line == '\x7f')
            *line = '?';
    }
}

char *ha_next_item(char **list)
{
    for (char *item; (item = strsep(list, ","));) {
        while (isspace((unsigned char)*item))
            item++;
        size_t length = strlen(item);
        while (length && isspace((unsigned char)item[length - 1]))
            item[--length] = '\0';
        if (length)
            return item;
    }
    return NULL;
}
