#include "tests/sim/scenario.h"

#include <inttypes.h>

#include "rm/config/key.h"
#include "tests/sim/cast.h"
#include "tests/sim/nemesis.h"
#include "tests/sim/oracle.h"
#include "tests/sim/rpc/wire.h"
#include "tests/sim/store_scale.h"
#include "tests/sim/truth.h"
#include "tests/sim/zookeeper/ensemble.h"

#define TICK_US MS(25)
#define HEALING_US MS(30 * 1000)

struct cast cast;
size_t journal_slack_bytes, batch_target_bytes;

static uint64_t heal_by_us; /* 0: faults go on */

/* ---- The cluster ---------------------------------------------------------------------------- */

static void draw_cluster(void)
{
    static struct config_queue queue = {"default", 1};
    static struct config_rm rms[MOST_RMS];
    for (int rm = 0; rm < MOST_RMS; rm++) {
        char *name = (char *)machine_names[rm];
        rms[rm] = (struct config_rm){name, .address = {name, name, (uint16_t)rm}};
    }
    cast = (struct cast){.config = {.cluster.id = "sim",
                                    .zookeeper.servers = "zk1,zk2,zk3",
                                    .rms = rms,
                                    .jobs = {.max_queued = MOST_JOBS, .max_bytes = 1 << 20},
                                    .queues = &queue,
                                    .queue_count = 1}};
    struct config *config = &cast.config;
    config->rm_count = cast.rm_count = one_in(16) ? 1 : 2 + one_in(3);
    cast.node_count = 1 + one_in(3);
    config->zookeeper.session_timeout_ms = spread(400, 3200);
    config->ha.automatic_failover = !one_in(16);
    config->ha.suspect_after_ms = spread(128, 512);
    config->ha.challenge_timeout_ms = spread(16, 512);
    config->ha.health_command = one_in(4) ? "check" : NULL;
    config->ha.health_interval_ms = spread(128, 512);
    config->node.lost_after_ms = one_in(4) ? spread(512, 2048) : 5 * 60 * 1000;
    config->jobs.keep_finished = one_in(3) ? 1 + (uint32_t)roll(2) : MOST_JOBS;
    journal_slack_bytes = spread(1, 64) * ZNODE_OVERHEAD_BYTES;
    batch_target_bytes = spread(64, 16 * 1024);
    trace("cluster",
          "%d RMs%s, %d nodes; session %" PRIu64 " ms, suspect %" PRIu64 " ms, challenge %" PRIu64
          " ms, lost after %" PRIu64 " ms; keeps %u jobs",
          cast.rm_count, config->ha.automatic_failover ? "" : " (manual)", cast.node_count,
          config->zookeeper.session_timeout_ms, config->ha.suspect_after_ms,
          config->ha.challenge_timeout_ms, config->node.lost_after_ms, config->jobs.keep_finished);
}

static void format_store(void)
{
    struct secret key;
    key_load(NULL, &key, NULL);
    struct zkha_cluster cluster = key_zkha_cluster(&cast.config, &key);
    struct zkha_error error;
    require(zkha_format(&cluster, false, NULL, 0, 10000, &error) == ZKHA_OK, "%s", error.message);
}

static void revive_one(int machine, void (*main)(void))
{
    const struct process *last = cast.daemons[machine];
    if ((!last || last->dead) && world.now_us >= cast.down_until_us[machine])
        cast.daemons[machine] = process_spawn(machine_names[machine], machine, main);
}

void revive(void *unused)
{
    (void)unused;
    for (int rm = 0; rm < cast.rm_count; rm++)
        revive_one(FIRST_RM + rm, rm_main);
    for (int node = 0; node < cast.node_count; node++)
        revive_one(FIRST_NODE + node, node_main);
}

/* ---- Healing -------------------------------------------------------------------------------- */

static const char *jobs_unrest(void)
{
    for (uint64_t id = 1; id <= truth.last_job_id; id++) {
        const struct true_job *job = truth_job(id);
        if (!job->dropped && !job->ended_step)
            return "a job has not ended";
        for (int index = 0; index < MOST_TASKS; index++)
            if (!job->dropped && job->tasks[index].state == RM__STATE__RUNNING)
                return "a task is stored as running";
    }
    return NULL;
}

static void see_if_healed(void)
{
    static const char *(*const parts[])(void) = {rms_unrest, users_unrest, jobs_unrest,
                                                 nodes_unrest};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        const char *unrest = parts[i]();
        require(!unrest || world.now_us < heal_by_us, "promise 5: long after the last fault, %s",
                unrest);
        if (unrest)
            return;
    }
    rms_check_books();
    trace("cluster", "is at rest");
    world.over = true;
}

/* Stands in for a service manager and, without automatic failover, for an operator. */
static void tick(void *unused)
{
    after(TICK_US, tick, NULL);
    revive(unused);
    if (!cast.config.ha.automatic_failover && !rms_have_active() && one_in(4))
        operator_promote((int)roll(cast.rm_count));
    if (heal_by_us)
        see_if_healed();
}

static void on_calm(void *unused)
{
    (void)unused;
    heal_by_us = world.now_us + HEALING_US;
    user_submit();
}

/* ---- A run ---------------------------------------------------------------------------------- */

void scenario_begin(uint64_t seed)
{
    world_begin(seed);
    network_begin();
    wire_begin();
    ensemble_begin();
}

void scenario_run(uint64_t seed)
{
    scenario_begin(seed);
    trace("seed", "%" PRIu64, seed);
    draw_cluster();
    oracle_begin(cast.config.cluster.id, cast.config.node.lost_after_ms, nemesis_on_win);
    process_run("format", DESK, format_store);

    heal_by_us = 0;
    rms_begin();
    nodes_begin();
    users_begin();
    tick(NULL);
    nemesis_begin(on_calm);
    while (!world.over)
        world_step();
}
