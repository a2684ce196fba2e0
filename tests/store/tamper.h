/* The real host, made to misbehave. */
#ifndef TESTS_STORE_TAMPER_H
#define TESTS_STORE_TAMPER_H

#include "ha/host.h"

struct tampering {
    int deaf;           /* no watch fires, so nothing tells of a successor */
    int no_epoch_check; /* in the store's writes */
    int stop_at_read;   /* the process stops itself before it asks for this many batches */
};

extern struct tampering tampering;

struct ha_host *tampered_host(struct uv_loop_s *loop);

#endif
