/* Finds the libraries that belong to this command: beside it in a build, and under ../lib/asynccheck in a prefix. */
#include "tools/run/run.h"

#include "base/arena.h"
#include "log/common/text.h"
#include "log/settings/places.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The loader parts its lists at these, or expands them, and has no way to quote them. */
#define LOADER_SYNTAX " :;$"

/* The link stays, as processes may outlive the wrapper. There is one for each installation. */
static bool replace_by_link(char *folder, struct reason *why)
{
    const char *temporary = getenv("TMPDIR");
    if (!temporary || temporary[0] != '/' || strpbrk(temporary, LOADER_SYNTAX))
        temporary = P_tmpdir;
    char parent[PATH_MAX], link[PATH_MAX];
    if (!private_folder(temporary, parent) || !path_format(link, "%s/lib-%" PRIx64, parent, hash_text(0, folder)) ||
        (symlink(folder, link) != 0 && errno != EEXIST))
        return reason_set(why, "LD_PRELOAD cannot hold the path %s, and no link to it could be made in %s: %s", folder,
                          temporary, strerror(errno));
    return path_format(folder, "%s", link);
}

bool installation_folder(char *folder, struct reason *why)
{
    static const char *const places[] = {".", "../lib/asynccheck"};
    char command[PATH_MAX], path[PATH_MAX];
    if (!realpath("/proc/self/exe", command))
        return reason_set(why, "cannot find this command's own file through /proc: %s", strerror(errno));
    const char *home = dirname(command);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (path_format(path, "%s/%s", home, places[i]) && realpath(path, folder) &&
            path_format(path, "%s/" LIBRARY_NAME, folder) && access(path, R_OK) == 0)
            return !strpbrk(folder, LOADER_SYNTAX) || replace_by_link(folder, why);
    return reason_set(why, LIBRARY_NAME " is neither in %s nor in %s/%s; build or install it again", home, home,
                      places[1]);
}
