/* What the wrapper does with its run's folder once the program has ended. */
#include "tools/run/run.h"

#include "log/records/flight.h"
#include "log/settings/places.h"
#include "log/write/log.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

/* False if its process is still running. */
static bool fold_ring(const char *path, const struct ending *ending)
{
    struct flight *flight = flight_load(path);
    bool running = flight && process_is_alive(flight->pid);
    struct log log;
    if (flight && !running && access(flight->log_path, W_OK) == 0 && log_open(&log, flight->log_path, flight->pid)) {
        log_unfinished(&log, flight, flight->pid == ending->pid ? ending->signal_number : 0);
        if (log.is_open)
            unlink(path);
        log_close(&log);
    }
    free(flight);
    return !running;
}

bool postmortem_collect(const char *run_folder, const struct ending *ending)
{
    DIR *listing = opendir(run_folder);
    if (!listing)
        return false;
    size_t logs = 0, running = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        logs += path_has_suffix(entry->d_name, LOG_SUFFIX);
        if (path_has_suffix(entry->d_name, FLIGHT_SUFFIX) && path_format(path, "%s/%s", run_folder, entry->d_name))
            running += !fold_ring(path, ending);
    }
    closedir(listing);
    if (!running && !logs)
        rmdir(run_folder);
    return logs;
}
