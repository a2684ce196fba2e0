/* calls SERVERS CLUSTER KEYS TRIALS: times each call of libzkha on a map of KEYS small entries.
 *
 * It prints a line for each sample: what, a tab, and microseconds. Both members share one loop. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>
#include <zkha.h>

enum {
    KEY_BYTES = 12,
    SMALL_BYTES = 16,
    LARGE_BYTES = 100 * 1000,
    REPEATS = 10000, /* of a call that is too quick to time alone */
    PATIENCE_MS = 60000,
};

struct member {
    struct zkha *ha;
    struct zkha_map *map;
    size_t changes, stored, notes;
    bool closed;
};

static struct zkha_cluster cluster = {.session_timeout_ms = 30000, .secret = {"secret", 6}};
static struct zkha_error error;
static char (*keys)[KEY_BYTES];
static size_t key_count, trials;
static char value[LARGE_BYTES];
static uint64_t started_ns;

static void must(bool good, const char *what)
{
    if (!good) {
        fprintf(stderr, "calls: %s failed: %s\n", what, error.message);
        exit(EXIT_FAILURE);
    }
}

static void start(void)
{
    started_ns = uv_hrtime();
}

static void sample(const char *what, const char *variant, size_t calls)
{
    printf("%s%s\t%f\n", what, variant, (double)(uv_hrtime() - started_ns) / 1e3 / (double)calls);
}

#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    uv_run(uv_default_loop(), UV_RUN_ONCE)

#define TIME_REPEATED(what, variant, call)                                                         \
    for (size_t trial = 0; trial < trials; trial++) {                                              \
        start();                                                                                   \
        for (size_t i = 0; i < REPEATS; i++)                                                       \
            (void)(call);                                                                          \
        sample(what, variant, REPEATS);                                                            \
    }

/* A large stride, so that neighbouring calls share no cache line. */
static struct zkha_bytes key(size_t index)
{
    return (struct zkha_bytes){keys[index * 7919 % key_count], KEY_BYTES};
}

/* ---- Members ---- */

static void on_state(void *arg, const struct zkha_state *state)
{
    (void)arg, (void)state;
    uv_stop(uv_default_loop()); /* or the turn that brought the news could go on to sleep */
}

static void count(size_t *counter)
{
    ++*counter;
    uv_stop(uv_default_loop());
}

static void on_change(void *arg, const struct zkha_change *change)
{
    (void)change;
    count(&((struct member *)arg)->changes);
}

static void on_stored(void *arg, enum zkha_status status)
{
    must(status == ZKHA_OK, "a commit");
    count(&((struct member *)arg)->stored);
}

static void on_notes(void *arg, const struct zkha_note *notes, size_t note_count)
{
    struct member *member = arg;
    if (note_count > 0)
        member->notes = notes[0].content.size;
    uv_stop(uv_default_loop());
}

static void on_fence(void *arg, uint64_t epoch, const char *predecessor)
{
    (void)predecessor;
    zkha_fenced(((struct member *)arg)->ha, epoch, true);
}

static void on_closed(void *arg)
{
    ((struct member *)arg)->closed = true;
    uv_stop(uv_default_loop());
}

static void join(struct member *member, const char *id)
{
    struct zkha_options options = {.cluster = cluster,
                                   .member_id = id,
                                   .on_state = on_state,
                                   .on_fence = on_fence,
                                   .on_notes = on_notes,
                                   .arg = member};
    start();
    *member = (struct member){.ha = zkha_open(uv_default_loop(), &options, &error)};
    must(member->ha, "zkha_open");
    member->map = zkha_map_open(member->ha, on_change, member);
    sample("zkha_open + zkha_map_open", "", 1);
    AWAIT(zkha_state(member->ha)->fit);
    sample("zkha_open until loaded", "", 1);
}

static void leave(struct member *member)
{
    start();
    zkha_close(member->ha, on_closed);
    AWAIT(member->closed);
    sample("zkha_close until closed", "", 1);
}

static bool leads(const struct member *member)
{
    return zkha_state(member->ha)->role == ZKHA_ACTIVE;
}

static uint64_t epoch(const struct member *member)
{
    return zkha_state(member->ha)->epoch;
}

/* ---- What is timed ---- */

static void time_map(struct member *active, struct member *standby, size_t size, const char *label)
{
    for (size_t trial = 0; trial < trials; trial++) {
        struct zkha_change change = {key(trial), {value, size}};
        size_t stored = active->stored, seen = standby->changes;
        value[0]++;
        start();
        must(zkha_commit(active->map, &change, 1, on_stored, active) == ZKHA_OK, "zkha_commit");
        sample("zkha_commit", label, 1);
        AWAIT(active->stored > stored);
        sample("zkha_commit until stored", label, 1);
        AWAIT(standby->changes > seen);
        sample("zkha_commit until a standby has it", label, 1);
    }
    size_t spread = size == SMALL_BYTES ? key_count : trials;
    TIME_REPEATED(
        "zkha_get", label,
        must(zkha_get(active->map, key((trial * REPEATS + i) % spread)).size == size, "zkha_get"))
}

static void time_quick_calls(struct member *active, struct member *standby)
{
    TIME_REPEATED("zkha_state", "", zkha_state(active->ha))
    TIME_REPEATED("zkha_is_responsive", "", zkha_is_responsive(active->ha))
    TIME_REPEATED("zkha_map_stats", "", zkha_map_stats(active->map))
    TIME_REPEATED("zkha_map_observe", "", zkha_map_observe(active->map, NULL, NULL))
    TIME_REPEATED("zkha_set_health", "", zkha_set_health(standby->ha, NULL))
    TIME_REPEATED("zkha_peer_alive", "", zkha_peer_alive(standby->ha, epoch(standby)))
    for (size_t size = 1; size <= trials; size++) {
        start();
        must(zkha_publish(active->ha, (struct zkha_bytes){value, size}) == ZKHA_OK, "a note");
        AWAIT(standby->notes == size);
        sample("zkha_publish until seen", "", 1);
    }
}

static void time_takeovers(struct member *pair)
{
    static const char *const ways[] = {"zkha_resign", "zkha_take_over",
                                       "zkha_peer_dead + zkha_fenced"};
    for (size_t turn = 0; turn < 3 * trials; turn++) {
        struct member *old = &pair[leads(&pair[1])], *next = &pair[!leads(&pair[1])];
        AWAIT(zkha_state(next->ha)->fit && epoch(next) == epoch(old));
        start();
        if (turn % 3 == 0)
            must(zkha_resign(old->ha, epoch(old), NULL) == ZKHA_OK, "zkha_resign");
        else if (turn % 3 == 1)
            must(zkha_take_over(next->ha, epoch(next)) == ZKHA_OK, "zkha_take_over");
        else
            zkha_peer_dead(next->ha, epoch(next));
        AWAIT(leads(next));
        sample(ways[turn % 3], " until the other is active", 1);
        AWAIT(!leads(old));
    }
}

static void time_format(void)
{
    struct zkha_change *entries = calloc(key_count, sizeof *entries);
    keys = calloc(key_count, sizeof *keys);
    must(entries && keys, "calloc");
    for (size_t i = 0; i < key_count; i++) {
        snprintf(keys[i], KEY_BYTES, "key-%zu", i);
        entries[i] = (struct zkha_change){{keys[i], KEY_BYTES}, {value, SMALL_BYTES}};
    }
    start();
    must(!zkha_format(&cluster, false, entries, key_count, PATIENCE_MS, &error), "zkha_format");
    sample("zkha_format", "", 1);
    free(entries);
}

static void time_administration(void)
{
    struct member reader = {0};
    start();
    must(!zkha_check(&cluster, PATIENCE_MS, &error), "zkha_check");
    sample("zkha_check", "", 1);
    start();
    struct zkha_reader callbacks = {.on_entry = on_change, .arg = &reader};
    must(!zkha_read(&cluster, &callbacks, PATIENCE_MS, &error) && reader.changes == key_count,
         "zkha_read");
    sample("zkha_read", "", 1);
    start();
    must(!zkha_change_secret(&cluster, (struct zkha_bytes){"another", 7}, PATIENCE_MS, &error),
         "zkha_change_secret");
    sample("zkha_change_secret", "", 1);
}

int main(int argc, char **argv)
{
    must(argc == 5, "reading the arguments");
    cluster.servers = argv[1];
    cluster.id = argv[2];
    key_count = strtoul(argv[3], NULL, 10);
    trials = strtoul(argv[4], NULL, 10);
    must(trials > 0 && key_count > 0, "reading the counts");

    static struct member pair[2];
    time_format();
    join(&pair[0], "a");
    AWAIT(leads(&pair[0]));
    join(&pair[1], "b");
    time_map(&pair[0], &pair[1], SMALL_BYTES, ", 16 B");
    time_map(&pair[0], &pair[1], LARGE_BYTES, ", 100 KB");
    time_quick_calls(&pair[0], &pair[1]);
    time_takeovers(pair);
    struct member *active = &pair[leads(&pair[1])];
    leave(&pair[active == pair]);
    leave(active);
    time_administration();
    return EXIT_SUCCESS;
}
