#include "rm/node/ledger.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "rm/node/files.h"

#define MAGIC "minirm ledger 1"
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum {
    SLOT_BYTES = 512,
    LOCK_TRIES = 50,
    LOCK_PAUSE_MS = 20,
};

struct header {
    char magic[sizeof MAGIC];
    uint64_t id;
    uint64_t store_id;
    uint64_t epoch;
    char unused[SLOT_BYTES - 40];
};

static_assert(sizeof(struct header) == SLOT_BYTES, "the header fills a slot");
static_assert(sizeof(struct record) == SLOT_BYTES, "a record fills a slot");

static bool whole_slot(ssize_t transferred)
{
    if (transferred >= 0 && transferred != SLOT_BYTES)
        errno = EIO;
    return transferred == SLOT_BYTES;
}

void record_end(struct record *record, Rm__Result__Outcome outcome, int exit_code,
                const char *format, ...)
{
    record->state = RECORD_ENDED;
    record->outcome = outcome;
    record->exit_code = exit_code;
    va_list args;
    va_start(args, format);
    vsnprintf(record->reason, sizeof record->reason, format, args);
    va_end(args);
}

bool record_read(int fd, uint32_t slot, struct record *record)
{
    struct record stored;
    if (!whole_slot(pread(fd, &stored, SLOT_BYTES, (off_t)slot * SLOT_BYTES)))
        return false;
    stored.reason[sizeof stored.reason - 1] = '\0';
    *record = stored;
    return true;
}

bool record_write(int fd, uint32_t slot, const struct record *record)
{
    return whole_slot(pwrite(fd, record, SLOT_BYTES, (off_t)slot * SLOT_BYTES));
}

static bool write_header(struct ledger *ledger, uint64_t store_id, uint64_t epoch,
                         struct error *error)
{
    struct header header = {.magic = MAGIC, .id = ledger->id, .store_id = store_id, .epoch = epoch};
    if (!whole_slot(pwrite(ledger->fd, &header, SLOT_BYTES, 0)) || fdatasync(ledger->fd) != 0)
        return error_set(error, "cannot write the ledger: %s", strerror(errno));
    ledger->store_id = store_id;
    ledger->epoch = epoch;
    return true;
}

static bool load(struct ledger *ledger, const char *path, struct error *error)
{
    struct stat status;
    if (fstat(ledger->fd, &status) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    ledger->slot_count = status.st_size ? (uint32_t)(status.st_size / SLOT_BYTES) : 1;
    if (status.st_size == 0) {
        arc4random_buf(&ledger->id, sizeof ledger->id);
        return write_header(ledger, 0, 0, error);
    }
    struct header header;
    if (!whole_slot(pread(ledger->fd, &header, SLOT_BYTES, 0)) ||
        memcmp(header.magic, MAGIC, sizeof MAGIC) != 0)
        return error_set(error,
                         "%s is damaged, or was written by a newer minirm-node; run that version, "
                         "or remove the file to give up the tasks recorded in it",
                         path);
    ledger->id = header.id;
    ledger->store_id = header.store_id;
    ledger->epoch = header.epoch;
    return true;
}

/* An agent that was just killed holds its lock for a moment longer. */
static bool lock(int fd, struct error *error)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            return error_set(error, "cannot lock the ledger: %s", strerror(errno));
        uv_sleep(LOCK_PAUSE_MS);
    }
    return error_set(error, "another agent is using it; stop that one, or give this one its own "
                            "--work-dir");
}

static bool find_incarnation(struct ledger *ledger, struct error *error)
{
    char boot_id[64];
    if (!read_text(BOOT_ID_PATH, boot_id, sizeof boot_id))
        return error_set(error, "cannot read %s: %s; mount /proc", BOOT_ID_PATH, strerror(errno));
    /* A random UUID. Its first and last groups are 80 bits with no fixed ones among them. */
    const char *last_group = strrchr(boot_id, '-');
    ledger->incarnation = ledger->id ^ (strtoull(boot_id, NULL, 16) << 32) ^
                          (last_group ? strtoull(last_group + 1, NULL, 16) : 0);
    return true;
}

bool ledger_open(struct ledger *ledger, const char *path, struct error *error)
{
    *ledger = (struct ledger){.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    if (ledger->fd < 0)
        return error_set(error, "cannot open %s: %s", path, strerror(errno));
    if (lock(ledger->fd, error) && load(ledger, path, error) && find_incarnation(ledger, error))
        return true;
    ledger_close(ledger);
    return false;
}

void ledger_close(struct ledger *ledger)
{
    close(ledger->fd);
    ledger->fd = -1;
}

bool ledger_obey(struct ledger *ledger, uint64_t store_id, uint64_t epoch, struct error *error)
{
    if (store_id != ledger->store_id || epoch > ledger->epoch)
        return write_header(ledger, store_id, epoch, error);
    if (epoch < ledger->epoch)
        return error_set(error,
                         "its epoch is %" PRIu64 ", and this node has obeyed epoch %" PRIu64
                         "; it was deposed, or its store went back in time",
                         epoch, ledger->epoch);
    return true;
}
