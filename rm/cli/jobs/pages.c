#include "rm/cli/jobs/pages.h"

int pages_of_tasks(struct session *session, uint64_t id, uint32_t page_size, task_page_fn *visit,
                   void *arg)
{
    Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;
    int status;

    request.id = id;
    request.max_tasks = page_size;
    do {
        Rm__StatusReply *page;
        status = session_call(session, &rpc_status, &request, &page);
        if (status != EXIT_DONE)
            break;
        status = visit(arg, page);
        request.first_index = page->next_index;
        reply_free(page);
    } while (status == EXIT_DONE && request.first_index != 0);
    return status;
}
