/* `asynccheck build`: runs any build system with flags added to each nvcc command, through nvcc's own variable. */
#include "log/common/output.h"
#include "tools/run/run.h"

#include <stdlib.h>
#include <unistd.h>

/* For `-arch=native`, CMake's `native` and nvidia-smi. */
static bool offer_device(const struct build_options *options)
{
    const struct options asked = {.device = options->device ? options->device : getenv("ASYNCCHECK_DEVICE")};
    const struct device_choice choice = device_choose(COMMAND_BUILD, &asked);
    char libraries[PATH_MAX];
    struct reason why = {"its libraries are missing"};
    if (!(choice.is_virtual || options->virtual_device) ||
        (installation_folder(libraries, &why) && device_stand_in(choice.model ? choice.model : model_at(0), libraries)))
        return true;
    say("cannot set up the virtual device: %s", why.text);
    return false;
}

int build_main(int argc, char **argv)
{
    struct build_options options = {0};
    char **command = argv + usage_parse(COMMAND_BUILD, argc, argv, &options, NULL);
    if (!*command)
        usage_fail(COMMAND_BUILD, "name the build command, as in `asynccheck build -- make`");
    environment_append("NVCC_APPEND_FLAGS", " ", options.virtual_device ? "-lineinfo -cudart shared" : "-lineinfo");
    if (!offer_device(&options))
        return STATUS_CANNOT_RUN;
    execvp(command[0], command);
    return child_cannot_start(command[0]);
}
