#include "rm/rpc/resolver.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"

/* The loop's end of a socket pair. */
struct lookup {
    uv_poll_t poll;
    int fd;
    lookup_fn *done;
    void *arg;
};

/* The thread's end. */
struct question {
    struct address address;
    int fd;
};

struct endpoints resolve_now(const struct address *address)
{
    struct endpoints found = {0};
    if (resolve_number(address, &found))
        return found;

    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *list;
    int status = getaddrinfo(address->host, port, &hints, &list);
    if (status != 0) {
        snprintf(found.problem, sizeof found.problem, "%s", gai_strerror(status));
        return found;
    }
    for (struct addrinfo *next = list; next && found.count < MAX_ENDPOINTS; next = next->ai_next)
        memcpy(&found.list[found.count++], next->ai_addr, next->ai_addrlen);
    freeaddrinfo(list);
    return found;
}

bool resolve_number(const struct address *address, struct endpoints *endpoints)
{
    bool number = uv_ip4_addr(address->host, address->port, &endpoints->list[0].v4) == 0 ||
                  uv_ip6_addr(address->host, address->port, &endpoints->list[0].v6) == 0;
    endpoints->count = number ? 1 : 0;
    return number;
}

static void free_question(struct question *question)
{
    close(question->fd);
    free(question->address.host);
    free(question);
}

static void *answer(void *arg)
{
    struct question *question = arg;
    struct endpoints found = resolve_now(&question->address);
    send(question->fd, &found, sizeof found, MSG_NOSIGNAL);
    free_question(question);
    return NULL;
}

/* Takes over `fd`. Returns 0 or an errno. */
static int ask(const struct address *address, int fd)
{
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){{.host = xstrdup(address->host), .port = address->port}, fd};

    /* Signals stay with the program's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, answer, question);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (status == 0)
        pthread_detach(thread);
    else
        free_question(question);
    return status;
}

static void on_answer(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct lookup *lookup = poll->data;
    struct endpoints found;
    if (recv(lookup->fd, &found, sizeof found, 0) != sizeof found)
        found = (struct endpoints){.problem = "the lookup gave no answer"};
    lookup_cancel(lookup);
    lookup->done(lookup->arg, &found);
}

struct lookup *lookup_start(uv_loop_t *loop, const struct address *address, lookup_fn *done,
                            void *arg)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    int status = ask(address, ends[1]);
    if (status != 0) {
        close(ends[0]);
        errno = status;
        return NULL;
    }
    struct lookup *lookup = xmalloc(sizeof *lookup);
    *lookup = (struct lookup){.fd = ends[0], .done = done, .arg = arg};
    uv_poll_init(loop, &lookup->poll, lookup->fd);
    lookup->poll.data = lookup;
    uv_poll_start(&lookup->poll, UV_READABLE, on_answer);
    return lookup;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void lookup_cancel(struct lookup *lookup)
{
    uv_close((uv_handle_t *)&lookup->poll, on_closed);
    close(lookup->fd);
}
