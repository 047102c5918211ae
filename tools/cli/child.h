/* Runs the user's program as a shell would. */
#ifndef TOOLS_CLI_CHILD_H
#define TOOLS_CLI_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

struct ending {
    pid_t pid;
    bool started;
    int status;        /* as a shell gives it */
    int signal_number; /* or 0 */
};

/* The file that `name` stands for, by $PATH, in PATH_MAX bytes. False, with errno set, if there is none to execute. */
bool child_find(const char *name, char *path);
/* Says why, by errno, a program could not be started, and returns the status for that. */
int child_cannot_start(const char *name);
/* Passes signals on to the program until it ends. If this process is killed, so is the program. */
struct ending child_run(char **argv);
/* Sets a variable to two parts, either of which may be NULL or empty. Exits if memory has run out. */
void environment_join(const char *variable, const char *first, const char *separator, const char *second);
void environment_append(const char *variable, const char *separator, const char *addition);

#endif
