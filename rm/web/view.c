#include "rm/web/view.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"

void view_begin(const struct view *view, unsigned status, const char *type)
{
    view->exchange->status = status;
    view->exchange->type = type;
}

void view_text(const struct view *view, unsigned status, const char *format, ...)
{
    view_begin(view, status, "text/plain; charset=utf-8");
    va_list args;
    va_start(args, format);
    vfprintf(view->exchange->body, format, args);
    va_end(args);
}

void view_exception(const struct view *view, unsigned status, const char *format, ...)
{
    struct error error;
    va_list args;
    va_start(args, format);
    vsnprintf(error.message, sizeof error.message, format, args);
    va_end(args);
    const char *name = status == 404 ? "NotFoundException" : "BadRequestException";
    view_json(view, json_pack("{s:{s:s, s:o, s:s+}}", "RemoteException", "exception", name,
                              "message", json_any_text(error.message), "javaClassName",
                              "org.apache.hadoop.yarn.webapp.", name));
    view->exchange->status = status;
}

/* ---- JSON ---- */

json_t *json_any_text(const char *text)
{
    char *valid = text_utf8(text);
    json_t *value = json_string_nocheck(valid);
    free(valid);
    return value;
}

static void dump(const struct view *view, json_t *value)
{
    /* Not json_dumpf(), which calls stdio for every token. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    assert(text);
    fputs(text, view->exchange->body);
    free(text);
    json_decref(value);
}

void view_json(const struct view *view, json_t *value)
{
    view_begin(view, 200, "application/json");
    dump(view, value);
    fputc('\n', view->exchange->body);
}

void view_list_begin(const struct view *view, const char *outer, const char *inner)
{
    view_begin(view, 200, "application/json");
    if (view->exchange->slices == 0)
        fprintf(view->exchange->body, "{\"%s\":{\"%s\":[", outer, inner);
}

void view_list_add(const struct view *view, json_t *item)
{
    fputs(view->exchange->cursor.count++ ? ",\n" : "\n", view->exchange->body);
    dump(view, item);
}

void view_list_end(const struct view *view, bool more)
{
    view->exchange->more = more;
    if (!more)
        fputs("]}}\n", view->exchange->body);
}

/* ---- Parameters ---- */

bool view_number(const struct view *view, const char *parameter, int64_t *number)
{
    const char *text = http_parameter(view->exchange, parameter);
    struct error error;
    if (!text || parse_integer(text, 0, INT64_MAX, number, &error))
        return true;
    view_exception(view, 400, "%s: %s", parameter, error.message);
    return false;
}

bool view_choices(const struct view *view, const char *parameter,
                  const ProtobufCEnumDescriptor *choices, unsigned *chosen)
{
    const char *names[sizeof *chosen * CHAR_BIT] = {0};
    for (size_t i = 0; i < choices->n_values; i++)
        names[choices->values[i].value] = choices->values[i].name;
    const char *text = http_parameter(view->exchange, parameter);
    struct error error;
    if (!text || text_choose(text, names, COUNT_OF(names), chosen, &error))
        return true;
    view_exception(view, 400, "%s: %s", parameter, error.message);
    return false;
}

/* ---- The model ---- */

const char *view_reason(const struct view *view, const struct job *job, const char *reason,
                        struct short_text *hint)
{
    snprintf(hint->text, sizeof hint->text, "see minirm status %" PRIu64, job->id);
    /* Why a job failed can quote its command and its paths. */
    if (job_state(job) == RM__STATE__FAILED)
        return hint->text;
    /* Why one waits, only the active knows. */
    return job->ended || !view->leading ? "" : reason;
}

Rm__NodeInfo view_node_info(const struct view *view, const struct node *node)
{
    /* Agents keep in touch with the active alone. */
    return describe_node(node, !view->server->active || server_awaits_agents(view->server));
}

struct node_totals view_node_totals(const struct view *view)
{
    struct node_totals totals = {.capacity = view->server->model->capacity};
    struct node *node;
    RB_FOREACH(node, node_tree, &view->server->model->nodes) {
        if (!node->recorded)
            continue;
        totals.by_state[view_node_info(view, node).state]++;
        totals.used.vcores += node->lost ? 0 : node->used.vcores;
        totals.used.memory_bytes += node->lost ? 0 : node->used.memory_bytes;
    }
    return totals;
}

const char *enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    return protobuf_c_enum_descriptor_get_value(type, value)->name;
}

const char *job_state_name(Rm__State state)
{
    return enum_name(&rm__state__descriptor, state);
}

const char *node_state_name(Rm__NodeInfo__State state)
{
    return enum_name(&rm__node_info__state__descriptor, state);
}
