/* What the wrapper does with its run's folder once the program has ended. */
#ifndef TOOLS_RUN_POSTMORTEM_H
#define TOOLS_RUN_POSTMORTEM_H

#include "tools/cli/child.h"

/*
 * Moves the flight rings of processes that wrote no summary into their logs, so that the logs alone tell how they
 * ended, and removes the folder if nothing is in it. Returns whether there is any log.
 */
bool postmortem_collect(const char *run_folder, const struct ending *ending);

#endif
