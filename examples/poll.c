/* An election in a program that has a poll() loop of its own. It prints who leads, resigns at each
 * line of input, and leaves at the end of it.
 *
 *   cc poll.c -o poll $(pkg-config --cflags --libs zkha)
 *   ZKHA_SECRET=swordfish ./poll 127.0.0.1:2181 a
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>
#include <zkha.h>

static void on_state(void *arg, const struct zkha_state *state)
{
    uint64_t *told = arg;
    if (*state->problem)
        printf("waiting: %s\n", state->problem);
    if (state->role == ZKHA_ACTIVE && *told != state->epoch)
        printf("active in epoch %" PRIu64 "\n", state->epoch);
    else if (state->role != ZKHA_ACTIVE && *told)
        puts("standing by");
    *told = state->role == ZKHA_ACTIVE ? state->epoch : 0;
}

/* Returns false at the end of the input. */
static bool read_input(struct zkha *ha)
{
    char line[256];
    if (read(STDIN_FILENO, line, sizeof line) <= 0) {
        zkha_close(ha, NULL);
        return false;
    }
    zkha_resign(ha, zkha_state(ha)->epoch, "asked to");
    return true;
}

int main(int argc, char **argv)
{
    const char *secret = getenv("ZKHA_SECRET");
    if (argc != 3 || !secret) {
        fputs("usage: ZKHA_SECRET=TEXT poll SERVERS ID\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    uint64_t told = 0;
    struct zkha_options options = {
        .cluster = {.servers = argv[1], .id = "poll", .secret = {secret, strlen(secret)}},
        .member_id = argv[2],
        .on_state = on_state,
        .arg = &told,
    };
    uv_loop_t loop;
    struct zkha_error error = {"cannot make a loop"};
    struct zkha *ha = uv_loop_init(&loop) == 0 ? zkha_open(&loop, &options, &error) : NULL;
    if (!ha) {
        fprintf(stderr, "poll: %s\n", error.message);
        return 1;
    }

    /* To this program the library is one descriptor, one timeout, and one call that never waits. */
    struct pollfd fds[] = {{uv_backend_fd(&loop), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (uv_run(&loop, UV_RUN_NOWAIT)) {
        if (poll(fds, 2, uv_backend_timeout(&loop)) > 0 && fds[1].revents && !read_input(ha))
            fds[1].fd = -1;
    }
    return uv_loop_close(&loop) != 0;
}
