/* What can be said about a job. One table gives both the options and a job file's fields. */
#ifndef RM_CLI_JOBS_FIELDS_H
#define RM_CLI_JOBS_FIELDS_H

#include "rm/base/args.h"
#include "rm/cli/jobs/draft.h"

/* Values arrive as text, in a list that ends with NULL and lives as long as the draft. */
typedef bool field_setter(struct draft *draft, char **values, struct error *error);

enum field_shape {
    FIELD_ONE,
    FIELD_LIST,      /* an option to repeat; one value or an array */
    FIELD_VARIABLES, /* the same, or an object */
    FIELD_WORDS,     /* only an array */
};

struct field {
    const char *name;
    enum field_shape shape;
    field_setter *set;
};

/* A set of fields, to notice those that clash. */
typedef uint32_t field_set;

extern const struct arg_option field_options[];

/* Ignores letter case and outer spaces, and takes '_' for '-'. On NULL, names the nearest field. */
const struct field *field_find(const char *name, struct error *error);

/* Sets a field and adds it to `given`, the fields of the same line or command line. */
bool field_apply(const struct field *field, struct draft *draft, char **values, field_set *given,
                 struct error *error);

/* Sets what the options say, and the command, if there are operands. */
bool fields_from_args(const struct args *args, struct draft *draft, struct error *error);

#endif
