/* Makes TCP connections to one address, one attempt at a time. It keeps what a name resolved to, so
 * that remaking a connection never waits for DNS, and looks again whenever an attempt fails. */
#ifndef RM_RPC_DIALER_H
#define RM_RPC_DIALER_H

#include <uv.h>

#include "rm/config/config.h"
#include "rm/rpc/rpc.h"

struct dialer;

/* RPC_OK with a socket, which is now the callee's; else RPC_REFUSED or RPC_BROKEN, and why. */
typedef void dialer_fn(void *arg, enum rpc_code code, int fd, const char *cause);

/* `address` must outlive the dialer. */
struct dialer *dialer_open(uv_loop_t *loop, const struct address *address, dialer_fn *done,
                           void *arg);
void dialer_close(struct dialer *dialer);

/* Starts an attempt after the delay. `done` runs once for it, and never inside this call. */
void dialer_dial(struct dialer *dialer, uint64_t delay_ms);
/* Cuts short the delay, if one is running. */
void dialer_hurry(struct dialer *dialer);

#endif
