/* The picture on a terminal. A frame leaves no mode of the terminal changed, so the command can end
 * or be suspended at any moment, and the last frame stays to be read.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/watch/picture.h"

#define CSI "\033["
#define BEGIN_FRAME CSI "H" CSI "?7l" /* go home, and cut long lines off */
#define END_FRAME CSI "?7h" CSI "J"
#define ERASE_LINE CSI "K"

enum {
    DEFAULT_ROWS = 24,
    METER_WIDTH = 16,
    NAME_WIDTH = 12,
};

/* The parameters of ANSI's "select graphic rendition". */
enum tone {
    PLAIN = 0,
    BOLD = 1,
    FAINT = 2,
    BAD = 31,
    GOOD = 32,
    WARY = 33,
    BUSY = 36,
};

struct frame {
    FILE *out;
    bool coloured;
    int rows; /* that are left */
};

__attribute__((format(printf, 3, 4))) static void put(struct frame *frame, enum tone tone,
                                                      const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char *printable = text_printable(text);
    if (frame->rows > 0 && frame->coloured && tone != PLAIN)
        fprintf(frame->out, CSI "%dm%s" CSI "m", tone, printable);
    else if (frame->rows > 0)
        fputs(printable, frame->out);
    free(printable);
}

static void end_line(struct frame *frame)
{
    if (frame->rows-- > 0)
        fputs(ERASE_LINE "\n", frame->out);
}

static void begin_section(struct frame *frame, const char *title, const char *note)
{
    end_line(frame);
    put(frame, BOLD, "%s", title);
    put(frame, FAINT, "  %s", note);
    end_line(frame);
}

static void draw_headline(struct frame *frame, const struct picture *picture)
{
    put(frame, BOLD, "%s: ", picture->config->cluster.id);
    if (picture->active)
        put(frame, GOOD, "%s is active", picture->active->rm->id);
    else
        put(frame, BAD, "no RM is active");
    end_line(frame);
    end_line(frame);
}

static void draw_rm(struct frame *frame, const struct pictured_rm *rm)
{
    static const enum tone tones[] = {
        [RM_UNREACHABLE] = BAD, [RM_UNHEALTHY] = WARY, [RM_STANDBY] = BUSY, [RM_ACTIVE] = GOOD};
    put(frame, PLAIN, "  %-*s ", NAME_WIDTH, rm->rm->id);
    put(frame, tones[rm->state], "%-12s ", rm->known ? rm_state_name(rm->state) : "");
    if (rm->state != RM_UNREACHABLE) {
        put(frame, PLAIN, "epoch %-5" PRIu64 " lag %-5" PRIu64 " ", rm->epoch, rm->lag);
        put(frame, rm->zookeeper ? FAINT : BAD, "ZooKeeper %s  ",
            rm->zookeeper ? "connected" : "cut off");
    }
    put(frame, WARY, "%s", rm->note);
    end_line(frame);
}

static void draw_failovers(struct frame *frame, const Rm__HistoryReply *history, int rows)
{
    begin_section(frame, "Failovers", "newest first, in UTC");
    for (size_t i = history->n_failovers; i-- > 0 && rows-- > 0;) {
        const Rm__Failover *failover = history->failovers[i];
        put(frame, FAINT, "  %.12s ", strchr(format_time(failover->at_ms).text, 'T') + 1);
        put(frame, PLAIN, "%s%s%s  %s, %s", failover->from, *failover->from ? " -> " : "",
            failover->to, failover->cause, report_steps(failover).text);
        end_line(frame);
    }
}

static bool is_well(const Rm__NodeInfo *node)
{
    return node->state == RM__NODE_INFO__STATE__UP && !*node->problem;
}

static void draw_node(struct frame *frame, const Rm__NodeInfo *node)
{
    static const char full[METER_WIDTH + 1] = "||||||||||||||||";
    int used =
        (int)MIN(howmany(METER_WIDTH * node->vcores_used, MAX(node->vcores, 1)), METER_WIDTH);
    enum tone trouble = node->state >= RM__NODE_INFO__STATE__UNREACHABLE ? BAD : WARY;
    put(frame, PLAIN, "  %-*s ", NAME_WIDTH, node->name);
    put(frame, is_well(node) ? GOOD : trouble, "%-12s ", show_node_state(node->state));
    put(frame, BUSY, "[%-*.*s] ", METER_WIDTH, used, full);
    put(frame, PLAIN, "%u/%u vcores  ", node->vcores_used, node->vcores);
    put(frame, WARY, "%s", node->problem);
    end_line(frame);
}

/* Those in trouble come first, as there may not be room for all. */
static void draw_nodes(struct frame *frame, const Rm__NodesReply *reply, int rows)
{
    size_t well = 0;
    for (size_t i = 0; i < reply->n_nodes; i++)
        well += is_well(reply->nodes[i]);
    struct short_text note;
    snprintf(note.text, sizeof note.text, "%zu of %zu take tasks", well, reply->n_nodes);
    begin_section(frame, "Nodes", note.text);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < reply->n_nodes; i++)
            if (is_well(reply->nodes[i]) == pass && rows-- > 0)
                draw_node(frame, reply->nodes[i]);
}

static void draw_jobs(struct frame *frame, const Rm__Counts *counts, const Rm__ListReply *newest)
{
    static const enum tone tones[] = {[RM__STATE__RUNNING] = BUSY,
                                      [RM__STATE__SUCCEEDED] = GOOD,
                                      [RM__STATE__FAILED] = BAD,
                                      [RM__STATE__KILLED] = FAINT};
    begin_section(frame, "Jobs", show_counts(counts).text);
    for (size_t i = 0; i < newest->n_jobs; i++) {
        const Rm__JobInfo *job = newest->jobs[i];
        struct short_text tasks;
        snprintf(tasks.text, sizeof tasks.text, "%" PRIu64 "/%" PRIu64, job->tasks->succeeded,
                 counts_total(job->tasks));
        put(frame, PLAIN, "  %-*" PRIu64 " ", NAME_WIDTH, job->id);
        put(frame, job->state < RM__STATE__LOST ? tones[job->state] : PLAIN, "%-12s ",
            show_state(job->state));
        put(frame, PLAIN, "%-11s %s", tasks.text, job->name);
        end_line(frame);
    }
}

static void draw(struct frame *frame, const struct picture *picture)
{
    draw_headline(frame, picture);
    for (size_t i = 0; i < picture->config->rm_count; i++)
        draw_rm(frame, &picture->rms[i]);
    int share = MAX(frame->rows / 5, 1);
    if (picture->history)
        draw_failovers(frame, picture->history, share);
    if (picture->nodes)
        draw_nodes(frame, picture->nodes, share);
    if (picture->summary && picture->newest)
        draw_jobs(frame, picture->summary->jobs, picture->newest);
}

void screen_show(const struct picture *picture, char **shown)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    const char *no_colour = getenv("NO_COLOR");
    char *text;
    size_t size;
    struct frame frame = {.out = open_memstream(&text, &size),
                          .coloured = !no_colour || !*no_colour,
                          .rows = (window.ws_row ? window.ws_row : DEFAULT_ROWS) - 1};
    if (!frame.out)
        abort(); /* out of memory */
    draw(&frame, picture);
    fclose(frame.out);
    if (!*shown || strcmp(text, *shown) != 0)
        printf(BEGIN_FRAME "%s" END_FRAME, text);
    free(*shown);
    *shown = text;
}
