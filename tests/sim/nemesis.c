#include "tests/sim/nemesis.h"

#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "tests/sim/cast.h"
#include "tests/sim/oracle.h"
#include "tests/sim/rpc/wire.h"
#include "tests/sim/zookeeper/ensemble.h"

enum {
    MOST_STRIKES = 10,
    MOST_KINDS = 5,
};

enum target {
    AN_RM, /* mostly the one that leads */
    ANY_RM,
    A_NODE,
    A_SERVER,
};

struct fault {
    const char *name;
    enum target target;
    void (*strike)(int machine, uint64_t for_us);
};

static struct {
    const struct fault *kinds[MOST_KINDS];
    uint64_t kind_count, strikes_left;
    struct event next;
    bool in_ambush;
    uint64_t calm_at_us;
    uint64_t fuse_us[MACHINES]; /* how long a fuse's fault lasts */
    event_fn *on_calm;
} nemesis;

/* ---- Processes ------------------------------------------------------------------------------ */

static void keep_down(int machine, uint64_t for_us)
{
    cast.down_until_us[machine] = world.now_us + for_us;
    after(for_us, revive, NULL);
}

static void crash(int machine, uint64_t for_us)
{
    if (!cast.daemons[machine]->dead)
        process_kill(cast.daemons[machine]);
    keep_down(machine, for_us);
}

static void crash_all(int machine, uint64_t for_us)
{
    (void)machine;
    for (int rm = 0; rm < cast.rm_count; rm++)
        crash(rm, roll(for_us));
}

static void terminate(int machine, uint64_t for_us)
{
    process_terminate(cast.daemons[machine]);
    keep_down(machine, for_us);
}

static void freeze(int machine, uint64_t for_us)
{
    process_pause(cast.daemons[machine], for_us, true);
}

static void hang(int machine, uint64_t for_us)
{
    process_pause(cast.daemons[machine], for_us, false);
}

static void blow(void *arg)
{
    const struct process *process = arg;
    bool fatal = !one_in(3);
    trace("nemesis", "%s %s in the middle of a step", fatal ? "kills" : "freezes", process->name);
    if (fatal)
        reach(REACH_KILLED_MID_STEP);
    (fatal ? crash : freeze)(process->machine, nemesis.fuse_us[process->machine]);
}

static void light_fuse(int machine, uint64_t for_us)
{
    cast.daemons[machine]->fuse = (unsigned)spread(1, 16);
    cast.daemons[machine]->blow = blow;
    nemesis.fuse_us[machine] = for_us;
}

static void step_clock(int machine, uint64_t for_us)
{
    (void)for_us;
    cast.daemons[machine]->wall_skew_us = (int64_t)roll(MS(7200 * 1000));
}

/* ---- The network ---------------------------------------------------------------------------- */

static void cut_from(int machine, int first, int end, uint64_t for_us)
{
    uint64_t ways = 1 + roll(4); /* out, in, both, both */
    for (int other = first; other < end; other++) {
        if (ways != 2)
            network_cut(machine, other, for_us);
        if (ways != 1)
            network_cut(other, machine, for_us);
    }
}

static void cut_off(int machine, uint64_t for_us)
{
    cut_from(machine, 0, MACHINES, for_us);
}

static void cut_from_zookeeper(int machine, uint64_t for_us)
{
    cut_from(machine, FIRST_ZK, FIRST_ZK + ZK_SERVERS, for_us);
}

static void cut_from_rms(int machine, uint64_t for_us)
{
    cut_from(machine, FIRST_RM, FIRST_RM + MOST_RMS, for_us);
}

static void cut_from_callers(int machine, uint64_t for_us)
{
    cut_from(machine, FIRST_NODE, FIRST_NODE + MOST_NODES, for_us);
    cut_from(machine, DESK, DESK + 1, for_us);
}

static void reset_users(void *unused)
{
    (void)unused;
    for (int rm = 0; rm < cast.rm_count; rm++)
        wire_reset(DESK, rm);
}

/* The jobs may have run, and been dropped, by the time that they are sent again. */
static void lose_answers(int machine, uint64_t for_us)
{
    network_cut(machine, DESK, for_us);
    for (uint64_t jobs = 1 + roll(3); jobs > 0; jobs--)
        user_submit();
    after(for_us, reset_users, NULL);
}

static void depose_leader(void *unused)
{
    (void)unused;
    if (oracle_leader())
        ensemble_expire(oracle_leader()->machine);
}

/* By the time that they arrive, their resends may have run elsewhere, and the lead be back. */
static void delay_submissions(int machine, uint64_t for_us)
{
    network_cut(DESK, machine, for_us);
    for (uint64_t jobs = 1 + roll(3); jobs > 0; jobs--)
        user_submit();
    after(for_us / 16, depose_leader, NULL);
    after(for_us - for_us / 8, depose_leader, NULL);
}

/* To its peers, this is just what a crash looks like. */
static void firewall(int machine, uint64_t for_us)
{
    for (int other = 0; other < MACHINES; other++) {
        if (!one_in(4)) {
            network_refuse(other, machine, for_us);
            wire_reset(other, machine);
        }
    }
}

/* Nobody hears of it until the machine is back. */
static void power_off(int machine, uint64_t for_us)
{
    for (int other = 0; other < MACHINES; other++) {
        network_cut(machine, other, for_us);
        network_cut(other, machine, for_us);
    }
    crash(machine, for_us);
    if (machine >= FIRST_NODE)
        node_reboot(machine - FIRST_NODE);
}

/* ---- ZooKeeper ------------------------------------------------------------------------------ */

static void lag(int machine, uint64_t for_us)
{
    ensemble_lag(machine - FIRST_ZK, for_us);
}

static void restart_server(int machine, uint64_t for_us)
{
    ensemble_stop(machine - FIRST_ZK, for_us);
}

static void restart_ensemble(int machine, uint64_t for_us)
{
    (void)machine;
    for (int server = 0; server < ZK_SERVERS; server++)
        ensemble_stop(server, roll(for_us));
}

static void stall(int machine, uint64_t for_us)
{
    (void)machine;
    ensemble_stall(for_us);
}

static void trap(int machine, uint64_t for_us)
{
    (void)for_us;
    unsigned nth = (unsigned)spread(1, 4);
    ensemble_trap(machine, nth, !one_in(4));
}

static void trap_successor(int machine, uint64_t for_us)
{
    for (int rm = 0; rm < cast.rm_count; rm++)
        trap(rm, for_us);
    crash(machine, for_us);
}

static void expire(int machine, uint64_t for_us)
{
    (void)for_us;
    ensemble_expire(machine);
}

/* ---- The rest ------------------------------------------------------------------------------- */

static void promote(int machine, uint64_t for_us)
{
    (void)for_us;
    operator_promote(machine);
}

static void demote(int machine, uint64_t for_us)
{
    (void)for_us;
    operator_demote(machine);
}

static void kill_supervisor(int machine, uint64_t for_us)
{
    (void)for_us;
    node_kill_supervisor(machine - FIRST_NODE);
}

static void fill_disk(int machine, uint64_t for_us)
{
    node_fill_disk(machine - FIRST_NODE, for_us);
}

static const struct fault faults[] = {
    {"kill -9", AN_RM, crash},
    {"kill -9 every RM", AN_RM, crash_all},
    {"SIGTERM", AN_RM, terminate},
    {"power off", AN_RM, power_off},
    {"freeze", AN_RM, freeze},
    {"hang the loop", AN_RM, hang},
    {"light a fuse", ANY_RM, light_fuse},
    {"step the wall clock", AN_RM, step_clock},
    {"fail the health check", AN_RM, rm_sicken},
    {"cut off", AN_RM, cut_off},
    {"cut from ZooKeeper", AN_RM, cut_from_zookeeper},
    {"cut from the RMs", AN_RM, cut_from_rms},
    {"cut from its callers", AN_RM, cut_from_callers},
    {"lose its answers to submissions", AN_RM, lose_answers},
    {"delay submissions through two failovers", AN_RM, delay_submissions},
    {"reset and refuse connections", AN_RM, firewall},
    {"ask to take over", ANY_RM, promote},
    {"ask to step down", AN_RM, demote},
    {"expire the session", AN_RM, expire},
    {"shut out of ZooKeeper", AN_RM, ensemble_shut_out},
    {"trap a write", AN_RM, trap},
    {"kill -9, and trap the others' writes", AN_RM, trap_successor},
    {"lag", A_SERVER, lag},
    {"cut from the RMs", A_SERVER, cut_from_rms},
    {"restart", A_SERVER, restart_server},
    {"restart every server", A_SERVER, restart_ensemble},
    {"stall every write", A_SERVER, stall},
    {"kill -9", A_NODE, crash},
    {"light a fuse", A_NODE, light_fuse},
    {"power off", A_NODE, power_off},
    {"freeze", A_NODE, freeze},
    {"cut from the RMs", A_NODE, cut_from_rms},
    {"kill a supervisor", A_NODE, kill_supervisor},
    {"fill the disk", A_NODE, fill_disk},
};

/* ---- When and where ------------------------------------------------------------------------- */

static int choose(enum target target)
{
    if (target == A_SERVER)
        return FIRST_ZK + (int)roll(ZK_SERVERS);
    if (target == A_NODE)
        return FIRST_NODE + (int)roll(cast.node_count);
    if (target == AN_RM && oracle_leader() && !one_in(4))
        return oracle_leader()->machine;
    return (int)roll(cast.rm_count);
}

/* A blip, or about long enough for a challenge, or for a session to expire. */
static uint64_t choose_length_us(void)
{
    const struct config *config = &cast.config;
    if (one_in(3))
        return spread(100, MS(100));
    uint64_t span_us =
        MS(one_in(3) ? config->zookeeper.session_timeout_ms
                     : config->ha.suspect_after_ms + config->ha.challenge_timeout_ms);
    return span_us / 2 + roll(span_us + span_us / 2);
}

static void cue(void *unused)
{
    (void)unused;
    if (one_in(3))
        operator_ask(choose(one_in(2) ? AN_RM : ANY_RM));
    else
        user_act();
}

static void become_calm(void *unused)
{
    for (int machine = 0; machine < MACHINES; machine++) {
        ensemble_trap(machine, 0, false);
        if (cast.daemons[machine])
            cast.daemons[machine]->fuse = 0;
    }
    trace("nemesis", "rests");
    nemesis.on_calm(unused);
}

static void strike(void *unused)
{
    const struct fault *fault = nemesis.kinds[roll(nemesis.kind_count)];
    int machine = choose(fault->target);
    uint64_t for_us = choose_length_us();
    trace("nemesis", "%s: %s, for %.1f ms", machine_names[machine], fault->name,
          (double)for_us / 1000);
    fault->strike(machine, for_us);
    nemesis.calm_at_us = MAX(nemesis.calm_at_us, world.now_us + for_us);
    after(roll(for_us), cue, NULL);

    if (--nemesis.strikes_left == 0) {
        after(nemesis.calm_at_us - world.now_us, become_calm, unused);
    } else if (one_in(4)) {
        after_steps(spread(1, 64), strike, NULL);
    } else {
        nemesis.in_ambush = one_in(3);
        event_set(&nemesis.next, world.now_us + roll(for_us + for_us / 2));
    }
}

/* Gives the cluster something to do, and strikes at some step of its doing it. */
static void provoke(void *unused)
{
    nemesis.in_ambush = false;
    event_cancel(&nemesis.next);
    for (uint64_t cues = roll(3); cues > 0; cues--)
        cue(unused);
    after_steps(spread(1, 128), strike, NULL);
}

void nemesis_on_win(void)
{
    if (nemesis.in_ambush)
        provoke(NULL);
}

void nemesis_begin(event_fn *on_calm)
{
    memset(&nemesis, 0, sizeof nemesis);
    nemesis.on_calm = on_calm;
    nemesis.strikes_left = 1 + roll(MOST_STRIKES);
    nemesis.kind_count = 1 + roll(MOST_KINDS);
    for (uint64_t i = 0; i < nemesis.kind_count; i++)
        nemesis.kinds[i] = &faults[roll(COUNT_OF(faults))];
    nemesis.next.fire = provoke;
    event_set(&nemesis.next, world.now_us + (one_in(8) ? roll(MS(10)) : MS(30) + roll(MS(100))));
    after(0, cue, NULL);
}
