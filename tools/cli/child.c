#include "tools/cli/child.h"

#include "base/arena.h"
#include "log/common/files.h"
#include "log/common/output.h"
#include "tools/cli/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode) && access(path, X_OK) == 0;
}

bool child_find(const char *name, char *path)
{
    if (strchr(name, '/'))
        return path_format(path, "%s", name) && is_executable(path);
    int error = ENOENT;
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin"; *name;) {
        int length = (int)strcspn(folder, ":");
        if (path_format(path, "%.*s%s%s", length, folder, length ? "/" : "", name) && is_executable(path))
            return true;
        if (errno == EACCES)
            error = EACCES;
        if (!folder[length])
            break;
        folder += length + 1;
    }
    errno = error;
    return false;
}

int child_cannot_start(const char *name)
{
    int error = errno;
    if (error == ENOENT && !strchr(name, '/') && is_executable(name))
        say("%s: command not found; for the file in this folder, write ./%s", name, name);
    else
        say("%s: %s", name, error == ENOENT && !strchr(name, '/') ? "command not found" : strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
    return signals;
}

static int relay_until_end(pid_t child, const sigset_t *signals)
{
    int status;
    /* Any other child is an orphan that we have adopted. */
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != child;) {
        siginfo_t info;
        if (ended > 0 || sigwaitinfo(signals, &info) <= 0 || info.si_signo == SIGCHLD)
            continue;
        /* What the terminal sends goes to the whole group, so the program has it already; a hang-up may not. */
        bool has_it =
            info.si_code == SI_KERNEL ? info.si_signo != SIGHUP && info.si_signo != SIGALRM : info.si_pid == child;
        if (!has_it)
            kill(child, info.si_signo);
    }
    return status;
}

/* Returns only on failure. */
static void become_program(char **argv, pid_t parent, const sigset_t *mask, const struct sigaction *on_child)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);
}

struct ending child_run(char **argv)
{
    sigset_t signals = awaited_signals(), mask;
    struct sigaction on_child;
    int failure[2]; /* Carries errno if exec fails, and closes if it does not. */
    sigprocmask(SIG_BLOCK, &signals, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    pid_t parent = getpid(), child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return (struct ending){.status = child_cannot_start(argv[0])};
    if (child == 0) {
        become_program(argv, parent, &mask, &on_child);
        output_write(failure[1], (const char *)&(int){errno}, sizeof(int));
        _exit(STATUS_CANNOT_RUN);
    }
    close(failure[1]);
    int error;
    bool started = read(failure[0], &error, sizeof error) != sizeof error;
    close(failure[0]);
    int status = relay_until_end(child, &signals);
    if (!started) {
        errno = error;
        return (struct ending){.status = child_cannot_start(argv[0])};
    }
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return (struct ending){child, true, number ? STATUS_SIGNAL_BASE + number : WEXITSTATUS(status), number};
}

void environment_join(const char *variable, const char *first, const char *separator, const char *second)
{
    bool has_both = first && *first && second && *second;
    char *value;
    if (asprintf(&value, "%s%s%s", first ? first : "", has_both ? separator : "", second ? second : "") < 0 ||
        setenv(variable, value, 1) != 0) {
        say("cannot set %s: %s", variable, strerror(errno));
        exit(STATUS_CANNOT_RUN);
    }
    free(value);
}

void environment_append(const char *variable, const char *separator, const char *addition)
{
    environment_join(variable, getenv(variable), separator, addition);
}
