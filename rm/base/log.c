#include "rm/base/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"

enum {
    MAX_MESSAGE_BYTES = 4096,
    QUEUE_BYTES = 256 * 1024,
    STOP_WAIT_SECONDS = 1,
};

/* A write to a file can block whatever its flags say, so a thread does the writing. Callers fill
 * one buffer while it drains the other. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t writer;
    bool started;
    bool stopping;
    char buffers[2][QUEUE_BYTES];
    size_t filling; /* which buffer */
    size_t used;
    size_t dropped;
} queue;

static pthread_once_t queue_once = PTHREAD_ONCE_INIT;

static void queue_init(void)
{
    pthread_mutex_init(&queue.mutex, NULL);
    pthread_cond_init(&queue.changed, NULL);
}

static void queue_lock(void)
{
    pthread_once(&queue_once, queue_init);
    pthread_mutex_lock(&queue.mutex);
}

/* Returns how many lines could not be written. */
static size_t write_lines(const char *lines, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDERR_FILENO, lines, size);
        if (written >= 0) {
            lines += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            break;
        }
    }
    size_t lost = 0;
    for (size_t i = 0; i < size; i++)
        lost += lines[i] == '\n';
    return lost;
}

static void *drain(void *unused)
{
    queue_lock();
    while (queue.used > 0 || !queue.stopping) {
        if (queue.used == 0) {
            pthread_cond_wait(&queue.changed, &queue.mutex);
            continue;
        }
        const char *lines = queue.buffers[queue.filling];
        size_t size = queue.used;
        queue.filling = !queue.filling;
        queue.used = 0;
        pthread_mutex_unlock(&queue.mutex);
        size_t lost = write_lines(lines, size);
        queue_lock();
        queue.dropped += lost;
    }
    queue.started = false;
    pthread_mutex_unlock(&queue.mutex);
    return unused;
}

void log_start(void)
{
    /* The writer takes no signal: neither the program's own, nor SIGPIPE or SIGXFSZ. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    queue_lock();
    queue.stopping = false;
    queue.started = pthread_create(&queue.writer, NULL, drain, NULL) == 0;
    pthread_mutex_unlock(&queue.mutex);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void log_stop(void)
{
    queue_lock();
    bool running = queue.started && !queue.stopping;
    queue.stopping = true;
    pthread_cond_signal(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += STOP_WAIT_SECONDS;
    if (running && pthread_timedjoin_np(queue.writer, NULL, &deadline) != 0)
        pthread_detach(queue.writer);
}

static void enqueue(const char *line)
{
    char note[64] = "";
    if (queue.dropped > 0)
        snprintf(note, sizeof note, " (%zu earlier lines were dropped)", queue.dropped);
    size_t room = QUEUE_BYTES - queue.used;
    char *end = queue.buffers[queue.filling] + queue.used;
    size_t length = (size_t)snprintf(end, room, "%s%s\n", line, note);
    if (length >= room) {
        queue.dropped++;
        return;
    }
    queue.used += length;
    queue.dropped = 0;
    pthread_cond_signal(&queue.changed);
}

void log_at(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    if (level == LOG_LEVEL_DEBUG && !getenv("MINIRM_DEBUG"))
        return;

    char message[MAX_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    char *printable = text_printable(message);
    char *line =
        xasprintf("%s %-5s %s", format_time(wall_clock_ms()).text, names[level], printable);

    queue_lock();
    if (queue.started)
        enqueue(line);
    else
        fprintf(stderr, "%s\n", line);
    pthread_mutex_unlock(&queue.mutex);
    free(line);
    free(printable);
}

void log_from_zkha(void *arg, enum zkha_log_level level, const char *line)
{
    static const enum log_level levels[] = {
        [ZKHA_LOG_DEBUG] = LOG_LEVEL_DEBUG,
        [ZKHA_LOG_INFO] = LOG_LEVEL_INFO,
        [ZKHA_LOG_WARNING] = LOG_LEVEL_WARNING,
        [ZKHA_LOG_ERROR] = LOG_LEVEL_ERROR,
    };
    (void)arg;
    log_at(levels[level], "%s", line);
}
