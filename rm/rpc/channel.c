#include "rm/rpc/channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/rpc/tls.h"

enum {
    RECORD_BYTES = 16 * 1024,
    ENCRYPT_BYTES = 4 * RECORD_BYTES, /* at a time, so that they are sent while in the cache */
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 3,
};

struct channel {
    uv_poll_t poll;
    uv_idle_t flusher;
    int open_handles;
    int fd;
    int polled; /* the events that `poll` waits for */
    SSL *ssl;
    struct buffer input;
    struct buffer output;
    struct buffer encrypted; /* output on its way to the socket */
    const struct channel_events *events;
    void *arg;
    const char *end; /* why no more can be read */
    bool established;
    bool may_receive; /* channel_read() has not yet had its one read */
    bool paused;
    bool socket_full;
    bool closed;
};

/* ---- The socket ----------------------------------------------------------------------------- */

static void on_poll(uv_poll_t *poll, int status, int events);

static void update_poll(struct channel *channel)
{
    int events =
        (channel->paused ? UV_DISCONNECT : UV_READABLE) | (channel->socket_full ? UV_WRITABLE : 0);
    if (events != channel->polled && !channel->closed) {
        channel->polled = events;
        uv_poll_start(&channel->poll, events, on_poll);
    }
}

/* Returns 0 if there is nothing to read, for now or for good. */
static size_t receive(struct channel *channel, void *data, size_t size)
{
    if (!channel->may_receive)
        return 0;
    channel->may_receive = false;
    ssize_t count = recv(channel->fd, data, size, 0);
    if (count == 0)
        channel->end = "connection closed by peer";
    else if (count < 0 && errno != EAGAIN && errno != EINTR)
        channel->end = uv_strerror(-errno);
    return count > 0 ? (size_t)count : 0;
}

static void transmit(struct channel *channel, struct buffer *bytes)
{
    ssize_t count = send(channel->fd, buffer_bytes(bytes).data, bytes->size, MSG_NOSIGNAL);
    if (count >= 0)
        buffer_consume(bytes, (size_t)count);
    else if (errno != EAGAIN && errno != EINTR)
        buffer_clear(bytes); /* reading will tell, after the peer's last words */
    channel->socket_full = bytes->size > 0;
}

static void tune_socket(int fd)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S},
        {IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S},
        {IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* ---- Output --------------------------------------------------------------------------------- */

static void encrypt_some(struct channel *channel)
{
    size_t size = MIN(channel->output.size, ENCRYPT_BYTES);
    /* It never has to wait, so it fails only once the connection has. */
    if (size > 0 && SSL_write(channel->ssl, buffer_bytes(&channel->output).data, (int)size) <= 0)
        size = channel->output.size;
    buffer_consume(&channel->output, size);
}

static void flush(struct channel *channel)
{
    channel->socket_full = false;
    while (channel_unsent_bytes(channel) > 0 && !channel->socket_full) {
        if (channel->ssl && channel->encrypted.size < ENCRYPT_BYTES)
            encrypt_some(channel);
        transmit(channel, channel->ssl ? &channel->encrypted : &channel->output);
    }
}

static void flush_and_tell(struct channel *channel)
{
    flush(channel);
    uv_idle_stop(&channel->flusher);
    update_poll(channel);
    if (channel->events->on_sent)
        channel->events->on_sent(channel->arg);
}

static void on_flusher(uv_idle_t *flusher)
{
    flush_and_tell(flusher->data);
}

static void flush_soon(struct channel *channel)
{
    if (!channel->socket_full && !channel->closed)
        uv_idle_start(&channel->flusher, on_flusher);
}

struct buffer *channel_output(struct channel *channel)
{
    flush_soon(channel);
    return &channel->output;
}

/* ---- OpenSSL's view of the socket ----------------------------------------------------------- */

static BIO_METHOD *bio_method;

static int bio_read(BIO *bio, char *data, size_t size, size_t *count)
{
    *count = receive(BIO_get_data(bio), data, size);
    BIO_clear_retry_flags(bio);
    if (*count == 0)
        BIO_set_retry_read(bio);
    return *count > 0;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *count)
{
    struct channel *channel = BIO_get_data(bio);
    buffer_append(&channel->encrypted, data, size);
    flush_soon(channel);
    *count = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void create_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "channel");
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

static void start_tls(struct channel *channel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_bio_method);
    BIO *bio = BIO_new(bio_method);
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    SSL_set_bio(channel->ssl, bio, bio);
    if (!SSL_is_server(channel->ssl)) {
        SSL_do_handshake(channel->ssl);
        flush(channel);
    }
}

/* ---- Input ---------------------------------------------------------------------------------- */

/* Decrypts every whole record, so none can hide in OpenSSL from the next poll. */
static enum rpc_code read_tls(struct channel *channel, const char **cause)
{
    uint8_t record[RECORD_BYTES];
    int count;
    ERR_clear_error();
    while ((count = SSL_read(channel->ssl, record, sizeof record)) > 0)
        buffer_append(&channel->input, record, (size_t)count);

    int error = SSL_get_error(channel->ssl, count);
    if (error == SSL_ERROR_WANT_READ) {
        channel->established |= SSL_is_init_finished(channel->ssl);
        return RPC_OK;
    }
    if (!channel->established && tls_is_wrong_key(ERR_peek_error())) {
        *cause = "wrong key";
        return RPC_WRONG_KEY;
    }
    *cause = channel->established ? "the TLS stream ended or was damaged"
                                  : "the peer does not speak minirm's TLS";
    return RPC_BROKEN;
}

enum rpc_code channel_read(struct channel *channel, const char **cause)
{
    channel->may_receive = true;
    if (channel->ssl) {
        enum rpc_code code = read_tls(channel, cause);
        if (code != RPC_OK)
            return code;
    } else {
        uint8_t data[RECORD_BYTES];
        buffer_append(&channel->input, data, receive(channel, data, sizeof data));
    }
    *cause = channel->end;
    return channel->end ? RPC_BROKEN : RPC_OK;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    if (status < 0) {
        /* libuv has stopped polling, but input may precede the error. */
        channel->polled = 0;
        update_poll(channel);
    }
    if (events & UV_WRITABLE)
        flush_and_tell(channel);
    if (!channel->closed && (status < 0 || events & (UV_READABLE | UV_DISCONNECT)))
        channel->events->on_readable(channel->arg);
}

void channel_pause(struct channel *channel, bool paused)
{
    channel->paused = paused;
    update_poll(channel);
}

struct buffer *channel_input(struct channel *channel)
{
    return &channel->input;
}

/* ---- Life ----------------------------------------------------------------------------------- */

struct channel *channel_open(uv_loop_t *loop, int fd, SSL *ssl, const struct channel_events *events,
                             void *arg)
{
    struct channel *channel = xmalloc(sizeof *channel);
    *channel = (struct channel){
        .open_handles = 2, .fd = fd, .ssl = ssl, .events = events, .arg = arg, .established = !ssl};
    tune_socket(fd);
    if (uv_poll_init(loop, &channel->poll, fd) != 0)
        abort(); /* the kernel is out of memory */
    uv_idle_init(loop, &channel->flusher);
    channel->poll.data = channel->flusher.data = channel;
    if (ssl)
        start_tls(channel);
    update_poll(channel);
    return channel;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;
    if (--channel->open_handles > 0)
        return;
    SSL_free(channel->ssl);
    buffer_clear(&channel->input);
    buffer_clear(&channel->output);
    buffer_clear(&channel->encrypted);
    free(channel);
}

void channel_close(struct channel *channel)
{
    channel->closed = true;
    flush(channel);
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    uv_close((uv_handle_t *)&channel->flusher, on_handle_closed);
    close(channel->fd);
}

bool channel_is_established(const struct channel *channel)
{
    return channel->established;
}

const SSL *channel_tls(const struct channel *channel)
{
    return channel->ssl;
}

size_t channel_unsent_bytes(const struct channel *channel)
{
    return channel->output.size + channel->encrypted.size;
}

size_t channel_memory_bytes(const struct channel *channel)
{
    return channel->input.capacity + channel->output.capacity + channel->encrypted.capacity;
}
