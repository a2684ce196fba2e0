/* The seeded simulation. docs/testing.md says what it covers. */
#include <getopt.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "rm/base/units.h"
#include "tests/sim/scenario.h"
#include "tests/sim/world/world.h"
#include "tests/sim/zookeeper/cases.h"

enum {
    MAX_JOBS = 256,
    /* Fewer runs than this may miss something rare by chance. */
    RUNS_TO_REACH_ALL = 4000,
};

static const char usage[] =
    "usage: tests/run sim [--seed N] [--runs N] [--jobs N] [--trace]\n"
    "\n"
    "  --seed N   the first run's seed; each later run has the next (default: a random one)\n"
    "  --runs N   how many (default: 1 with --seed, else 10000)\n"
    "  --jobs N   how many processes share them (default: one for each core)\n"
    "  --trace    print all that happens\n"
    "\n"
    "  --zookeeper-cases   print the model's answers to the cases that it shares with ZooKeeper\n";

struct options {
    int64_t seed, runs, jobs;
};

/* Shared with the parent, which can then name the seed however a worker dies. */
struct worker {
    pid_t pid;
    uint64_t seed;
    bool finished;
    uint64_t runs, steps, simulated_us;
    double cpu_seconds;
    uint64_t counts[REACH_COUNT], runs_with[REACH_COUNT];
};

struct board {
    atomic_int_least64_t runs_begun;
    struct worker workers[MAX_JOBS];
};

static void work(const struct options *options, struct board *board, struct worker *worker)
{
    for (int64_t run; (run = board->runs_begun++) < options->runs;) {
        worker->seed = (uint64_t)options->seed + (uint64_t)run;
        scenario_run(worker->seed);
        worker->runs++;
        worker->steps += world.step;
        worker->simulated_us += world.now_us;
        for (int i = 0; i < REACH_COUNT; i++) {
            worker->counts[i] += world.reached[i];
            worker->runs_with[i] += world.reached[i] > 0;
        }
    }
    worker->cpu_seconds = (double)clock() / CLOCKS_PER_SEC;
    worker->finished = true;
}

/* After a failure, the other workers finish the run that they are in. */
static bool await_workers(const struct options *options, struct board *board)
{
    bool passed = true;
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        const struct worker *worker = board->workers;
        while (worker->pid != pid)
            worker++;
        if (status == 0)
            continue;
        passed = false;
        board->runs_begun = options->runs;
        if (WIFSIGNALED(status))
            printf("A worker died: %s\n", strsignal(WTERMSIG(status)));
        if (worker->finished)
            printf("FAILED on exit, after every run had passed\n");
        else
            printf("FAILED: tests/run sim --seed %" PRIu64 " --trace\n", worker->seed);
    }
    return passed;
}

static bool summarize(const struct options *options, const struct board *board)
{
#define REACH_TEXT(name, text) text,
    static const char *const texts[] = {REACHES(REACH_TEXT)};
    struct worker all = {0};
    for (const struct worker *one = board->workers; one < board->workers + options->jobs; one++) {
        all.runs += one->runs;
        all.cpu_seconds += one->cpu_seconds;
        all.steps += one->steps;
        all.simulated_us += one->simulated_us;
        for (int i = 0; i < REACH_COUNT; i++) {
            all.counts[i] += one->counts[i];
            all.runs_with[i] += one->runs_with[i];
        }
    }
    bool reached_all = true;
    printf("%10s %10s\n", "times", "in runs");
    for (int i = 0; i < REACH_COUNT; i++) {
        bool missed = all.counts[i] == 0 && all.runs >= RUNS_TO_REACH_ALL;
        printf("%10" PRIu64 " %10" PRIu64 "  %s%s\n", all.counts[i], all.runs_with[i], texts[i],
               missed ? ": FAILED, as no run reached it" : "");
        reached_all &= !missed;
    }
    printf("%" PRIu64 " runs from seed %" PRId64 ", with no violation: %" PRIu64
           " steps, %.0f simulated seconds, %.1f CPU seconds\n",
           all.runs, options->seed, all.steps, (double)all.simulated_us / 1e6, all.cpu_seconds);
    return reached_all;
}

static int simulate(const struct options *options)
{
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(board != MAP_FAILED, "out of memory");
    for (struct worker *worker = board->workers; worker < board->workers + options->jobs;
         worker++) {
        pid_t pid = fork();
        require(pid >= 0, "cannot start a worker");
        if (pid == 0) {
            work(options, board, worker);
            return 0;
        }
        worker->pid = pid;
    }
    return await_workers(options, board) && (world.tracing || summarize(options, board)) ? 0 : 1;
}

static bool take_number(int64_t least, int64_t most, int64_t *value)
{
    struct error error;
    if (parse_integer(optarg, least, most, value, &error))
        return true;
    fprintf(stderr, "sim: %s\n", error.message);
    return false;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},
        {"runs", required_argument, NULL, 'r'},
        {"jobs", required_argument, NULL, 'j'},
        {"trace", no_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {"zookeeper-cases", no_argument, NULL, 'z'},
        {0},
    };
    struct options options = {.seed = -1, .jobs = MIN(sysconf(_SC_NPROCESSORS_ONLN), MAX_JOBS)};
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash loses none of the trace */
    bool valid = true;
    for (int option; valid && (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 's':
            valid = take_number(0, INT64_MAX / 2, &options.seed);
            break;
        case 'r':
            valid = take_number(1, INT64_MAX / 2, &options.runs);
            break;
        case 'j':
            valid = take_number(1, MAX_JOBS, &options.jobs);
            break;
        case 't':
            world.tracing = true;
            break;
        case 'z':
            zookeeper_cases_simulate();
            return 0;
        case 'h':
            fputs(usage, stdout);
            return 0;
        default:
            valid = false;
        }
    }
    if (!valid || optind < argc) {
        fputs(usage, stderr);
        return 2;
    }
    if (!options.runs)
        options.runs = options.seed < 0 ? 10000 : 1;
    if (options.seed < 0)
        options.seed = arc4random();
    options.jobs = world.tracing ? 1 : MIN(options.jobs, options.runs);
    return simulate(&options);
}
