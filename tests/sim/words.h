/* Requests and messages in words, for traces. Each result lasts until the next call. */
#ifndef SIM_WORDS_H
#define SIM_WORDS_H

#include "ha/host.h"

const char *zk_words(const struct zk_request *request, const struct zk_reply *reply);
const char *message_words(const void *message);

#endif
