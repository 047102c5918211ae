#include "log/settings/places.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* "run-20260131T120000.123456Z-4711": names sort by time, and end with the process that owns the run. */
#define RUN_NAME_PATTERN "run-????????T??????.??????Z-[0-9]*"

#define PRIVATE_FOLDER "%s/asynccheck-%u"

/* The second serves where the home folder is missing or read-only, as in many containers. */
enum runs_place { IN_STATE_DIRECTORY, IN_TEMPORARY_DIRECTORY, RUNS_PLACES };

bool process_is_alive(int64_t pid)
{
    return pid > 0 && pid <= INT_MAX && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static bool runs_folder(enum runs_place place, char *runs)
{
    const char *state = absolute_variable("XDG_STATE_HOME"), *home = absolute_variable("HOME");
    const char *temporary = absolute_variable("TMPDIR");
    if (place == IN_TEMPORARY_DIRECTORY)
        return path_format(runs, PRIVATE_FOLDER, temporary ? temporary : P_tmpdir, (unsigned)geteuid());
    if (state)
        return path_format(runs, "%s/asynccheck", state);
    return home && path_format(runs, "%s/.local/state/asynccheck", home);
}

bool cache_folder_default(char *folder)
{
    const char *cache = absolute_variable("XDG_CACHE_HOME"), *home = absolute_variable("HOME");
    errno = ENOENT;
    return cache ? path_format(folder, "%s/asynccheck", cache)
                 : home && path_format(folder, "%s/.cache/asynccheck", home);
}

/* Anyone could have made a folder of our name in the temporary directory. */
static bool is_trusted(enum runs_place place, const char *runs)
{
    struct stat status;
    if (place == IN_STATE_DIRECTORY ||
        (lstat(runs, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid()))
        return true;
    errno = EACCES;
    return false;
}

bool private_folder(const char *temporary, char *folder)
{
    return path_format(folder, PRIVATE_FOLDER, temporary, (unsigned)geteuid()) &&
           (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST) && is_trusted(IN_TEMPORARY_DIRECTORY, folder);
}

static int is_run(const struct dirent *entry)
{
    return fnmatch(RUN_NAME_PATTERN, entry->d_name, 0) == 0;
}

static int newest_first(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*b)->d_name, (*a)->d_name);
}

/* Counts a run's files, and removes them if asked to. Links are never followed. */
static size_t visit_files(const char *folder, bool remove_them)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing)
        return 0;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!path_has_suffix(entry->d_name, LOG_SUFFIX) && !path_has_suffix(entry->d_name, FLIGHT_SUFFIX))
            continue;
        count++;
        if (remove_them)
            unlinkat(descriptor, entry->d_name, 0);
    }
    closedir(listing);
    return count;
}

static void prune(const char *runs)
{
    struct dirent **entries = NULL;
    int count = scandir(runs, &entries, is_run, newest_first);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char folder[PATH_MAX];
        if (i >= RUNS_KEPT && !process_is_alive(strtoll(strrchr(name, '-') + 1, NULL, 10)) &&
            path_format(folder, "%s/%s", runs, name)) {
            visit_files(folder, true);
            rmdir(folder);
        }
        free(entries[i]);
    }
    free(entries);
}

bool run_folder_create(char *folder)
{
    struct timespec now;
    struct tm parts;
    char stamp[32], runs[PATH_MAX];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &parts));
    for (enum runs_place place = 0; place < RUNS_PLACES; place++) {
        if (!runs_folder(place, runs) ||
            !path_format(folder, "%s/run-%s.%06ldZ-%d", runs, stamp, now.tv_nsec / 1000, (int)getpid()))
            continue;
        path_make_parents(folder, S_IRWXU);
        if (is_trusted(place, runs) && mkdir(folder, S_IRWXU) == 0) {
            prune(runs);
            return true;
        }
    }
    *folder = '\0';
    return false;
}

bool run_folder_latest(char *folder)
{
    char runs[PATH_MAX], candidate[PATH_MAX];
    *folder = '\0';
    for (enum runs_place place = 0; place < RUNS_PLACES && !*folder; place++) {
        struct dirent **entries = NULL;
        bool usable = runs_folder(place, runs) && is_trusted(place, runs);
        int count = usable ? scandir(runs, &entries, is_run, newest_first) : 0;
        for (int i = 0; i < count; i++) {
            if (!*folder && path_format(candidate, "%s/%s", runs, entries[i]->d_name) && visit_files(candidate, false))
                path_format(folder, "%s", candidate);
            free(entries[i]);
        }
        free(entries);
    }
    return *folder;
}

/* Expands the one field or character at *pattern into `piece`, and moves past it. */
static bool expand_piece(const char **pattern, char *piece, struct reason *why)
{
    const char *at = *pattern, *brace = strncmp(at, "%q{", 3) == 0 ? strchr(at, '}') : NULL;
    *pattern = brace ? brace + 1 : at + (at[0] == '%' ? 2 : 1);
    if (at[0] != '%' || at[1] == '%')
        return path_format(piece, "%c", at[0]);
    if (at[1] == 'p')
        return path_format(piece, "%d", (int)getpid());
    if (!brace)
        return reason_set(why, "a %% must begin %%p, %%q{VAR} or %%%%");
    /* An unset variable is empty: the wrapper does not yet have those that a launcher such as mpirun sets. */
    const char *value = path_format(piece, "%.*s", (int)(brace - at - 3), at + 3) ? getenv(piece) : NULL;
    return path_format(piece, "%s", value ? value : "") || reason_set(why, "the path is too long");
}

bool log_path_expand(const char *pattern, char *path, struct reason *why)
{
    size_t length = 0;
    *path = '\0';
    while (*pattern) {
        char piece[PATH_MAX];
        if (!expand_piece(&pattern, piece, why))
            return false;
        length += (size_t)snprintf(path + length, PATH_MAX - length, "%s", piece);
        if (length >= PATH_MAX)
            return reason_set(why, "the path is too long");
    }
    return true;
}
