/* Finds the libraries that belong to this command: beside it in a build, and under ../lib/asynccheck in a prefix. */
#ifndef TOOLS_RUN_INSTALLATION_H
#define TOOLS_RUN_INSTALLATION_H

#include "base/reason.h"

#define LIBRARY_NAME "libasynccheck.so"

/* The folder of LIBRARY_NAME and virtual/, in PATH_MAX bytes, by a path that LD_PRELOAD can hold. */
bool installation_folder(char *folder, struct reason *why);

#endif
