/* Job files, from their bytes to checked jobs. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/cli/jobs/jobfile.h"
#include "rm/cli/jobs/line.h"
#include "rm/model/spec.h"
#include "rm/rpc/frame.h"
#include "tests/fuzz/fuzz.h"

static char *const environment[] = {"HOME=/home/kim", "MINIRM_TOKEN=secret", "=odd", "odd", NULL};
static const struct origin origin = {"/home/kim/100%", environment};

static void summarize_job(const struct draft *job, struct buffer *summary)
{
    message_pack(summary, &job->spec);
    if (job->key)
        buffer_append(summary, job->key, strlen(job->key));
}

static json_t *strings(char **items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_string(items[i]));
    return array;
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

/* The line that says all of it outright. */
static char *write_line(const struct draft *job)
{
    const Rm__JobSpec *spec = &job->spec;
    json_t *after = json_array();
    for (size_t i = 0; i < spec->n_after; i++)
        json_array_append_new(after, json_sprintf("%" PRIu64, spec->after[i]));
    json_t *object =
        json_pack("{so so so so so ss ss? ss? ss? ss? si si si si sb sb}", "command",
                  strings(spec->command, spec->n_command), "env", strings(spec->env, spec->n_env),
                  "after", after, "memory", json_sprintf("%" PRIu64 "B", spec->memory_bytes),
                  "timeout", json_sprintf("%" PRIu64 "ms", spec->timeout_ms), "queue", spec->queue,
                  "name", unless_empty(spec->name), "chdir", unless_empty(spec->chdir), "output",
                  unless_empty(spec->output), "key", job->key, "tasks", spec->tasks, "vcores",
                  spec->vcores, "priority", spec->priority, "retries", spec->retries, "scratch",
                  !*spec->chdir, "stop-if-cut-off", spec->stop_if_cut_off);
    REQUIRE(object); /* so every text is still UTF-8 */
    char *line = json_dumps(object, 0);
    json_decref(object);
    return line;
}

/* The RM would take the job, it holds no secret, and it reads back as it is written. */
static void check_job(const struct draft *job, const struct draft *defaults)
{
    struct error error;
    REQUIRE(spec_check(&job->spec, &error));
    for (size_t i = 0; i < job->spec.n_env; i++)
        REQUIRE(strncmp(job->spec.env[i], "MINIRM_TOKEN=", strlen("MINIRM_TOKEN=")) != 0);

    char *line = write_line(job);
    struct draft again;
    REQUIRE(line_parse(line, strlen(line), defaults, &again, &error) == LINE_JOB);
    struct buffer first = {0}, second = {0};
    summarize_job(job, &first);
    summarize_job(&again, &second);
    REQUIRE(same_bytes(&first, &second));
    buffer_clear(&first);
    buffer_clear(&second);
    draft_free(&again);
    free(line);
}

static void check_blame(const struct jobfile *file, const struct error *error)
{
    char place[64];
    int length = snprintf(place, sizeof place, "%s:%zu: ", file->name, file->line);
    REQUIRE(strncmp(error->message, place, (size_t)length) == 0 && error->message[length]);
}

/* What the file says: each job, and the number of each line that is not empty. */
static struct buffer summarize(struct slice text, bool checked)
{
    struct draft defaults = draft_new(&origin), job;
    struct jobfile file;
    struct error error;
    struct buffer summary = {0};
    REQUIRE(jobfile_open(&file, file_holding(text), &defaults, &error));
    for (enum jobfile_item item; (item = jobfile_next(&file, &job, &error)) != JOBFILE_END;) {
        buffer_append(&summary, &file.line, sizeof file.line);
        if (item == JOBFILE_JOB) {
            if (checked)
                check_job(&job, &defaults);
            summarize_job(&job, &summary);
            draft_free(&job);
        } else {
            REQUIRE(item == JOBFILE_BAD_LINE);
            check_blame(&file, &error);
        }
    }
    jobfile_close(&file);
    return summary;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer saved = as_windows_saves((struct slice){data, size});
    struct buffer clean = summarize((struct slice){data, size}, true);
    struct buffer from_windows = summarize(buffer_bytes(&saved), false);
    REQUIRE(same_bytes(&clean, &from_windows));
    buffer_clear(&saved);
    buffer_clear(&clean);
    buffer_clear(&from_windows);
    return 0;
}
