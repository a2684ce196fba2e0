/* Included ahead of each of the agent's own files. */
#ifndef SIM_NODE_SEAMS_H
#define SIM_NODE_SEAMS_H

#include <unistd.h>

/* The ledger is on a made-up disk, whose descriptor is the number of its node. */
ssize_t disk_read(int fd, void *bytes, size_t size, off_t offset);
ssize_t disk_write(int fd, const void *bytes, size_t size, off_t offset);
#define pread disk_read
#define pwrite disk_write
#define fdatasync(fd) 0

/* The RM has a function of this name too, and here both are in one program. */
#define tasks_find agent_tasks_find

#endif
