#include "rm/node/reads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/node/workdir.h"
#include "rm/rpc/methods.h"

enum {
    WAIT_MS = 3000,
    MAX_IN_FLIGHT = 4,
};

struct read {
    uint64_t id;
    struct task_key key;
    uint64_t offsets[STREAM_COUNT];
    size_t max_bytes;
    uint64_t wait_until_ms; /* on the loop's clock */
    TAILQ_ENTRY(read) link;
};

static void make_ready(struct reads *reads, struct read *read)
{
    TAILQ_REMOVE(&reads->waiting, read, link);
    TAILQ_INSERT_TAIL(&reads->ready, read, link);
}

static void on_timer(uv_timer_t *timer)
{
    struct reads *reads = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    struct read *read;
    while ((read = TAILQ_FIRST(&reads->waiting)) && read->wait_until_ms <= now_ms)
        make_ready(reads, read);
    if (read)
        uv_timer_start(timer, on_timer, read->wait_until_ms - now_ms, 0);
}

/* Returns their sum. */
static uint64_t count_unread(const struct read *read, uint64_t unread[STREAM_COUNT])
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        uint64_t size = workdir_output_bytes(&read->key, stream);
        unread[stream] = size - MIN(size, read->offsets[stream]);
    }
    return unread[STREAM_OUT] + unread[STREAM_ERR];
}

void reads_add(struct reads *reads, const Rm__Read *order)
{
    struct read *read = xmalloc(sizeof *read);
    *read = (struct read){
        .id = order->read_id,
        .key = task_key_of(reads->session->store_id, order->id),
        .offsets = {order->stdout_offset, order->stderr_offset},
        .max_bytes = MIN(order->max_bytes, MAX_OUTPUT_PIECE_BYTES),
        .wait_until_ms = uv_now(reads->timer.loop) + WAIT_MS,
    };
    struct task *task = tasks_find(reads->session->tasks, read->key);
    uint64_t unread[STREAM_COUNT];
    if (!order->wait || !task || !task->supervisor || count_unread(read, unread)) {
        TAILQ_INSERT_TAIL(&reads->ready, read, link);
        return;
    }
    task_watch(task, order->stdout_offset + order->stderr_offset);
    TAILQ_INSERT_TAIL(&reads->waiting, read, link);
    if (!uv_is_active((uv_handle_t *)&reads->timer))
        uv_timer_start(&reads->timer, on_timer, WAIT_MS, 0);
}

void reads_wake(struct reads *reads, const struct task *task)
{
    struct read *read, *next;
    TAILQ_FOREACH_SAFE(read, &reads->waiting, link, next)
        if (memcmp(&read->key, &task->record.key, sizeof read->key) == 0)
            make_ready(reads, read);
}

/* Fills `piece`, whose length says how much to read, and may come back shorter. */
static bool read_piece(const struct read *read, enum stream stream, ProtobufCBinaryData *piece,
                       struct error *error)
{
    if (!piece->len)
        return true;
    int fd = open(output_path(&read->key, stream).text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : pread(fd, piece->data, piece->len, (off_t)read->offsets[stream]);
    if (size < 0)
        error_set(error, "the node cannot read the output: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    piece->len = (size_t)MAX(size, 0);
    return size >= 0;
}

static void on_delivered(void *arg, const void *reply, uint64_t sent_ms)
{
    (void)reply, (void)sent_ms;
    struct reads *reads = arg;
    reads->in_flight--;
}

static void answer(struct reads *reads, const struct read *read)
{
    uint64_t unread[STREAM_COUNT];
    uint64_t all_unread = count_unread(read, unread);
    size_t total = MIN(all_unread, read->max_bytes);
    /* Neither stream can keep the other from its half. */
    size_t out_bytes = MIN(unread[STREAM_OUT], total - MIN(unread[STREAM_ERR], total / 2));
    uint8_t *bytes = xmalloc(total);
    Rm__OutputData data = RM__OUTPUT_DATA__INIT;
    data.session = reads->session->id;
    data.read_id = read->id;
    data.stdout_data = (ProtobufCBinaryData){out_bytes, bytes};
    data.stderr_data = (ProtobufCBinaryData){total - out_bytes, bytes + out_bytes};
    struct error error;
    if (read_piece(read, STREAM_OUT, &data.stdout_data, &error) &&
        read_piece(read, STREAM_ERR, &data.stderr_data, &error)) {
        data.more = all_unread > data.stdout_data.len + data.stderr_data.len;
    } else {
        data.stdout_data.len = data.stderr_data.len = 0;
        data.error = error.message;
    }
    reads->in_flight++;
    session_call(reads->session, &rpc_output_data, &data, on_delivered, reads);
    free(bytes);
}

static struct read *take_first(struct read_list *list)
{
    struct read *read = TAILQ_FIRST(list);
    if (read)
        TAILQ_REMOVE(list, read, link);
    return read;
}

void reads_flush(struct reads *reads)
{
    for (struct read *read; reads->in_flight < MAX_IN_FLIGHT && (read = take_first(&reads->ready));
         free(read))
        answer(reads, read);
}

void reads_reset(struct reads *reads)
{
    TAILQ_CONCAT(&reads->ready, &reads->waiting, link);
    struct read *read, *next;
    TAILQ_FOREACH_SAFE(read, &reads->ready, link, next)
        free(read);
    TAILQ_INIT(&reads->ready);
    reads->in_flight = 0;
}

void reads_open(struct reads *reads, uv_loop_t *loop, struct session *session)
{
    *reads = (struct reads){.session = session};
    TAILQ_INIT(&reads->ready);
    TAILQ_INIT(&reads->waiting);
    uv_timer_init(loop, &reads->timer);
    reads->timer.data = reads;
}

void reads_close(struct reads *reads)
{
    uv_close((uv_handle_t *)&reads->timer, NULL);
}
