/* The processes that the program leaves in the background. Their errors count, so the wrapper waits for them. */
#include "tools/run/run.h"

#include "base/arena.h"
#include "log/common/files.h"
#include "log/common/output.h"
#include "log/common/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* GRACE_MS is the time that a process has to begin using CUDA. */
enum { GRACE_MS = 2000, QUIET_MS = 1000, POLL_NS = 10000000, MS_PER_S = 1000, NS_PER_MS = 1000000 };

static bool is_inherited(const struct background *background, int pid)
{
    for (size_t i = 0; i < background->inherited_count; i++)
        if (background->inherited[i] == pid)
            return true;
    return false;
}

/* Counts our children that are not inherited, and lists the first MOST_INHERITED_CHILDREN of them. */
static size_t list_children(const struct background *background, int *listed)
{
    pid_t ended;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    if (ended < 0)
        return 0;
    char path[PATH_MAX], *word = NULL;
    size_t capacity = 0, count = 0;
    FILE *file = path_format(path, "/proc/self/task/%d/children", (int)getpid()) ? fopen(path, "re") : NULL;
    if (!file) { /* Some kernels lack it. All children are then one of no known number. */
        listed[0] = 0;
        return !is_inherited(background, 0);
    }
    while (getdelim(&word, &capacity, ' ', file) > 0) {
        int pid = (int)strtol(word, NULL, 10);
        if (!is_inherited(background, pid) && count++ < MOST_INHERITED_CHILDREN)
            listed[count - 1] = pid;
    }
    free(word);
    fclose(file);
    return count;
}

struct background background_watch(void)
{
    struct background background = {0};
    size_t count = list_children(&(struct background){0}, background.inherited);
    background.inherited_count = count < MOST_INHERITED_CHILDREN ? count : MOST_INHERITED_CHILDREN;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return background;
}

static uint64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MS_PER_S + (uint64_t)now.tv_nsec / NS_PER_MS;
}

/* False if the user asks for the end. child_run has left these signals blocked. */
static bool nap(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    struct sigaction action;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&signals, numbers[i]);
    int number = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = POLL_NS});
    return number < 0 || number == SIGCHLD;
}

void background_await(const struct background *background, const struct tally *tally, uint64_t limit_seconds)
{
    uint64_t began_ms = clock_ms(), last_used_ms = began_ms;
    size_t children, users;
    bool has_said = false;
    do {
        children = list_children(background, (int[MOST_INHERITED_CHILDREN]){0});
        users = tally_members(tally);
        uint64_t now_ms = clock_ms();
        last_used_ms = users ? now_ms : last_used_ms;
        if (!(children || users) || now_ms - began_ms >= limit_seconds * MS_PER_S || now_ms - last_used_ms >= GRACE_MS)
            break;
        if (users && !has_said && now_ms - began_ms >= QUIET_MS) {
            say("waiting up to %" PRIu64 " s for %s in the background", limit_seconds,
                counted(users, "CUDA process", "CUDA processes").text);
            has_said = true;
        }
    } while (nap());
    if (users)
        say("%s still running; what happens there from now on is in the log, but not in this summary or the exit "
            "status (see --background-wait)",
            counted(users, "CUDA process is", "CUDA processes are").text);
    else if (children)
        say("the program left a process running that has not used CUDA; if it does, that is not in this summary or "
            "the exit status");
}
