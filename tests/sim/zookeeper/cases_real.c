/* zookeeper-cases SERVERS EVES-SERVERS. Its caller carries out each cue, and answers with a line.
 */
#include <stdio.h>

#include "tests/sim/zookeeper/cases.h"

static void direct(const char *cue)
{
    printf("cue: %s\n", cue);
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    zookeeper_cases(uv_default_loop(), &(struct cases_stage){argv[1], argv[2], direct});
    return uv_loop_close(uv_default_loop()) != 0;
}
