#include "preload/decoded.h"

#include "preload/functions.h"
#include "preload/process.h"

#include <utlist.h>

enum { DECODED_BYTES = 32 << 20 };

static struct function *oldest;
static size_t total_bytes;

static void unlist(struct function *function)
{
    if (!function->decoded.held_bytes)
        return;
    DL_DELETE2(oldest, function, decoded.earlier, decoded.later);
    total_bytes -= function->decoded.held_bytes;
    function->decoded.held_bytes = 0;
}

/* One that is being judged, as the caller's is, is passed over. */
static void shed_oldest(void)
{
    for (struct function *function = oldest, *later; function && total_bytes > DECODED_BYTES; function = later) {
        later = function->decoded.later;
        if (pthread_mutex_trylock(&function->judging) != 0)
            continue;
        unlist(function);
        kernel_shed(function->kernel);
        pthread_mutex_unlock(&function->judging);
    }
}

void decoded_note_use(struct function *function)
{
    size_t held_bytes = kernel_held_bytes(function->kernel);
    process_lock();
    unlist(function);
    if (held_bytes && !function->decoded.is_exempt) {
        DL_APPEND2(oldest, function, decoded.earlier, decoded.later);
        total_bytes += function->decoded.held_bytes = held_bytes;
    }
    shed_oldest();
    process_unlock();
}

void decoded_exempt(struct function *function)
{
    unlist(function);
    function->decoded.is_exempt = true;
}

void decoded_after_fork(void)
{
    oldest = NULL;
    total_bytes = 0;
}
