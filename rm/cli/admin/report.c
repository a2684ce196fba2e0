#include "rm/cli/admin/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "rm/base/units.h"
#include "rm/cli/json.h"
#include "rm/cli/table.h"

const char *rm_state_name(enum rm_state state)
{
    static const char *const names[] = {"unreachable", "unhealthy", "standby", "active"};
    return names[state];
}

json_t *report_member_json(const struct member_report *member)
{
    json_t *epoch =
        member->state == RM_UNREACHABLE ? json_null() : json_integer((json_int_t)member->epoch);
    return json_pack("{so ss ss* so sb so}", "id", json_text(member->id), "state",
                     rm_state_name(member->state), "address", member->address, "epoch", epoch,
                     "fit", member->fit, "problem", json_text_or_null(member->problem));
}

static void print_members_json(const struct member_report *members, size_t count, uint64_t epoch)
{
    const char *active = NULL;
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(array, report_member_json(&members[i]));
        if (members[i].state == RM_ACTIVE)
            active = members[i].id;
    }
    json_print(json_pack("{so sI so}", "active", json_text(active), "epoch", (json_int_t)epoch,
                         "rms", array));
}

static void print_members_table(const struct member_report *members, size_t count)
{
    bool addressed = count > 0 && members->address;
    struct table *table =
        table_new(addressed ? "RM\tSTATE\tEPOCH\tADDRESS\tNOTE" : "COPY\tSTATE\tEPOCH\tNOTE");
    for (const struct member_report *member = members; member < members + count; member++) {
        table_cell(table, "%s", member->id);
        table_cell(table, "%s", rm_state_name(member->state));
        if (member->state == RM_UNREACHABLE)
            table_cell(table, "-");
        else
            table_cell(table, "%" PRIu64, member->epoch);
        if (addressed)
            table_cell(table, "%s", member->address);
        bool behind = member->state == RM_STANDBY && !member->fit && !*member->problem;
        table_cell(table, "%s", behind ? "catching up" : member->problem);
    }
    table_end(table);
}

void report_members(const struct member_report *members, size_t count, uint64_t epoch, bool json)
{
    if (json)
        print_members_json(members, count, epoch);
    else
        print_members_table(members, count);
}

void report_role(const char *id, enum rm_state state, uint64_t epoch, bool json)
{
    if (json)
        json_print(json_pack("{so ss sI}", "id", json_text(id), "state", rm_state_name(state),
                             "epoch", (json_int_t)epoch));
    else
        printf("%s is %s (epoch %" PRIu64 ")\n", id, rm_state_name(state), epoch);
}

static uint64_t total_us(const Rm__Failover *failover)
{
    return failover->detect_us + failover->elect_us + failover->activate_us;
}

json_t *report_failover_json(const Rm__Failover *failover)
{
    return json_pack("{sI so so so so sf sf sf sf}", "epoch", (json_int_t)failover->epoch, "time",
                     json_time(failover->at_ms), "from", json_text_or_null(failover->from), "to",
                     json_text(failover->to), "cause", json_text(failover->cause), "duration_ms",
                     (double)total_us(failover) / 1000, "detect_ms",
                     (double)failover->detect_us / 1000, "elect_ms",
                     (double)failover->elect_us / 1000, "activate_ms",
                     (double)failover->activate_us / 1000);
}

struct steps_text report_steps(const Rm__Failover *failover)
{
    struct steps_text steps;
    snprintf(steps.text, sizeof steps.text, "%.1fms (detect %.1f, elect %.1f, activate %.1f)",
             (double)total_us(failover) / 1000, (double)failover->detect_us / 1000,
             (double)failover->elect_us / 1000, (double)failover->activate_us / 1000);
    return steps;
}

static void print_history_json(Rm__Failover *const *failovers, size_t count)
{
    struct json_stream stream = json_stream_begin();
    for (size_t i = 0; i < count; i++)
        json_stream_add(&stream, report_failover_json(failovers[i]));
    json_stream_end(&stream);
}

static void print_history_table(Rm__Failover *const *failovers, size_t count)
{
    struct table *table = table_new("EPOCH\tTIME\tFROM\tTO\tTOOK\tCAUSE");
    for (size_t i = 0; i < count; i++) {
        const Rm__Failover *failover = failovers[i];
        table_cell(table, "%" PRIu64, failover->epoch);
        table_cell(table, "%s", format_time(failover->at_ms).text);
        table_cell(table, "%s", *failover->from ? failover->from : "-");
        table_cell(table, "%s", failover->to);
        table_cell(table, "%.1fms", (double)total_us(failover) / 1000);
        table_cell(table, "%s", failover->cause);
    }
    table_end(table);
}

void report_history(Rm__Failover *const *failovers, size_t count, bool json)
{
    if (json)
        print_history_json(failovers, count);
    else
        print_history_table(failovers, count);
}
