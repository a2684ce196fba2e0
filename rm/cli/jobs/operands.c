#include "rm/cli/jobs/operands.h"

#include "rm/base/units.h"

int operands_one_id(const struct args *args, uint64_t *id)
{
    struct error error;

    if (args_operand_count(args) != 1)
        return complain(EXIT_USAGE, "give one job id; `minirm list` shows them");
    if (!ids_parse_one(args_operands(args)[0], id, &error))
        return complain(EXIT_USAGE, "%s", error.message);
    return EXIT_DONE;
}

int operands_ids(const struct args *args, struct ids *ids)
{
    struct error error;

    if (args_operand_count(args) == 0)
        return complain(EXIT_USAGE, "give one or more job ids; `minirm list` shows them");
    if (!ids_parse(args_operands(args), ids, &error))
        return complain(EXIT_USAGE, "%s", error.message);
    return EXIT_DONE;
}

int option_number(const struct args *args, const char *option, uint32_t min, uint32_t *value)
{
    struct error error;
    int64_t number;

    if (!args_has(args, option))
        return EXIT_DONE;
    if (!parse_integer(args_value(args, option), min, INT32_MAX, &number, &error))
        return complain(EXIT_USAGE, "--%s: %s", option, error.message);
    *value = (uint32_t)number;
    return EXIT_DONE;
}
