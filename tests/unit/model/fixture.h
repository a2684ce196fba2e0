/* A model on a plain map, with agents that only take note of their orders. */
#ifndef TESTS_UNIT_MODEL_FIXTURE_H
#define TESTS_UNIT_MODEL_FIXTURE_H

#include <uthash.h>

#include "rm/model/model.h"
#include "tests/unit/suite.h"

#define GIB (UINT64_C(1) << 30)

struct stored {
    UT_hash_handle hh;
    struct zkha_change change;
};

struct zkha_map {
    struct stored *entries;
    struct model *model;
};

struct orders_seen {
    unsigned launches;
    unsigned kills;
};

extern struct model *model;
extern struct orders_seen orders;

/* Queues: default and light of weight 1, and heavy of weight 3. */
struct model *fixture_new_model(void);
void fixture_free_model(struct model *victim);
void fixture_set_up(void);
void fixture_tear_down(void);

/* Changes the map, and tells its model. */
void map_apply(struct zkha_map *map, const struct zkha_change *change);

/* A one-task job of one vcore, in the default queue. */
Rm__JobSpec small_spec(void);
uint64_t submit(const Rm__JobSpec *spec);
Rm__RegisterRequest agent_named(const char *name, uint32_t vcores);
struct node *join(const Rm__RegisterRequest *request);
struct node *add_node(const char *name, uint32_t vcores);
void finish(struct task *task, Rm__Result__Outcome outcome, int exit_code);
/* Does all that the active would, until nothing is due. */
void advance(void);

#endif
