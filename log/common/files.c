#include "log/common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= 0 && length < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool path_make_parents(const char *path, unsigned mode)
{
    char parent[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        if (!path_format(parent, "%.*s", (int)(slash - path), path) ||
            (access(parent, F_OK) != 0 && mkdir(parent, mode) != 0 && errno != EEXIST))
            return false;
    return true;
}

bool path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(path + length - suffix_length, suffix) == 0;
}

const char *file_map(const char *path, struct span *contents)
{
    /* Non-blocking, because opening a pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return strerror(errno);
    struct stat status;
    const char *trouble = NULL;
    void *bytes;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        trouble = "it is not a regular file";
    else if (!status.st_size)
        trouble = "it is empty";
    else if ((bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)) == MAP_FAILED)
        trouble = strerror(errno);
    else
        *contents = (struct span){bytes, status.st_size};
    close(descriptor);
    return trouble;
}

void file_unmap(struct span contents)
{
    munmap((void *)contents.at, contents.size_bytes);
}
