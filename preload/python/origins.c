/*
 * Where each block was allocated. The allocator holds its lock and not the GIL, so the main thread's line is read by a
 * pending call, which Python makes as soon as the allocating call has returned. Other threads' blocks have no origin.
 */
#include "base/table.h"
#include "log/terminal/terminal.h"
#include "preload/python/python.h"
#include "preload/state/memory/pools.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_WAITING = 64, ORIGIN_BITS = 14, MOST_DEPTH = 2, MOST_PROBES = 8, MOST_UNWANTED = 8192 };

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

/* The user's innermost line, if that is near; else the innermost. */
static const char *origin_of(const struct python *py, PyObject *frame, unsigned depth)
{
    char file[PATH_MAX];
    if (!frame || !python_text(python_attribute(py->PyFrame_GetCode(frame), "co_filename"), file, sizeof file))
        return NULL;
    const bool is_users = python_file_is_users(file);
    PyObject *caller = is_users || depth == MOST_DEPTH ? NULL : py->PyFrame_GetBack(frame);
    const char *outer = origin_of(py, caller, depth + 1);
    py->Py_DecRef(caller);
    return outer || !(is_users || !depth) ? outer : python_origin(file, (unsigned)py->PyFrame_GetLineNumber(frame));
}

static int name_waiting(void *unused)
{
    const struct python *py = python();
    const char *origin = py ? origin_of(py, py->PyEval_GetFrame(), 0) : NULL;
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
