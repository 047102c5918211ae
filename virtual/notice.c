/* Each message is one line, written whole. */
#include "virtual/notice.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/reason.h"
#include "virtual/protocol.h"

enum { LINE_BYTES = 1024 };

void notice(bool fails_run, const char *format, ...)
{
    int saved_errno = errno;
    char line[LINE_BYTES];
    FORMAT_ARGUMENTS(line, format);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    dprintf(STDERR_FILENO, "asynccheck: %s\n", line);
    const char *failures = fails_run ? getenv(VIRTUAL_FAILURES_VARIABLE) : NULL;
    int file = failures ? open(failures, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        dprintf(file, "%s\n", line);
        close(file);
    }
    errno = saved_errno;
}

void notice_unsupported(atomic_flag *once, const char *what)
{
    if (!atomic_flag_test_and_set(once))
        notice_failure("the virtual device does not support %s", what);
}
