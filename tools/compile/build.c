/* `asynccheck build`: runs any build system with flags added to each nvcc command, through nvcc's own variable. */
#include "tools/cli/child.h"
#include "tools/cli/usage.h"

#include <unistd.h>

int build_main(int argc, char **argv)
{
    struct build_options options = {0};
    char **command = argv + usage_parse(COMMAND_BUILD, argc, argv, &options, NULL);
    if (!*command)
        usage_fail(COMMAND_BUILD, "name the build command, as in `asynccheck build -- make`");
    environment_append("NVCC_APPEND_FLAGS", " ", options.virtual_device ? "-lineinfo -cudart shared" : "-lineinfo");
    execvp(command[0], command);
    return child_cannot_start(command[0]);
}
