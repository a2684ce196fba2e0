/* The one configuration file, which every program reads. Paths in it come out absolute. */
#ifndef RM_CONFIG_CONFIG_H
#define RM_CONFIG_CONFIG_H

#include <stddef.h>
#include <stdint.h>

#include "rm/config/address.h"

struct config_rm {
    char *id;
    struct address address;
    struct address http;
    struct address yarn;
};

struct config_queue {
    char *name;
    uint32_t weight;
};

enum yarn_right {
    YARN_ALLOW_READ = 1 << 0,
    YARN_ALLOW_SUBMIT = 1 << 1,
    YARN_ALLOW_ADMIN = 1 << 2,
};

/* A service that minirm-zkfc guards. */
struct config_zkfc {
    char *name;
    char *health_command;
    char *promote_command;
    char *demote_command;
    char *fence_command;
    char *follow_command; /* NULL: none */
    char *watch_command;  /* likewise */
    uint64_t health_interval_ms;
    uint64_t command_timeout_ms;
    struct address http;
};

struct config {
    char *path;
    char *directory;
    struct {
        char *id;
        char *key_file;
    } cluster;
    struct {
        char *servers; /* "host:port,host:port" */
        uint64_t session_timeout_ms;
        char *acl; /* NULL: only holders of the cluster key */
    } zookeeper;
    struct config_rm *rms;
    size_t rm_count; /* may be 0: see config_require_rms() */
    struct {
        char *hosts; /* "name,name"; NULL: none */
    } http;
    struct {
        unsigned allow; /* enum yarn_right */
    } yarn;
    struct {
        bool automatic_failover;
        uint64_t suspect_after_ms;     /* unanswered pings, before a challenge */
        uint64_t challenge_timeout_ms; /* an unanswered challenge, before a takeover */
        char *health_command;          /* NULL: none */
        uint64_t health_interval_ms;
        uint64_t health_timeout_ms;
    } ha;
    struct {
        char *work_dir;
        char *run_as;          /* NULL: not set */
        uint32_t vcores;       /* 0: what the machine has */
        uint64_t memory_bytes; /* 0: what the machine has */
        uint64_t lost_after_ms;
        uint64_t kill_grace_ms;
    } node;
    struct {
        uint32_t keep_finished;
        uint32_t max_queued;
        uint64_t max_bytes;
    } jobs;
    struct config_queue *queues; /* always has "default" */
    size_t queue_count;
    struct config_zkfc *services;
    size_t service_count;
};

/* Loads `path` (from --config). If that is NULL: $MINIRM_CONFIG, else the local cluster's or the
 * system's file, whichever exists. Returns NULL on error, which is then an EXIT_USAGE. */
struct config *config_load(const char *path, struct error *error);
void config_free(struct config *config); /* NULL is fine */

/* For a command that needs the file: runs `body` with it. Returns the exit status. */
struct args;
int config_run(const struct args *args,
               int (*body)(const struct args *args, const struct config *config));

/* As config_load(), from lines that were read or made already. */
struct ini_file;
struct config *config_parse(const struct ini_file *file, struct error *error);

/* For a program that talks to RMs: a file need not name any. */
bool config_require_rms(const struct config *config, struct error *error);

/* Names match in any letter case, so go on with the spelling in the result. Both return NULL if
 * there is none; the first then says which RMs there are. */
const struct config_rm *config_find_rm(const struct config *config, const char *id,
                                       struct error *error);
const struct config_queue *config_find_queue(const struct config *config, const char *name);

/* Returns NULL, and says which services there are, if none has this name. */
const struct config_zkfc *config_find_service(const struct config *config, const char *name,
                                              struct error *error);

#endif
