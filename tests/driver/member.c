/* A member of an election with no map, on the library's public interface alone.
 *
 *     member SERVERS CLUSTER ID SESSION_TIMEOUT_MS
 *
 * It prints its log, and fences by creating the file ID.fenced, which fails if that exists. SIGTERM
 * closes it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>
#include <zkha.h>

static struct zkha *ha;

static void on_state(void *arg, const struct zkha_state *state)
{
    (void)arg;
    if (state->fit && state->role == ZKHA_STANDBY && *state->leader)
        printf("standing by for %s\n", state->leader);
}

static void on_fence(void *arg, uint64_t epoch, const char *predecessor)
{
    (void)arg;
    char path[256];
    snprintf(path, sizeof path, "%s.fenced", predecessor);
    FILE *file = fopen(path, "wx");
    zkha_fenced(ha, epoch, file && fclose(file) == 0);
}

static void on_log(void *arg, enum zkha_log_level level, const char *line)
{
    (void)arg;
    (void)level;
    puts(line);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    uv_close((uv_handle_t *)handle, NULL);
    zkha_close(ha, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct zkha_options options = {
        .cluster = {argv[1], argv[2], (uint32_t)strtoul(argv[4], NULL, 10),
                    .acl = "world:anyone:rwcda"},
        .member_id = argv[3],
        .address = argv[3],
        .on_state = on_state,
        .on_fence = on_fence,
        .on_log = on_log,
    };
    uv_loop_t *loop = uv_default_loop();
    struct zkha_error error;
    ha = zkha_open(loop, &options, &error);
    if (!ha) {
        puts(error.message);
        return 2;
    }
    uv_signal_t terminate;
    uv_signal_init(loop, &terminate);
    uv_signal_start(&terminate, on_signal, SIGTERM);
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop) != 0;
}
