/* The `asynccheck` command: a subcommand if the first word names one, and else the wrapper. */
#include "tools/cli/usage.h"

#include <string.h>

int main(int argc, char **argv)
{
    static int (*const mains[COMMAND_COUNT])(int, char **) = {[COMMAND_REPORT] = report_main,
                                                              [COMMAND_INSPECT] = inspect_main,
                                                              [COMMAND_BUILD] = build_main,
                                                              [COMMAND_EXPLAIN] = explain_main};
    for (enum command_id id = COMMAND_RUN + 1; argc > 1 && id < COMMAND_COUNT; id++)
        if (strcmp(argv[1], command_at(id).name) == 0)
            return finish_output(mains[id](argc - 1, argv + 1));
    return wrapper_main(argc, argv);
}
