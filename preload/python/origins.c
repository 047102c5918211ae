/*
 * Where each block was allocated. The allocator holds its lock and not the GIL, so the main thread's line is read by a
 * pending call, which Python makes as soon as the allocating call has returned. Other threads' blocks have no origin.
 */
#include "base/table.h"
#include "preload/python/python.h"
#include "preload/state/memory/pools.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_WAITING = 64, ORIGIN_BITS = 14, MOST_PROBES = 8, MOST_UNWANTED = 8192 };

static _Atomic unsigned unwanted_calls;

static _Thread_local struct {
    enum { THREAD_UNKNOWN, THREAD_MAIN, THREAD_OTHER } kind;
    size_t count;
    uint64_t bases[MOST_WAITING];
} waiting;

static struct origin {
    _Atomic uint64_t hash;
    const char *_Atomic text;
} origins[1 << ORIGIN_BITS];

const char *python_origin(const char *file, unsigned line)
{
    const uint64_t hash = hash_mix(hash_text(0, file), line) | 1;
    for (unsigned probe = 0; probe < MOST_PROBES; probe++) {
        struct origin *origin = &origins[((hash >> (64 - ORIGIN_BITS)) + probe) % COUNT_OF(origins)];
        char *text;
        if (!origin->hash && atomic_compare_exchange_strong(&origin->hash, &(uint64_t){0}, hash) &&
            asprintf(&text, "%s:%u", file, line) >= 0)
            origin->text = text;
        if (origin->hash == hash)
            return origin->text;
    }
    return NULL;
}

static int name_waiting(void *unused)
{
    const struct python *py = python();
    PyObject *frame = py ? py->PyEval_GetFrame() : NULL;
    char file[PATH_MAX];
    const char *origin =
        frame && python_text(python_attribute(py->PyFrame_GetCode(frame), "co_filename"), file, sizeof file)
            ? python_origin(file, (unsigned)py->PyFrame_GetLineNumber(frame))
            : NULL;
    (void)unused;
    unwanted_calls++;
    while (waiting.count)
        pools_set_origin(waiting.bases[--waiting.count], origin);
    return 0;
}

void python_note_block(uint64_t base)
{
    if (waiting.kind == THREAD_UNKNOWN)
        waiting.kind = gettid() == getpid() && python() ? THREAD_MAIN : THREAD_OTHER;
    const struct python *py =
        waiting.kind == THREAD_MAIN && waiting.count < MOST_WAITING && unwanted_calls < MOST_UNWANTED ? python() : NULL;
    if (py && (waiting.count || py->Py_AddPendingCall(name_waiting, NULL) == 0))
        waiting.bases[waiting.count++] = base;
}

void python_want_origins(void)
{
    unwanted_calls = 0;
}

bool python_block_is_new(uint64_t base)
{
    for (size_t i = 0; i < waiting.count; i++)
        if (waiting.bases[i] == base)
            return true;
    return false;
}
