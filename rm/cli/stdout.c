#include "rm/cli/stdout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "rm/base/args.h"

static int write_errno; /* of the first failure; stdio keeps only the fact */

bool stdout_flush(void)
{
    if (write_errno == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        write_errno = errno != 0 ? errno : EIO;
    return write_errno == 0;
}

int stdout_finish(int status)
{
    if (stdout_flush())
        return status;
    if (write_errno == EPIPE)
        return EXIT_READER_LEFT;
    return complain(status != EXIT_DONE ? status : EXIT_FAILED,
                    "cannot write to standard output: %s", strerror(write_errno));
}
