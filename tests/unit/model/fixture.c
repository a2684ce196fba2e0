#include "tests/unit/model/fixture.h"

#include <stdio.h>

#include "rm/base/alloc.h"
#include "rm/model/chores.h"
#include "rm/model/jobs.h"
#include "rm/model/nodes.h"
#include "rm/model/scheduler.h"
#include "rm/model/tasks.h"

struct model *model;
struct orders_seen orders;

static struct stored *find(const struct zkha_map *map, struct zkha_bytes key)
{
    struct stored *entry;
    HASH_FIND(hh, map->entries, key.data, key.size, entry);
    return entry;
}

static struct zkha_bytes copy(struct zkha_bytes bytes)
{
    return (struct zkha_bytes){xmemdup(bytes.data, bytes.size), bytes.size};
}

static void free_entry(struct stored *entry)
{
    free((void *)entry->change.key.data);
    free((void *)entry->change.value.data);
    free(entry);
}

void map_apply(struct zkha_map *map, const struct zkha_change *change)
{
    struct stored *old = find(map, change->key);
    if (old)
        HASH_DEL(map->entries, old);
    if (change->value.data) {
        struct stored *entry = xmalloc(sizeof *entry);
        entry->change = (struct zkha_change){copy(change->key), copy(change->value)};
        HASH_ADD_KEYPTR(hh, map->entries, entry->change.key.data, change->key.size, entry);
    }
    model_apply(map->model, change);
    if (old)
        free_entry(old);
}

enum zkha_status zkha_commit(struct zkha_map *map, const struct zkha_change *changes, size_t count,
                             zkha_commit_fn *done, void *arg)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += changes[i].key.size + changes[i].value.size + 16;
    if (done || arg || bytes > ZKHA_COMMIT_MAX_BYTES)
        return ZKHA_INVALID;
    for (size_t i = 0; i < count; i++)
        map_apply(map, &changes[i]);
    return ZKHA_OK;
}

struct zkha_bytes zkha_get(const struct zkha_map *map, struct zkha_bytes key)
{
    struct stored *entry = find(map, key);
    return entry ? entry->change.value : (struct zkha_bytes){0};
}

static void on_launch(void *agent, const Rm__TaskId *id)
{
    (void)id;
    ((struct orders_seen *)agent)->launches++;
}

static void on_kill(void *agent, const Rm__TaskId *id)
{
    (void)id;
    ((struct orders_seen *)agent)->kills++;
}

static void on_job_changed(void *arg, uint64_t id)
{
    (void)arg;
    (void)id;
}

struct model *fixture_new_model(void)
{
    struct config_queue queues[] = {{"default", 1}, {"light", 1}, {"heavy", 3}};
    struct config config = {
        .jobs = {.keep_finished = 1000, .max_queued = 100000, .max_bytes = 1 << 30},
        .queues = queues,
        .queue_count = COUNT_OF(queues)};
    struct model *fresh =
        model_new(&config, (struct model_hooks){on_launch, on_kill, on_job_changed, NULL});
    fresh->map = xcalloc(1, sizeof *fresh->map);
    fresh->map->model = fresh;
    return fresh;
}

void fixture_free_model(struct model *victim)
{
    struct zkha_map *map = victim->map;
    model_free(victim);
    struct stored *entry = map->entries;
    HASH_CLEAR(hh, map->entries);
    for (struct stored *next; entry; entry = next) {
        next = entry->hh.next;
        free_entry(entry);
    }
    free(map);
}

void fixture_set_up(void)
{
    model = fixture_new_model();
    orders = (struct orders_seen){0};
}

void fixture_tear_down(void)
{
    fixture_free_model(model);
}

Rm__JobSpec small_spec(void)
{
    static char *command[] = {"true"};
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.command = command;
    spec.n_command = 1;
    spec.tasks = spec.vcores = 1;
    spec.queue = "default";
    return spec;
}

uint64_t submit(const Rm__JobSpec *spec)
{
    static unsigned serial;
    char key[32];
    snprintf(key, sizeof key, "key-%u", serial++);
    struct submission submission = {.spec = spec, .key = key, .user = "user"};
    struct job *job;
    struct error error;
    if (jobs_submit(model, &submission, 1, &job, &error) != SUBMIT_ACCEPTED)
        ck_abort_msg("%s", error.message);
    return job->id;
}

Rm__RegisterRequest agent_named(const char *name, uint32_t vcores)
{
    Rm__RegisterRequest request = RM__REGISTER_REQUEST__INIT;
    request.name = (char *)name;
    request.incarnation = 1;
    request.vcores = vcores;
    request.memory_bytes = 8 * GIB;
    return request;
}

struct node *join(const Rm__RegisterRequest *request)
{
    return nodes_join(model, request, &orders, 1);
}

struct node *add_node(const char *name, uint32_t vcores)
{
    Rm__RegisterRequest request = agent_named(name, vcores);
    return join(&request);
}

void finish(struct task *task, Rm__Result__Outcome outcome, int exit_code)
{
    Rm__Result result = RM__RESULT__INIT;
    result.outcome = outcome;
    result.exit_code = exit_code;
    tasks_finish(model, task, &result, 2);
}

void advance(void)
{
    for (bool more = true; more;) {
        more = chores_do(model, 3);
        more |= schedule(model, 3);
        more |= chores_drop_old_jobs(model);
        more |= !TAILQ_EMPTY(&model->chores);
    }
}
