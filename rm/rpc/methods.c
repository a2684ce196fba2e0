#include "rm/rpc/methods.h"

#define RPC_DEFINE(protocol, name, request, reply)                                                 \
    const struct rpc_method rpc_##name = {protocol, #name, &rm__##request##__descriptor,           \
                                          &rm__##reply##__descriptor};
RPC_METHODS(RPC_DEFINE)
