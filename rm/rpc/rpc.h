/* What both ends of a call share. All of rm/rpc/ runs on one libuv loop. */
#ifndef RM_RPC_RPC_H
#define RM_RPC_RPC_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>

struct rpc_method {
    const char *protocol;
    const char *name;
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *reply;
};

enum rpc_code {
    RPC_OK,
    /* From the server. Their numbers travel on the wire. */
    RPC_STANDBY,         /* not the active: ask another */
    RPC_BUSY,            /* nothing was done: ask again shortly */
    RPC_INVALID,         /* bad input, or past a limit */
    RPC_NOT_FOUND,       /* no such job, node or token */
    RPC_DENIED,          /* this caller may not */
    RPC_CONFLICT,        /* not in the present state */
    RPC_OUTCOME_UNKNOWN, /* a resend whose job may have been dropped */
    RPC_NO_SESSION,      /* an agent must register again */
    RPC_FAILED,
    /* From the client's own side. */
    RPC_REFUSED,   /* nothing listens at the address */
    RPC_BROKEN,    /* the connection could not be made, or was lost */
    RPC_TIMEOUT,   /* the call's deadline passed */
    RPC_WRONG_KEY, /* the server does not accept this key or token */
    RPC_NO_ACTIVE, /* no RM was active within the client's patience */
    RPC_CANCELLED, /* the link or client was closed */
};

/* Valid until the callback returns. */
struct rpc_result {
    enum rpc_code code;
    const char *message; /* unless RPC_OK: for the user, with cause and remedy */
    const void *reply;   /* if RPC_OK: the method's reply message */
    uint64_t epoch;      /* the server's when it answered; 0 if it did not */
    bool sent;           /* some server may have received the call */
};

/* Runs once for each call, and never inside the function that made the call. */
typedef void rpc_done_fn(void *arg, const struct rpc_result *result);

#endif
