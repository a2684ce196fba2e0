/* floor SERVERS TRIALS: what a crash failover costs with nothing but ZooKeeper.
 *
 * A child holds a lock and a socket, and is killed. Its rival sees the socket close, and makes the
 * writes that minirm makes: the winning multi, the root's ACL, and one fenced multi. It prints the
 * milliseconds from the kill to the last reply, a line for each trial. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>
#include <zookeeper/zookeeper.h>

enum {
    RECORD_BYTES = 200,
    SETTLE_US = 200 * 1000
};

static void must(int code)
{
    if (code != ZOK) {
        fprintf(stderr, "floor: %s\n", zerror(code));
        exit(EXIT_FAILURE);
    }
}

static void create(zhandle_t *zk, const char *path, int flags)
{
    int code = zoo_create(zk, path, "", 0, &ZOO_OPEN_ACL_UNSAFE, flags, NULL, 0);
    must(code == ZNODEEXISTS ? ZOK : code);
}

static void create_op(zoo_op_t *op, const char *path, int size, int flags)
{
    static const char data[RECORD_BYTES];
    zoo_create_op_init(op, path, data, size, &ZOO_OPEN_ACL_UNSAFE, flags, NULL, 0);
}

static void take_over(zhandle_t *zk)
{
    zoo_op_t ops[4];
    zoo_op_result_t results[4];
    struct Stat stat;
    zoo_set_op_init(&ops[0], "/floor/epoch", "", 0, -1, &stat);
    zoo_delete_op_init(&ops[1], "/floor/lock", -1);
    create_op(&ops[2], "/floor/lock", 0, ZOO_EPHEMERAL);
    must(zoo_multi(zk, 3, ops, results));

    must(zoo_set_acl(zk, "/floor", -1, &ZOO_OPEN_ACL_UNSAFE));

    zoo_check_op_init(&ops[0], "/floor/epoch", stat.version);
    create_op(&ops[1], "/floor/fence", 0, 0);
    create_op(&ops[2], "/floor/batch", RECORD_BYTES, 0);
    zoo_delete_op_init(&ops[3], "/floor/fence", -1);
    must(zoo_multi(zk, 4, ops, results));
}

static double trial(zhandle_t *zk, char *program, char *servers)
{
    int link[2];
    pid_t holder;
    char byte;
    posix_spawn_file_actions_t actions;
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, link[1], STDIN_FILENO);
    if (posix_spawn(&holder, program, &actions, NULL, (char *[]){program, servers, NULL}, environ))
        must(ZSYSTEMERROR);
    posix_spawn_file_actions_destroy(&actions);
    close(link[1]);
    must(read(link[0], &byte, 1) == 1 ? ZOK : ZSYSTEMERROR);
    usleep(SETTLE_US);

    uint64_t start = uv_hrtime();
    kill(holder, SIGKILL);
    must(read(link[0], &byte, 1) <= 0 ? ZOK : ZSYSTEMERROR);
    take_over(zk);
    double ms = (double)(uv_hrtime() - start) / 1e6;

    waitpid(holder, NULL, 0);
    close(link[0]);
    must(zoo_delete(zk, "/floor/lock", -1));
    must(zoo_delete(zk, "/floor/batch", -1));
    return ms;
}

/* Without TRIALS, it is the holder. */
int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zhandle_t *zk = zookeeper_init(argv[1], NULL, 10000, NULL, NULL, 0);
    if (argc == 2) {
        char byte = 0;
        create(zk, "/floor/lock", ZOO_EPHEMERAL);
        return write(STDIN_FILENO, &byte, 1) + read(STDIN_FILENO, &byte, 1) > 0 ? 0 : 1;
    }
    create(zk, "/floor", 0);
    create(zk, "/floor/epoch", 0);
    for (long trials = strtol(argv[2], NULL, 10); trials > 0; trials--)
        printf("%.3f\n", trial(zk, argv[0], argv[1]));
    return zookeeper_close(zk);
}
