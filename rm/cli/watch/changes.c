/* A line for each change. A picture is a set of facts by name, and those that differ are printed.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/watch/picture.h"

struct telling {
    bool as_json;
    json_t *before, *now; /* facts, by kind and name */
};

/* Takes `fact` and `words`. */
static void print_fact(const struct telling *telling, uint64_t time_ms, json_t *fact, char *words)
{
    if (telling->as_json) {
        json_t *line = json_pack("{so}", "time", json_time(time_ms));
        json_object_update(line, fact);
        json_print(line);
    } else {
        char *printable = text_printable(words);
        printf("%s %s\n", format_time(time_ms).text, printable);
        free(printable);
    }
    json_decref(fact);
    free(words);
}

/* Keeps `fact` for the next comparison. */
static bool is_news(const struct telling *telling, const char *name, json_t *fact)
{
    char key[MAX_NAME_BYTES + sizeof "failover "];
    snprintf(key, sizeof key, "%s %s", json_string_value(json_object_get(fact, "kind")), name);
    json_object_set_new(telling->now, key, fact);
    return !json_equal(fact, json_object_get(telling->before, key));
}

static void tell_rm(const struct telling *telling, const struct pictured_rm *rm)
{
    /* Why an RM cannot be reached changes from one attempt to the next, and is no news. */
    bool answers = rm->state != RM_UNREACHABLE;
    const char *id = rm->rm->id, *state = rm_state_name(rm->state), *note = answers ? rm->note : "";
    json_t *fact = json_pack("{ss ss ss so so}", "kind", "rm", "id", id, "state", state, "epoch",
                             answers ? json_integer((json_int_t)rm->epoch) : json_null(), "problem",
                             json_text_or_null(note));
    if (is_news(telling, id, fact))
        print_fact(telling, wall_clock_ms(), json_incref(fact),
                   answers ? xasprintf("%s is %s, epoch %" PRIu64 "%s%s", id, state, rm->epoch,
                                       *note ? ": " : "", note)
                           : xasprintf("%s is %s: %s", id, state, rm->note));
}

static void tell_failover(const struct telling *telling, const Rm__Failover *failover)
{
    json_t *fact = json_pack("{ss}", "kind", "failover");
    json_object_update_new(fact, report_failover_json(failover));
    print_fact(telling, failover->at_ms, fact,
               xasprintf("failover %s -> %s, epoch %" PRIu64 ": %s, took %s",
                         *failover->from ? failover->from : "none", failover->to, failover->epoch,
                         failover->cause, report_steps(failover).text));
}

/* Each since the last picture, however quickly they came; at first, only the latest. */
static void tell_failovers(const struct telling *telling, const Rm__HistoryReply *history)
{
    if (history->n_failovers == 0)
        return;
    uint64_t latest = history->failovers[history->n_failovers - 1]->epoch;
    const json_t *before = json_object_get(telling->before, "epoch");
    uint64_t told = before ? (uint64_t)json_integer_value(before) : latest - 1;
    json_object_set_new(telling->now, "epoch", json_integer((json_int_t)latest));
    for (size_t i = 0; i < history->n_failovers; i++)
        if (history->failovers[i]->epoch > told)
            tell_failover(telling, history->failovers[i]);
}

static void tell_node(const struct telling *telling, const Rm__NodeInfo *node)
{
    const char *state = show_node_state(node->state);
    json_t *fact = json_pack("{ss so ss so}", "kind", "node", "name", json_text(node->name),
                             "state", state, "problem", json_text_or_null(node->problem));
    if (is_news(telling, node->name, fact))
        print_fact(telling, wall_clock_ms(), json_incref(fact),
                   xasprintf("node %s is %s%s%s", node->name, state, *node->problem ? ": " : "",
                             node->problem));
}

static void tell_removed_nodes(const struct telling *telling)
{
    const char *key;
    json_t *fact;
    json_object_foreach(telling->before, key, fact) {
        if (strncmp(key, "node ", strlen("node ")) == 0 && !json_object_get(telling->now, key))
            print_fact(telling, wall_clock_ms(),
                       json_pack("{ss sO ss sn}", "kind", "node", "name",
                                 json_object_get(fact, "name"), "state", "REMOVED", "problem"),
                       xasprintf("%s was removed", key));
    }
}

static void tell_jobs(const struct telling *telling, const Rm__Counts *jobs)
{
    json_t *fact = json_pack("{ss so}", "kind", "jobs", "jobs", show_counts_json(jobs));
    if (is_news(telling, "", fact))
        print_fact(telling, wall_clock_ms(), json_incref(fact),
                   xasprintf("jobs: %s", show_counts(jobs).text));
}

void changes_show(const struct picture *picture, bool as_json, json_t **told)
{
    struct telling telling = {as_json, *told, json_object()};
    for (size_t i = 0; i < picture->config->rm_count; i++)
        if (picture->rms[i].known)
            tell_rm(&telling, &picture->rms[i]);
    if (picture->history)
        tell_failovers(&telling, picture->history);
    for (size_t i = 0; picture->nodes && i < picture->nodes->n_nodes; i++)
        tell_node(&telling, picture->nodes->nodes[i]);
    tell_removed_nodes(&telling);
    if (picture->summary)
        tell_jobs(&telling, picture->summary->jobs);
    json_decref(*told);
    *told = telling.now;
}
