/* A backup file: the line "minirm backup 1", a Backup message, and the SHA-256 of both. */
#ifndef RM_CLI_ADMIN_BACKUP_FILE_H
#define RM_CLI_ADMIN_BACKUP_FILE_H

#include <zkha.h>

#include "proto/backup.pb-c.h"
#include "rm/base/error.h"

/* Does no I/O, and takes any bytes. Free the result with rm__backup__free_unpacked(). */
Rm__Backup *backup_parse(struct zkha_bytes file, struct error *error);
Rm__Backup *backup_load(const char *path, struct error *error);

struct backup_writer;

/* Starts a file that only its owner can read, and that gets its name once it is whole. Refuses a
 * path that holds anything but a backup. */
struct backup_writer *backup_begin(const char *path, struct error *error);
/* Parts merge: entries add up, and any other field that is set replaces the earlier one. */
void backup_add(struct backup_writer *writer, const Rm__Backup *part);
/* Each frees the writer. */
bool backup_commit(struct backup_writer *writer, struct error *error);
void backup_abandon(struct backup_writer *writer);

#endif
