#include "rm/zkfc/identity.h"

#include <errno.h>
#include <openssl/sha.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "rm/base/alloc.h"

/* An abstract socket needs no directory, and the kernel frees its name when the process ends. */
static bool hold_name(const char *group_id, const char *member_id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = xasprintf("%s/%s", group_id, member_id);
    char *digest = stpcpy(address.sun_path + 1, "minirm-zkfc/");
    SHA256((const uint8_t *)name, strlen(name), (uint8_t *)digest);
    free(name);

    socklen_t size = (socklen_t)(digest + SHA256_DIGEST_LENGTH - (char *)&address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0;
}

static bool read_boot_id(char id[static 37])
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return false;
    bool complete = fscanf(file, "%36s", id) == 1;
    fclose(file);
    return complete;
}

/* The name is unique within one network namespace of one boot, so the address names those. */
char *identity_claim(const char *group_id, const char *member_id, struct error *error)
{
    char host[65] = "", boot_id[37];
    struct stat network;
    if (!hold_name(group_id, member_id)) {
        error_set(error, "cannot be %s: %s", member_id,
                  errno == EADDRINUSE ? "a sidecar with that id runs on this host; stop it first"
                                      : strerror(errno));
        return NULL;
    }
    if (!read_boot_id(boot_id) || stat("/proc/self/ns/net", &network) != 0) {
        error_set(error, "cannot tell this host from others: %s; mount /proc", strerror(errno));
        return NULL;
    }
    gethostname(host, sizeof host - 1);
    return xasprintf("%s, boot %s, net %ju", host, boot_id, (uintmax_t)network.st_ino);
}
