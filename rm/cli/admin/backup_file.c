#include "rm/cli/admin/backup_file.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/files.h"

#define MAGIC "minirm backup "
#define FIRST_LINE MAGIC "1\n"

struct backup_writer {
    ProtobufCBuffer sink;
    char *path;
    char *temporary;
    FILE *file;
    EVP_MD_CTX *digest;
};

static bool starts_with(struct zkha_bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

/* ---- Reading -------------------------------------------------------------------------------- */

static bool is_intact(struct zkha_bytes file)
{
    if (file.size < strlen(FIRST_LINE) + SHA256_DIGEST_LENGTH)
        return false;
    size_t covered = file.size - SHA256_DIGEST_LENGTH;
    uint8_t sum[SHA256_DIGEST_LENGTH];
    return SHA256(file.data, covered, sum) &&
           memcmp(sum, (const uint8_t *)file.data + covered, sizeof sum) == 0;
}

static bool check_envelope(struct zkha_bytes file, struct error *error)
{
    if (!starts_with(file, MAGIC))
        return error_set(error,
                         "not a file from `minirm ha backup`; if it is compressed, unpack it");
    if (!is_intact(file))
        return error_set(error, "cut short or changed since it was written; use another copy");
    if (!starts_with(file, FIRST_LINE))
        return error_set(error,
                         "written in a newer format; restore it with the minirm that made it");
    return true;
}

Rm__Backup *backup_parse(struct zkha_bytes file, struct error *error)
{
    if (!check_envelope(file, error))
        return NULL;
    size_t start = strlen(FIRST_LINE);
    Rm__Backup *backup = rm__backup__unpack(NULL, file.size - start - SHA256_DIGEST_LENGTH,
                                            (const uint8_t *)file.data + start);
    if (!backup)
        error_set(error, "its checksum is right, but its content is malformed");
    return backup;
}

static bool map_open_file(int fd, struct zkha_bytes *bytes, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, "not a regular file");
    *bytes = (struct zkha_bytes){NULL, (size_t)status.st_size};
    if (bytes->size > 0)
        bytes->data = mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes->data != MAP_FAILED || error_set(error, "%s", strerror(errno));
}

static bool map_file(const char *path, struct zkha_bytes *bytes, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(error, "%s", strerror(errno));
    bool mapped = map_open_file(fd, bytes, error);
    close(fd);
    return mapped;
}

static void unmap_file(struct zkha_bytes bytes)
{
    if (bytes.data)
        munmap((void *)bytes.data, bytes.size);
}

Rm__Backup *backup_load(const char *path, struct error *error)
{
    Rm__Backup *backup = NULL;
    struct zkha_bytes file = {0};
    if (map_file(path, &file, error)) {
        backup = backup_parse(file, error);
        unmap_file(file);
    }
    if (!backup)
        error_wrap(error, "%s", path);
    return backup;
}

/* ---- Writing -------------------------------------------------------------------------------- */

/* A slip of the fingers must not put a backup in the place of the key or the configuration. */
static bool check_replaceable(const char *path, struct error *error)
{
    struct zkha_bytes file = {0};
    if (!*path || strcmp(path, "-") == 0)
        return error_set(error, "name a file; a backup does not go to standard output");
    if (access(path, F_OK) != 0)
        return true;
    if (!map_file(path, &file, error))
        return false;
    bool replaceable = file.size == 0 || starts_with(file, MAGIC);
    unmap_file(file);
    return replaceable || error_set(error, "it exists, and is not a backup; choose another name");
}

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *data)
{
    struct backup_writer *writer = CONTAINER_OF(sink, struct backup_writer, sink);
    if (size == 0)
        return;
    EVP_DigestUpdate(writer->digest, data, size);
    fwrite(data, 1, size, writer->file); /* a failure shows in ferror() */
}

static const char *volatile unfinished; /* the temporary file, which no signal may leave behind */

static void on_ending_signal(int number)
{
    if (unfinished)
        unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_if_interrupted(const char *path)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    unfinished = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], on_ending_signal) == SIG_IGN) /* nohup */
            signal(numbers[i], SIG_IGN);
}

static void free_writer(struct backup_writer *writer)
{
    unfinished = NULL;
    if (writer->file)
        fclose(writer->file);
    EVP_MD_CTX_free(writer->digest);
    free(writer->temporary);
    free(writer->path);
    free(writer);
}

static bool open_temporary(struct backup_writer *writer, struct error *error)
{
    remove_if_interrupted(writer->temporary);
    int fd = mkostemp(writer->temporary, O_CLOEXEC);
    writer->file = fd < 0 ? NULL : fdopen(fd, "w");
    return writer->file || error_set(error, "%s", strerror(errno));
}

struct backup_writer *backup_begin(const char *path, struct error *error)
{
    struct backup_writer *writer = xcalloc(1, sizeof *writer);
    char *target = realpath(path, NULL);
    writer->path = target ? target : xstrdup(path);
    writer->temporary = xasprintf("%s.part-XXXXXX", writer->path);
    if (!check_replaceable(writer->path, error) || !open_temporary(writer, error)) {
        error_wrap(error, "cannot write %s", path);
        free_writer(writer);
        return NULL;
    }
    writer->sink.append = append;
    writer->digest = EVP_MD_CTX_new();
    if (!writer->digest || !EVP_DigestInit(writer->digest, EVP_sha256()))
        abort(); /* out of memory */
    append(&writer->sink, strlen(FIRST_LINE), (const uint8_t *)FIRST_LINE);
    return writer;
}

void backup_add(struct backup_writer *writer, const Rm__Backup *part)
{
    rm__backup__pack_to_buffer(part, &writer->sink);
}

void backup_abandon(struct backup_writer *writer)
{
    unlink(writer->temporary);
    free_writer(writer);
}

bool backup_commit(struct backup_writer *writer, struct error *error)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    EVP_DigestFinal(writer->digest, sum, NULL);
    fwrite(sum, 1, sizeof sum, writer->file);
    if (fflush(writer->file) == 0 && !ferror(writer->file) && fsync(fileno(writer->file)) == 0 &&
        file_rename_durably(writer->temporary, writer->path)) {
        free_writer(writer);
        return true;
    }
    error_set(error, "cannot write %s: %s", writer->path, strerror(errno));
    backup_abandon(writer);
    return false;
}
