#include "rm/config/settings.h"

#include "rm/base/alloc.h"
#include "rm/base/limits.h"

#define SECOND 1000ULL
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

#define IN_CONFIG(field) offsetof(struct config, field)
#define IN_RM(field) offsetof(struct config_rm, field)
#define IN_ZKFC(field) offsetof(struct config_zkfc, field)
#define IN_QUEUE(field) offsetof(struct config_queue, field)

static const struct setting cluster_settings[] = {
    {"id", SETTING_NAME, IN_CONFIG(cluster.id), .required = true,
     .help = "The cluster's name in ZooKeeper."},
    {"key-file", SETTING_PATH, IN_CONFIG(cluster.key_file), .initial = "cluster.key",
     .help = "The cluster key, from `minirm key create`."},
    {0},
};

static const struct setting zookeeper_settings[] = {
    {"servers", SETTING_SERVERS, IN_CONFIG(zookeeper.servers), .required = true,
     .help = "The ensemble, as `host:port,host:port`. A missing port is 2181."},
    {"session-timeout", SETTING_DURATION, IN_CONFIG(zookeeper.session_timeout_ms), .initial = "10s",
     .min = 100, .max = HOUR,
     .help = "How long an active carries on without ZooKeeper. The servers may narrow it."},
    {"acl", SETTING_ACL, IN_CONFIG(zookeeper.acl),
     .help = "Who may use the znodes, as `scheme:id:rwcda,...`. Unset: only holders of the key."},
    {0},
};

static const struct setting rm_settings[] = {
    {"address", SETTING_ADDRESS, IN_RM(address), .required = true,
     .help = "Where this RM listens, and where clients, agents and other RMs reach it."},
    {"http", SETTING_ADDRESS, IN_RM(http),
     .help = "Where it serves the live page, metrics and REST. Unset: nowhere."},
    {"yarn", SETTING_ADDRESS, IN_RM(yarn),
     .help = "Where it serves stock Hadoop clients. Unset: nowhere."},
    {0},
};

static const struct setting http_settings[] = {
    {"hosts", SETTING_LIST, IN_CONFIG(http.hosts),
     .help = "More names that HTTP answers to, such as a load balancer's."},
    {0},
};

static const char *const yarn_rights[] = {"read", "submit", "admin"};

static const struct setting yarn_settings[] = {
    {"allow", SETTING_WORDS, IN_CONFIG(yarn.allow), .initial = "read", .words = yarn_rights,
     .word_count = COUNT_OF(yarn_rights),
     .help = "What anyone who reaches a `yarn` port may do: `read`, `submit`, `admin`."},
    {0},
};

static const struct setting ha_settings[] = {
    {"automatic-failover", SETTING_BOOLEAN, IN_CONFIG(ha.automatic_failover), .initial = "true",
     .help = "If false, an RM goes active only when an operator says so."},
    {"suspect-after", SETTING_DURATION, IN_CONFIG(ha.suspect_after_ms), .initial = "100ms",
     .min = 10, .max = HOUR,
     .help = "How long pings go unanswered before a standby challenges the active."},
    {"challenge-timeout", SETTING_DURATION, IN_CONFIG(ha.challenge_timeout_ms), .initial = "200ms",
     .min = 10, .max = HOUR,
     .help = "How long a challenge goes unanswered before the standby takes over."},
    {"health-command", SETTING_COMMAND, IN_CONFIG(ha.health_command),
     .help = "A shell command. While it fails, the RM is unhealthy."},
    {"health-interval", SETTING_DURATION, IN_CONFIG(ha.health_interval_ms), .initial = "1s",
     .min = 10, .max = DAY, .help = "The pause between two health checks."},
    {"health-timeout", SETTING_DURATION, IN_CONFIG(ha.health_timeout_ms), .initial = "30s",
     .min = 10, .max = DAY, .help = "A health check that takes longer has failed."},
    {0},
};

static const struct setting node_settings[] = {
    {"work-dir", SETTING_PATH, IN_CONFIG(node.work_dir), .initial = "/var/lib/minirm",
     .help = "Where an agent keeps its records and its tasks' output."},
    {"run-as", SETTING_TEXT, IN_CONFIG(node.run_as),
     .help = "The user that tasks run as. Required of an agent that runs as root."},
    {"vcores", SETTING_COUNT, IN_CONFIG(node.vcores), .min = 1, .max = MAX_VCORES,
     .help = "The vcores that an agent offers. Unset: what the machine has."},
    {"memory", SETTING_SIZE, IN_CONFIG(node.memory_bytes),
     .help = "The memory that an agent offers. Unset: what the machine has."},
    {"lost-after", SETTING_DURATION, IN_CONFIG(node.lost_after_ms), .initial = "5m", .min = 100,
     .max = 30 * DAY, .help = "How long a node may be out of touch before its tasks are lost."},
    {"kill-grace", SETTING_DURATION, IN_CONFIG(node.kill_grace_ms), .initial = "10s", .max = DAY,
     .help = "How long a task has between SIGTERM and SIGKILL."},
    {0},
};

static const struct setting jobs_settings[] = {
    {"keep-finished", SETTING_COUNT, IN_CONFIG(jobs.keep_finished), .initial = "100000", .min = 1,
     .max = 100000000, .help = "How many finished jobs are kept. The oldest go first."},
    {"max-queued", SETTING_COUNT, IN_CONFIG(jobs.max_queued), .initial = "2000000", .min = 1,
     .max = 100000000, .help = "How many unfinished jobs there may be. More are refused."},
    {"max-size", SETTING_SIZE, IN_CONFIG(jobs.max_bytes), .initial = "256M",
     .help = "How much the unfinished jobs' commands and environments may take. More are refused. "
             "Finished jobs may take as much again."},
    {0},
};

static const struct setting queue_settings[] = {
    {"weight", SETTING_COUNT, IN_QUEUE(weight), .initial = "1", .min = 1, .max = 1000000,
     .help = "This queue's share of a busy cluster, against the other queues' weights."},
    {0},
};

static const struct setting zkfc_settings[] = {
    {"health-command", SETTING_COMMAND, IN_ZKFC(health_command), .required = true,
     .help = "Exits 0: active; 10: a standby fit to promote; 11: a standby not fit; else: sick."},
    {"promote-command", SETTING_COMMAND, IN_ZKFC(promote_command), .required = true,
     .help = "Makes this copy of the service the active one."},
    {"demote-command", SETTING_COMMAND, IN_ZKFC(demote_command), .required = true,
     .help = "Succeeds once this copy is surely not active."},
    {"fence-command", SETTING_COMMAND, IN_ZKFC(fence_command), .required = true,
     .help = "Succeeds once the copy `$ZKFC_TARGET` is surely not active."},
    {"follow-command", SETTING_COMMAND, IN_ZKFC(follow_command),
     .help = "Makes this copy a replica of the new active, `$ZKFC_TARGET`."},
    {"watch-command", SETTING_COMMAND, IN_ZKFC(watch_command),
     .help = "Waits for the active copy to die. When it ends, health is checked at once."},
    {"health-interval", SETTING_DURATION, IN_ZKFC(health_interval_ms), .initial = "1s", .min = 10,
     .max = DAY, .help = "The pause between two health checks."},
    {"command-timeout", SETTING_DURATION, IN_ZKFC(command_timeout_ms), .initial = "30s", .min = 10,
     .max = DAY, .help = "A command that takes longer is killed, and has failed."},
    {"http", SETTING_ADDRESS, IN_ZKFC(http),
     .help = "Where the sidecar serves `/isActive` and `/health`. Unset: nowhere."},
    {0},
};

const struct section config_sections[] = {
    {"cluster", .settings = cluster_settings},
    {"zookeeper", .settings = zookeeper_settings},
    {"rm", rm_settings, "ID", IN_CONFIG(rms), IN_CONFIG(rm_count), sizeof(struct config_rm),
     MAX_RMS},
    {"http", .settings = http_settings},
    {"yarn", .settings = yarn_settings},
    {"ha", .settings = ha_settings},
    {"node", .settings = node_settings},
    {"jobs", .settings = jobs_settings},
    {"queue", queue_settings, "NAME", IN_CONFIG(queues), IN_CONFIG(queue_count),
     sizeof(struct config_queue), MAX_QUEUES},
    {"zkfc", zkfc_settings, "NAME", IN_CONFIG(services), IN_CONFIG(service_count),
     sizeof(struct config_zkfc), MAX_SERVICES},
    {0},
};
