/*
 * PyTorch's caching allocator tells a trace tracker of each tensor, with its exact size. The call that attaches one is
 * not exported, so it is found in the symbol table. Segments are checked against what the driver really allocated, and
 * tensors count only within those, so a version with another layout costs the bounds and harms nothing.
 */
#include "engine/engine.h"
#include "log/common/files.h"
#include "preload/hooks/hooks.h"
#include "preload/process/loader.h"
#include "preload/python/python.h"
#include "preload/state/streams.h"

#include <errno.h>

#define LIBRARY "libc10_cuda"
#define NAMESPACE "N3c104cuda20CUDACachingAllocator"
#define NATIVE_ALLOCATOR NAMESPACE "6Native22NativeCachingAllocator"

enum { TRACE_ALLOC, TRACE_FREE_REQUESTED, TRACE_SEGMENT_ALLOC = 3, TRACE_SEGMENT_MAP = 5 };
enum { VTABLE_HEADER_BYTES = 16 };

/* The start of c10's TraceEntry. */
struct trace_entry {
    int action;
    uint64_t address;
    void *context[2];
    CUstream stream;
    uint64_t size_bytes;
};

/* A std::function of libstdc++ that holds no state. */
struct cxx_function {
    void *state[2];
    bool (*manage)(void *to, const void *from, int operation);
    void (*invoke)(const void *state, const struct trace_entry *entry);
};

typedef void attach_function(void *allocator, struct cxx_function *tracker);

static void say_unknown(void)
{
    static _Atomic bool has_said;
    if (!atomic_exchange(&has_said, true) && process_reporter())
        reporter_note(process_reporter(),
                      "this PyTorch's allocator cannot be followed, so an overrun from one tensor into "
                      "the next is not seen; PYTORCH_NO_CUDA_MEMORY_CACHING=1 gives each tensor its own allocation");
}

static void on_trace(const void *state, const struct trace_entry *entry)
{
    const int saved_errno = errno;
    bool makes_sense = true;
    (void)state;
    if (entry->action == TRACE_SEGMENT_ALLOC || entry->action == TRACE_SEGMENT_MAP)
        makes_sense = pool_segment_added(entry->address, entry->size_bytes);
    else if (entry->action == TRACE_FREE_REQUESTED)
        pool_block_freed(entry->address);
    else if (entry->action == TRACE_ALLOC &&
             (makes_sense = pool_block_allocated(entry->address, entry->size_bytes, entry->stream)))
        python_note_block(entry->address);
    if (!makes_sense)
        say_unknown();
    errno = saved_errno;
}

static bool manage_nothing(void *to, const void *from, int operation)
{
    (void)to, (void)from, (void)operation;
    return false;
}

/* 0 if no symbol starts so. Those with a dot are pieces that the compiler has split off. */
static uintptr_t symbol_starting(const struct elf *elf, const char *start)
{
    FOR_ELF_SYMBOLS (walk, elf, ".symtab")
        if (strncmp(walk.name, start, strlen(start)) == 0 && !strchr(walk.name, '.'))
            return walk.symbol.st_value;
    return 0;
}

static bool attach(struct loaded_object library)
{
    struct span file;
    struct elf elf;
    if (file_map(library.path, &file))
        return false;
    const bool is_read = elf_open(file, &elf, &(struct reason){0});
    const uintptr_t current = is_read ? symbol_starting(&elf, "_Z" NAMESPACE "9allocatorE") : 0,
                    vtable = current ? symbol_starting(&elf, "_ZTV" NATIVE_ALLOCATOR "E") : 0,
                    function = vtable ? symbol_starting(&elf, "_Z" NATIVE_ALLOCATOR
                                                              "27attachAllocatorTraceTrackerESt8function")
                                      : 0;
    file_unmap(file);
    if (!function)
        return false;
    /* The other allocators ask the driver for each tensor. */
    uintptr_t *allocator = *(uintptr_t **)(library.bias + current);
    if (allocator && *allocator == library.bias + vtable + VTABLE_HEADER_BYTES)
        ((attach_function *)(library.bias + function))(
            allocator, &(struct cxx_function){.manage = manage_nothing, .invoke = on_trace});
    return true;
}

static bool is_called_from(struct loaded_object library)
{
    struct host_calls calls;
    host_calls_capture(&calls);
    for (int i = 0; i < calls.count; i++)
        if (loader_object_at(calls.returns[i]) == library.path)
            return true;
    return false;
}

/* The allocator is ready when it first asks for memory, and has made no tensor yet. Its lock is recursive. */
void pytorch_note_allocation(void)
{
    static _Atomic bool has_tried;
    const int saved_errno = errno;
    const struct loaded_object library = has_tried ? (struct loaded_object){0} : loader_object_named(LIBRARY);
    if (library.path && is_called_from(library) && !atomic_exchange(&has_tried, true) && !attach(library))
        say_unknown();
    errno = saved_errno;
}
