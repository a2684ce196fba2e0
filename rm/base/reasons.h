/* Words in a task's stored reason that the CLI goes by. */
#ifndef RM_BASE_REASONS_H
#define RM_BASE_REASONS_H

#define REASON_EXIT_CODE "exit code "
#define REASON_OUTPUT_DROPPED "the node could not keep all of the output"

#endif
