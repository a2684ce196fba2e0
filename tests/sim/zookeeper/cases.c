#include "tests/sim/zookeeper/cases.h"
void zookeeper_cases(uv_loop_t *loop, const char *servers)
{
    (void)loop;
    (void)servers;
}
