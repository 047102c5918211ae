/* Each message is one line, written whole. */
#include "virtual/notice.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "virtual/protocol.h"

enum { LINE_BYTES = 1024 };

static void say(const char *also_to_path, const char *format, va_list arguments)
{
    int saved_errno = errno;
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    dprintf(STDERR_FILENO, "asynccheck: %s\n", line);
    int file = also_to_path ? open(also_to_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        dprintf(file, "%s\n", line);
        close(file);
    }
    errno = saved_errno;
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(NULL, format, arguments);
    va_end(arguments);
}

void notice_unsupported(atomic_flag *once, const char *what)
{
    if (!atomic_flag_test_and_set(once))
        notice_failure("the virtual device does not support %s", what);
}

void notice_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(getenv(VIRTUAL_FAILURES_VARIABLE), format, arguments);
    va_end(arguments);
}
