/* Random histories. After each step the books must balance, and at each failover the model must
 * equal one that is loaded from the same records in another order. A loop test's index is its seed.
 */
#include <stdio.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/model/filing.h"
#include "rm/model/jobs.h"
#include "rm/model/nodes.h"
#include "rm/model/tasks.h"
#include "rm/model/walk.h"
#include "tests/unit/model/fixture.h"

enum {
    SEEDS = 60,
    STEPS = 1500,
    NODES = 4
};

#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

static unsigned seed;

static uint32_t below(uint32_t limit)
{
    return (uint32_t)rand_r(&seed) % limit;
}

static struct job *random_job(void)
{
    struct job_walk walk = walk_start(model, ~0U, below(model->counters.last_job_id + 1), false);
    return walk_next(&walk);
}

static void submit_random(void)
{
    static char *const queues[] = {"default", "light", "heavy"};
    Rm__JobSpec spec = small_spec();
    spec.queue = queues[below(3)];
    spec.tasks = 1 + below(4);
    spec.vcores = 1 + below(3) * below(3);
    spec.memory_bytes = below(3) * GIB * below(4);
    spec.priority = (int32_t)below(3) - 1;
    spec.retries = below(2);
    struct job *awaited = below(4) ? NULL : random_job();
    spec.after = awaited ? &(uint64_t){awaited->id} : NULL;
    spec.n_after = awaited != NULL;
    submit(&spec);
}

/* A node's size follows from its name, so that it is never over-full by shrinking. */
static struct node *join_numbered(uint32_t number, uint64_t incarnation)
{
    char name[] = {(char)('a' + number), '\0'};
    Rm__RegisterRequest request = agent_named(name, 3 + number / 2 * 2);
    request.memory_bytes += number % 2 * GIB;
    request.incarnation = incarnation;
    return join(&request);
}

static void disturb(struct node *node)
{
    uint32_t what = below(4);
    if (what == 0) {
        nodes_set_draining(model, node, !node->draining);
        return;
    }
    model_set_agent(model, node, NULL, "");
    if (what == 1)
        nodes_lose(model, node, 4);
    if (what == 2)
        nodes_remove(model, node, 4);
}

static void step(void)
{
    uint32_t number = below(NODES), what = below(100);
    struct node *node = model_node(model, (char[]){(char)('a' + number), '\0'});
    struct job *job = random_job();
    if (what < 15)
        submit_random();
    else if (what < 18 && job && !job->ended)
        jobs_kill(model, job, "killed", 4);
    else if (what < 21 && node)
        disturb(node);
    else if (what < 28)
        join_numbered(number, 1 + below(2));
    else if (what < 80 && node && node->task_count > 0)
        finish(LIST_FIRST(&node->tasks), below(3) ? 0 : below(6), !below(5));
    else
        advance();
}

static void check_node(struct node *node)
{
    struct resources used = {0};
    uint32_t count = 0;
    struct task *task;
    LIST_FOREACH(task, &node->tasks, on_node) {
        used.vcores += task->job->needs.vcores;
        used.memory_bytes += task->job->needs.memory_bytes;
        count++;
    }
    REQUIRE(memcmp(&used, &node->used, sizeof used) == 0 && count == node->task_count);
    REQUIRE(resources_cover(node->capacity, used));
    REQUIRE(!node->lost || count == 0);
}

static void check_walk(unsigned states, uint64_t from, bool downwards)
{
    struct job_walk walk = walk_start(model, states, from, downwards);
    for (uint64_t id = from; id <= model->counters.last_job_id + 1; id += downwards ? -1 : 1) {
        struct job *job = model_job(model, id);
        REQUIRE(!job || !(states >> job_state(job) & 1) || walk_next(&walk) == job);
    }
    REQUIRE(!walk_next(&walk));
}

static void check_books(void)
{
    check_walk(below(1 << STATE_COUNT), below(model->counters.last_job_id + 2), below(2));
    uint64_t jobs[STATE_COUNT] = {0}, tasks[STATE_COUNT] = {0}, settled = 0, vcores = 0;
    struct job *job;
    RB_FOREACH(job, job_tree, &model->jobs) {
        if (!job->queue)
            continue;
        jobs[job_state(job)]++;
        settled += job->is_settled;
        for (uint32_t index = 0; index < job->index_limit; index++)
            tasks[job_task_state(job, index)]++;
        vcores += job->recorded[RM__STATE__RUNNING] * job->needs.vcores;
    }
    REQUIRE(memcmp(jobs, model->job_counts, sizeof jobs) == 0);
    REQUIRE(memcmp(tasks, model->task_counts, sizeof tasks) == 0);
    REQUIRE(settled == model->settled_jobs);
    struct queue *queue;
    TAILQ_FOREACH(queue, &model->queues, link)
        vcores -= queue->used.vcores;
    REQUIRE(vcores == 0);
    struct resources largest = {0};
    struct node *node;
    RB_FOREACH(node, node_tree, &model->nodes) {
        check_node(node);
        if (!node->lost) {
            largest.vcores = MAX(largest.vcores, node->capacity.vcores);
            largest.memory_bytes = MAX(largest.memory_bytes, node->capacity.memory_bytes);
        }
    }
    REQUIRE(memcmp(&largest, &model->largest, sizeof largest) == 0);
}

/* Brings `target` to the records of `source`, in a random order, as loading or undoing would. */
static void converge(struct model *target, const struct model *source)
{
    size_t most = HASH_COUNT(source->map->entries) + HASH_COUNT(target->map->entries), count = 0;
    struct zkha_change *changes = xcalloc(most, sizeof *changes);
    for (struct stored *entry = source->map->entries; entry; entry = entry->hh.next)
        changes[count++] = entry->change;
    for (struct stored *entry = target->map->entries; entry; entry = entry->hh.next)
        if (!zkha_get(source->map, entry->change.key).data)
            changes[count++].key = entry->change.key;
    while (count > 0) {
        size_t pick = below(count--);
        struct zkha_change change = changes[pick];
        changes[pick] = changes[count];
        map_apply(target->map, &change);
    }
    free(changes);
}

/* All that the active goes by, but for what it learns from agents. The caller frees it. */
static char *picture(struct model *subject)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct job *job;
    RB_FOREACH(job, job_tree, &subject->jobs) {
        fprintf(out, "job %lu %d %d %d %d %d:", job->id, job_state(job), job->is_settled,
                job->is_ready, LIST_EMPTY(&job->awaits), RB_EMPTY(&job->unfit));
        for (uint32_t index = 0; index < job->index_limit; index++)
            fprintf(out, " %d", job_task_state(job, index));
        fputc('\n', out);
    }
    RB_FOREACH(job, key_tree, &subject->keys)
        fprintf(out, "key %s %lu\n", job->key, job->id);
    RB_FOREACH(job, age_tree, &subject->settled)
        fprintf(out, "settled %lu\n", job->id);
    struct node *node;
    RB_FOREACH(node, node_tree, &subject->nodes)
        fprintf(out, "node %s %lu %lu %d %d\n", node->name, node->used.vcores,
                node->used.memory_bytes, node->draining, node->lost);
    fprintf(out, "%lu %lu %lu %lu\n", subject->capacity.vcores, subject->largest.vcores,
            subject->settled_tasks, subject->counters.last_job_id);
    fclose(out);
    return text;
}

static void require_same(struct model *a, struct model *b)
{
    char *first = picture(a), *second = picture(b);
    REQUIRE(strcmp(first, second) == 0);
    free(first);
    free(second);
}

static void end_term(void)
{
    struct node *node, *next;
    RB_FOREACH_SAFE(node, node_tree, &model->nodes, next)
        model_set_agent(model, node, NULL, "");
    model_unpark(model);
    while (!TAILQ_EMPTY(&model->unparking))
        job_set_parked(model, TAILQ_FIRST(&model->unparking), false);
}

/* The term either stores all that it did, or loses all since the last failover. */
static void fail_over(struct model **standby)
{
    end_term();
    if (below(3))
        converge(*standby, model);
    else
        converge(model, *standby);
    struct model *loaded = fixture_new_model();
    loaded->keep_finished = model->keep_finished;
    converge(loaded, model);
    require_same(model, loaded);
    require_same(model, *standby);
    fixture_free_model(*standby);
    *standby = model;
    model = loaded;
}

static void let_everything_finish(void)
{
    for (uint32_t number = 0; number < NODES; number++)
        nodes_set_draining(model, join_numbered(number, 3), false);
    for (advance(); model->task_counts[RM__STATE__RUNNING] > 0; advance()) {
        struct node *node;
        RB_FOREACH(node, node_tree, &model->nodes)
            while (node->task_count > 0)
                finish(LIST_FIRST(&node->tasks), RM__RESULT__OUTCOME__EXITED, 0);
    }
}

START_TEST(the_books_balance_and_every_job_ends)
{
    seed = _i;
    struct model *standby = fixture_new_model();
    model->keep_finished = standby->keep_finished = 10;
    for (int i = 0; i < STEPS; i++) {
        step();
        if (!below(100))
            fail_over(&standby);
        check_books();
    }
    let_everything_finish();
    check_books();
    ck_assert_uint_gt(model->counters.jobs_dropped, 0);
    ck_assert(RB_EMPTY(&model->open));

    model->keep_finished = 0;
    advance();
    ck_assert_uint_eq(HASH_COUNT(model->map->entries), NODES + 1);
    fixture_free_model(standby);
}
END_TEST

Suite *test_suite(void)
{
    TCase *books = tcase_create("books");
    tcase_add_checked_fixture(books, fixture_set_up, fixture_tear_down);
    tcase_add_loop_test(books, the_books_balance_and_every_job_ends, 0, SEEDS);
    Suite *suite = suite_create("model books");
    suite_add_tcase(suite, books);
    return suite;
}
