#include "log/common/output.h"

#include "log/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct held_signals {
    sigset_t mask_before, pending_before;
};

static struct held_signals hold_signals(void)
{
    struct held_signals held;
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGPIPE);
    sigaddset(&ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours, &held.mask_before);
    sigemptyset(&held.pending_before);
    if (sigismember(&held.mask_before, SIGPIPE) || sigismember(&held.mask_before, SIGXFSZ))
        sigpending(&held.pending_before);
    return held;
}

/* Takes back the signal that `error` came with, unless the program had one of its own waiting. */
static bool release_signals(const struct held_signals *held, int error)
{
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&held->pending_before, raised)) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, raised);
        sigtimedwait(&one, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &held->mask_before, NULL);
    if (error)
        errno = error;
    return !error;
}

bool output_write(int descriptor, const char *bytes, size_t size_bytes)
{
    struct held_signals held = hold_signals();
    int error = 0;
    while (size_bytes && !error) {
        ssize_t written = write(descriptor, bytes, size_bytes);
        if (written > 0) {
            bytes += written;
            size_bytes -= (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            error = written ? errno : ENOSPC;
        }
    }
    return release_signals(&held, error);
}

bool output_reserve(int descriptor, size_t size_bytes)
{
    struct held_signals held = hold_signals();
    return release_signals(&held, posix_fallocate(descriptor, 0, (off_t)size_bytes));
}

bool memstream_open(struct memstream *buffer)
{
    *buffer = (struct memstream){0};
    buffer->stream = open_memstream(&buffer->text, &buffer->length);
    return buffer->stream != NULL;
}

bool memstream_close(struct memstream *buffer)
{
    bool failed = ferror(buffer->stream);
    return fclose(buffer->stream) == 0 && !failed && buffer->text;
}

void memstream_print(struct memstream *buffer)
{
    if (memstream_close(buffer))
        output_write(STDERR_FILENO, buffer->text, buffer->length);
    free(buffer->text);
}

void say(const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    struct memstream buffer;
    if (memstream_open(&buffer)) {
        put_within(buffer.stream, "asynccheck: ", line, "\n");
        memstream_print(&buffer);
    }
    free(line);
}

bool output_is_terminal(int descriptor)
{
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

bool output_wants_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && output_is_terminal(descriptor);
}
