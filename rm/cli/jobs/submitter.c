#include "rm/cli/jobs/submitter.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/cli/jobs/fields.h"

char *submitter_name(void)
{
    const struct passwd *account = getpwuid(geteuid());

    return account ? xstrdup(account->pw_name) : xasprintf("%u", geteuid());
}

char *submitter_make_key(void)
{
    uint32_t random[3];

    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        abort();
    return xasprintf("%08" PRIx32 "%08" PRIx32 "%08" PRIx32, random[0], random[1], random[2]);
}

int submitter_open(struct submitter *submitter, const struct args *args)
{
    struct draft *draft = &submitter->draft;
    struct error error;

    *draft = draft_new(&submitter->origin);
    submitter->origin.directory = draft_own(draft, get_current_dir_name());
    submitter->origin.environment = environ;
    submitter->user = draft_own(draft, submitter_name());
    draft->key = draft_own(draft, submitter_make_key());
    if (!fields_from_args(args, draft, &error) ||
        (draft->spec.n_command > 0 && !draft_finish(draft, &error)))
        return complain(EXIT_USAGE, "%s", error.message);
    return EXIT_DONE;
}

void submitter_close(struct submitter *submitter)
{
    draft_free(&submitter->draft);
}

void submitter_explain_doubt(const struct session *session, const char *key)
{
    if (session->in_doubt)
        complain(EXIT_FAILED,
                 "the outcome is unknown; repeating the command with --key %s makes no second "
                 "copy of a job that the cluster still keeps",
                 key);
}

void submitter_show_notice(const Rm__Accepted *accepted)
{
    if (*accepted->notice)
        complain(EXIT_DONE, "job %" PRIu64 ": %s", accepted->id, accepted->notice);
}

int submitter_send(struct submitter *submitter, struct session *session, uint64_t *id,
                   bool *notice_shown)
{
    Rm__Submission submission = RM__SUBMISSION__INIT;
    Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
    Rm__SubmitReply *reply;

    submission.spec = &submitter->draft.spec;
    submission.key = submitter->draft.key;
    request.jobs = (Rm__Submission *[]){&submission};
    request.n_jobs = 1;
    request.user = submitter->user;
    int status = session_call(session, &rpc_submit, &request, &reply);
    if (status != EXIT_DONE) {
        submitter_explain_doubt(session, submission.key);
        return status;
    }
    *id = reply->jobs[0]->id;
    *notice_shown = *reply->jobs[0]->notice;
    submitter_show_notice(reply->jobs[0]);
    reply_free(reply);
    return EXIT_DONE;
}
