#include "rm/cli/cluster/ports.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    FIRST_PORT = 12000,
    PORT_COUNT = 20000,
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

bool port_is_free(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    bool is_free = bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return is_free;
}

uint16_t port_pick(void)
{
    static uint32_t last;
    if (!last)
        last = arc4random_uniform(PORT_COUNT);
    for (int tried = 0; tried < PORT_COUNT; tried++) {
        uint16_t port = (uint16_t)(FIRST_PORT + ++last % PORT_COUNT);
        if (port_is_free(port))
            return port;
    }
    return 0;
}

int port_connect(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    struct timeval timeout = {.tv_sec = 1};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}
