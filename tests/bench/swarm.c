/* swarm CONFIG COUNT: that many agents in one process, each with its own connections, speaking the
 * real protocol. They run nothing, and report at once that each task succeeded. Whenever all have
 * registered with one active, it prints that epoch and the time in milliseconds on
 * CLOCK_MONOTONIC. */
#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "rm/base/alloc.h"
#include "rm/rpc/client.h"
#include "rm/rpc/methods.h"

enum {
    WATCH_HOLD_MS = 60 * 1000, /* as in minirm-node */
    PATIENCE_MS = 30 * 1000,
    OPENED_AT_ONCE = 100,
    VCORES = 64,
};

struct agent {
    struct rpc_client *client;
    size_t number;
    uint64_t epoch;
    uint64_t session;
    uint32_t hold_ms;
};

static struct {
    struct rpc_client_options options;
    struct agent *agents;
    size_t count;
    size_t opened;
    uint64_t epoch;
    size_t registered; /* in that epoch */
} swarm;

static void enrol(struct agent *agent);
static void open_next(void);
static void poll_for_orders(struct agent *agent);

/* If it failed, so does the poll, and the next session brings the same launches again. */
static void on_reported(void *arg, const struct rpc_result *result)
{
    (void)arg, (void)result;
}

static void report_success(struct agent *agent, const Rm__Orders *orders)
{
    Rm__Result results[VCORES], *pointers[VCORES];
    Rm__ReportRequest request = RM__REPORT_REQUEST__INIT;
    request.session = agent->session;
    request.results = pointers;
    request.n_results = orders->n_launches;
    assert(orders->n_launches <= VCORES);
    for (size_t i = 0; i < orders->n_launches; i++) {
        rm__result__init(&results[i]);
        results[i].id = orders->launches[i]->id;
        results[i].outcome = RM__RESULT__OUTCOME__EXITED;
        pointers[i] = &results[i];
    }
    rpc_client_call(agent->client, &rpc_report, &request,
                    (struct rpc_call_options){PATIENCE_MS, .once = true}, on_reported, NULL);
}

static void on_orders(void *arg, const struct rpc_result *result)
{
    struct agent *agent = arg;
    const Rm__Orders *orders = result->reply;
    if (result->code == RPC_NO_SESSION)
        enrol(agent);
    if (result->code != RPC_OK)
        return;
    poll_for_orders(agent);
    if (orders->n_launches > 0)
        report_success(agent, orders);
}

static void poll_for_orders(struct agent *agent)
{
    Rm__PollRequest request = RM__POLL_REQUEST__INIT;
    request.session = agent->session;
    rpc_client_call(agent->client, &rpc_poll, &request,
                    (struct rpc_call_options){PATIENCE_MS, agent->hold_ms, .once = true}, on_orders,
                    agent);
}

static void count_in(struct agent *agent, uint64_t epoch)
{
    if (agent->epoch == 0)
        open_next();
    if (epoch > swarm.epoch) {
        swarm.epoch = epoch;
        swarm.registered = 0;
    }
    if (epoch == swarm.epoch && agent->epoch != epoch && ++swarm.registered == swarm.count)
        printf("%" PRIu64 " %.3f\n", epoch, (double)uv_hrtime() / 1e6);
    agent->epoch = epoch;
}

static void on_registered(void *arg, const struct rpc_result *result)
{
    struct agent *agent = arg;
    const Rm__RegisterReply *reply = result->reply;
    if (result->code != RPC_OK)
        return;
    count_in(agent, reply->epoch);
    agent->session = reply->session;
    agent->hold_ms = reply->hold_ms;
    poll_for_orders(agent);
}

static void enrol(struct agent *agent)
{
    const Rm__ActiveHint *active = rpc_client_active(agent->client);
    if (!active)
        return;
    char name[32];
    snprintf(name, sizeof name, "swarm%zu", agent->number);
    Rm__RegisterRequest request = RM__REGISTER_REQUEST__INIT;
    request.name = name;
    request.incarnation = agent->number + 1;
    request.store_id = active->store_id;
    request.vcores = VCORES;
    rpc_client_call(agent->client, &rpc_register, &request,
                    (struct rpc_call_options){PATIENCE_MS, .once = true}, on_registered, agent);
}

static void on_active(void *arg, const Rm__ActiveHint *active)
{
    if (active)
        enrol(arg);
}

static void open_next(void)
{
    if (swarm.opened == swarm.count)
        return;
    struct agent *agent = &swarm.agents[swarm.opened];
    agent->number = swarm.opened++;
    swarm.options.arg = agent;
    agent->client = rpc_client_open(uv_default_loop(), &swarm.options);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: swarm CONFIG COUNT"};
    swarm.options =
        (struct rpc_client_options){.watch_hold_ms = WATCH_HOLD_MS, .on_active = on_active};
    if (argc != 3 || !(swarm.options.config = config_load(argv[1], &error)) ||
        !credential_load(swarm.options.config, &swarm.options.credential, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_USAGE;
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);

    swarm.count = strtoul(argv[2], NULL, 10);
    swarm.agents = xcalloc(swarm.count, sizeof *swarm.agents);
    for (int i = 0; i < OPENED_AT_ONCE; i++)
        open_next();
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
