#include "rm/yarn/listing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/model/walk.h"
#include "rm/rpc/frame.h"

enum {
    MAX_LISTINGS = 64, /* waiting; only the first is under way */
    MAX_FILTER_BYTES = 16 * 1024,
    MAX_LISTING_BYTES = 32 * 1024 * 1024,
    SLICE_NS = 1000 * 1000,
};

struct listing {
    TAILQ_ENTRY(listing) link;
    struct rpc_call *call;
    Yarn__ListRequest *filter;
    listing_done_fn *done;
    uint64_t next_job_id;
    struct buffer packed;         /* the reports, end to end */
    ProtobufCBinaryData *reports; /* only their lengths, while `packed` may still move */
    size_t count;
};

/* ---- Filtering ------------------------------------------------------------------------------ */

typedef int compare_fn(const char *wanted, const char *actual);

static int compare_queues(const char *wanted, const char *actual)
{
    return strcasecmp(application_queue(wanted), actual);
}

/* An empty list allows everything. */
static bool allows(char *const *wanted, size_t count, const char *actual, compare_fn *compare)
{
    for (size_t i = 0; i < count; i++)
        if (compare(wanted[i], actual) == 0)
            return true;
    return count == 0;
}

static unsigned allowed_job_states(const Yarn__ListRequest *filter)
{
    unsigned states = filter->n_states == 0 ? ~0U : 0;
    for (size_t i = 0; i < filter->n_states; i++)
        if ((unsigned)filter->states[i] <= YARN__STATE__KILLED)
            states |= 1U << filter->states[i];
    return application_job_states(states, ~0U);
}

static bool within(uint64_t ms, int64_t from_ms, int64_t to_ms)
{
    return (int64_t)ms >= from_ms && (int64_t)ms <= to_ms;
}

/* What can be told without reading the job's records. */
static bool job_matches(const struct listing *listing, const struct job *job)
{
    const Yarn__ListRequest *filter = listing->filter;
    return allows(filter->users, filter->n_users, job->user, strcmp) &&
           allows(filter->queues, filter->n_queues, job->queue->name, compare_queues) &&
           within(job->submitted_ms, filter->start_from_ms, filter->start_to_ms) &&
           within(job->finished_ms, filter->finish_from_ms, filter->finish_to_ms) &&
           (!filter->name || strcmp(filter->name, job->name) == 0) &&
           (filter->scope != YARN__LIST_REQUEST__SCOPE__OWN ||
            strcmp(job->user, rpc_call_user(listing->call)) == 0);
}

static bool labels_match(const Yarn__ListRequest *filter, const Yarn__Report *report)
{
    bool tagged = filter->n_tags == 0;
    for (size_t i = 0; i < report->n_tags && !tagged; i++)
        tagged = allows(filter->tags, filter->n_tags, report->tags[i], strcasecmp);
    return tagged && allows(filter->types, filter->n_types, report->type, strcasecmp);
}

/* ---- Gathering ------------------------------------------------------------------------------ */

static void consider(struct listing *listing, struct model *model, struct job *job)
{
    if (!job_matches(listing, job))
        return;
    struct application_view view;
    const Yarn__Report *report = application_describe(model, job, &view);
    if (labels_match(listing->filter, report)) {
        if (powerof2(listing->count))
            listing->reports =
                xreallocarray(listing->reports, 2 * listing->count + 1, sizeof *listing->reports);
        size_t before = listing->packed.size;
        message_pack(&listing->packed, report);
        listing->reports[listing->count++].len = listing->packed.size - before;
    }
    application_view_free(&view);
}

static bool wants_more(const struct listing *listing)
{
    return (int64_t)listing->count < listing->filter->limit &&
           listing->packed.size <= MAX_LISTING_BYTES && !rpc_call_is_abandoned(listing->call);
}

/* Returns false if it ran out of time. */
static bool gather(struct listing *listing, struct model *model)
{
    uint64_t until_ns = uv_hrtime() + SLICE_NS;
    struct job_walk walk =
        walk_start(model, allowed_job_states(listing->filter), listing->next_job_id, true);
    for (struct job *job; wants_more(listing) && (job = walk_next(&walk));) {
        consider(listing, model, job);
        listing->next_job_id = job->id - 1;
        if (uv_hrtime() >= until_ns)
            return false;
    }
    return true;
}

static void answer(struct listing *listing, struct server *server)
{
    if (listing->packed.size > MAX_LISTING_BYTES) {
        server_refuse(server, listing->call, RPC_INVALID,
                      "the list is past the limit of %s; ask for fewer applications, or use "
                      "`minirm list`",
                      format_size(MAX_LISTING_BYTES).text);
        return;
    }
    for (size_t i = 0, offset = 0; i < listing->count; offset += listing->reports[i++].len)
        listing->reports[i].data = listing->packed.memory + offset;
    listing->done(server, listing->call, listing->filter, listing->reports, listing->count);
}

static void remove_listing(struct adaptor *adaptor, struct listing *listing)
{
    TAILQ_REMOVE(&adaptor->listings, listing, link);
    adaptor->listing_count--;
    message_free(listing->filter);
    buffer_clear(&listing->packed);
    free(listing->reports);
    free(listing);
}

bool listings_advance(void *arg)
{
    struct adaptor *adaptor = arg;
    struct listing *listing = TAILQ_FIRST(&adaptor->listings);
    if (listing && gather(listing, adaptor->server->model)) {
        answer(listing, adaptor->server);
        remove_listing(adaptor, listing);
    }
    return adaptor->listing_count > 0;
}

void listings_abandon(void *arg)
{
    struct adaptor *adaptor = arg;
    for (struct listing *listing; (listing = TAILQ_FIRST(&adaptor->listings));) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed listing has left the list */
        server_redirect(adaptor->server, listing->call);
        remove_listing(adaptor, listing);
    }
}

void listing_start(struct adaptor *adaptor, struct rpc_call *call, const Yarn__ListRequest *filter,
                   listing_done_fn *done)
{
    if (yarn__list_request__get_packed_size(filter) > MAX_FILTER_BYTES) {
        rpc_fail(call, RPC_INVALID, "the filter is past the limit of %d bytes", MAX_FILTER_BYTES);
    } else if (adaptor->listing_count == MAX_LISTINGS) {
        rpc_fail(call, RPC_BUSY, "the RM is at its limit of %d lists at once", MAX_LISTINGS);
    } else {
        struct listing *listing = xmalloc(sizeof *listing);
        *listing = (struct listing){
            .call = call, .filter = message_copy(filter), .done = done, .next_job_id = UINT64_MAX};
        TAILQ_INSERT_TAIL(&adaptor->listings, listing, link);
        adaptor->listing_count++;
        server_wake(adaptor->server);
    }
}
