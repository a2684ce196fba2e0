/* Stores the active's commits: one fenced multi in flight, and what is committed meanwhile in the
 * next. It also raises the first fence, the root's ACL.
 */
#ifndef STATESTORE_WRITER_H
#define STATESTORE_WRITER_H

#include "ha/member.h"
#include "statestore/journal.h"
#include "statestore/layout.h"

struct writer;

/* `claimed` runs each time that the root becomes this member's alone. Whatever ends the term is
 * told to ha_member_fail(). */
struct writer *writer_new(struct zkha *ha, const struct layout *layout, struct journal *journal,
                          void (*claimed)(void *arg), void *arg);
void writer_free(struct writer *writer);

void writer_on_session(struct writer *writer, struct zk_session *session,
                       const struct zk_event *event);

/* Claims the root for `term`. */
void writer_begin(struct writer *writer, const struct ha_term *term);
/* Ends every commit in progress with ZKHA_DEPOSED. Their changes stay queued in the copy. */
void writer_end(struct writer *writer);

/* zkha_commit(), for a term whose root is claimed and whose journal is read to its end. */
enum zkha_status writer_commit(struct writer *writer, const struct zkha_change *changes,
                               size_t count, zkha_commit_fn *done, void *arg);

uint64_t writer_waiting_ms(const struct writer *writer);
uint64_t writer_fenced_writes(const struct writer *writer);
void writer_observe(struct writer *writer, zkha_write_fn *on_write, void *arg);

#endif
