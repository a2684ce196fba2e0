/* Included ahead of the store's journal.c and writer.c. It turns two of their sizes into variables,
 * so that a run with a dozen jobs compacts and splits batches as a busy cluster does. */
#ifndef SIM_STORE_SCALE_H
#define SIM_STORE_SCALE_H

#include "statestore/journal.h"

extern size_t journal_slack_bytes, batch_target_bytes;
#define JOURNAL_SLACK_BYTES journal_slack_bytes
#define BATCH_TARGET_BYTES batch_target_bytes

#endif
