/* A job's tasks, fetched a page at a time. */
#ifndef RM_CLI_JOBS_PAGES_H
#define RM_CLI_JOBS_PAGES_H

#include "rm/cli/session.h"

/* Returns EXIT_DONE to be given the next page. */
typedef int task_page_fn(void *arg, const Rm__StatusReply *page);

/* Returns the first exit status that is not EXIT_DONE, a call's or `visit`'s. */
int pages_of_tasks(struct session *session, uint64_t id, uint32_t page_size, task_page_fn *visit,
                   void *arg);

#endif
