/*
 * The checker protects the pages that the host must not touch, and a system call on one fails with EFAULT instead of
 * faulting. So when one of these calls fails that way, the checker is told of the access, and the call goes on.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "virtual/protocol.h"

#pragma weak asynccheck_api_touch_guarded

#define NEXT(name)                         \
    static __typeof__(name) *_Atomic next; \
    if (!next)                             \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

static bool was_guarded(const void *bytes, size_t size_bytes, bool is_write)
{
    return errno == EFAULT && asynccheck_api_touch_guarded &&
           asynccheck_api_touch_guarded((uintptr_t)bytes, size_bytes, is_write);
}

static bool any_was_guarded(const struct iovec *pieces, int count, bool is_write)
{
    for (int i = 0; errno == EFAULT && i < count; i++)
        if (was_guarded(pieces[i].iov_base, pieces[i].iov_len, is_write))
            return true;
    return false;
}

#define SYSTEM_CALL(name, parameters, arguments, is_retried)     \
    ssize_t name parameters                                      \
    {                                                            \
        NEXT(name);                                              \
        const ssize_t done = next arguments;                     \
        return done < 0 && (is_retried) ? next arguments : done; \
    }

SYSTEM_CALL(read, (int file, void *to, size_t size), (file, to, size), was_guarded(to, size, true))
SYSTEM_CALL(pread, (int file, void *to, size_t size, off_t at), (file, to, size, at), was_guarded(to, size, true))
SYSTEM_CALL(pread64, (int file, void *to, size_t size, off_t at), (file, to, size, at), was_guarded(to, size, true))
SYSTEM_CALL(readv, (int file, const struct iovec *to, int count), (file, to, count), any_was_guarded(to, count, true))
SYSTEM_CALL(write, (int file, const void *from, size_t size), (file, from, size), was_guarded(from, size, false))
SYSTEM_CALL(pwrite, (int file, const void *from, size_t size, off_t at), (file, from, size, at),
            was_guarded(from, size, false))
SYSTEM_CALL(pwrite64, (int file, const void *from, size_t size, off_t at), (file, from, size, at),
            was_guarded(from, size, false))
SYSTEM_CALL(writev, (int file, const struct iovec *from, int count), (file, from, count),
            any_was_guarded(from, count, false))

size_t fread(void *bytes, size_t item_bytes, size_t count, FILE *stream)
{
    NEXT(fread);
    const size_t size_bytes = item_bytes * count;
    size_t done = next(bytes, 1, size_bytes, stream);
    if (done < size_bytes && ferror(stream) && was_guarded(bytes, size_bytes, true)) {
        clearerr(stream);
        done += next((char *)bytes + done, 1, size_bytes - done, stream);
    }
    return size_bytes ? done / item_bytes : 0;
}

size_t fwrite(const void *bytes, size_t item_bytes, size_t count, FILE *stream)
{
    NEXT(fwrite);
    const size_t size_bytes = item_bytes * count;
    size_t done = next(bytes, 1, size_bytes, stream);
    if (done < size_bytes && ferror(stream) && was_guarded(bytes, size_bytes, false)) {
        clearerr(stream);
        done += next((const char *)bytes + done, 1, size_bytes - done, stream);
    }
    return size_bytes ? done / item_bytes : 0;
}
