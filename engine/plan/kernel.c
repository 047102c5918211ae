#include "engine/plan/kernel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_KERNEL_BYTES (UINT64_C(2) << 30)

struct found_worst_case {
    struct store_set stores;
    const struct program *program; /* or NULL */
};

struct kernel {
    struct ptx_module *module;
    const struct ptx_function *function;
    unsigned device_arch;
    const struct ptx_body *body;
    bool may_poll, prints, is_decoded;
    struct code code;
    pthread_mutex_t lock; /* over the rest */
    struct arena arena;
    LIST(const struct program *) programs;
    LIST(struct found_worst_case) worst_cases;
    struct store_set stores;
    const struct probe *probe;
    bool lacks_probe;
};

static bool decode(struct kernel *kernel, struct reason *why)
{
    jmp_buf full;
    kernel->arena = (struct arena){.cap_bytes = MAX_KERNEL_BYTES, .escape = &full, .is_thrifty = true};
    if (setjmp(full))
        return reason_set(why, "there is not enough memory to decode the kernel");
    return code_decode(&kernel->code, kernel->module, kernel->function, kernel->device_arch, &kernel->arena, why);
}

void kernel_shed(struct kernel *kernel)
{
    arena_release(&kernel->arena);
    memset(&kernel->code, 0, sizeof kernel->code);
    memset(&kernel->programs, 0, sizeof kernel->programs);
    memset(&kernel->worst_cases, 0, sizeof kernel->worst_cases);
    kernel->probe = NULL;
    kernel->is_decoded = false;
}

bool kernel_restore(struct kernel *kernel, struct reason *why)
{
    kernel->is_decoded = kernel->is_decoded || decode(kernel, why);
    if (!kernel->is_decoded)
        kernel_shed(kernel);
    return kernel->is_decoded;
}

size_t kernel_held_bytes(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    size_t held_bytes = kernel->arena.held_bytes;
    pthread_mutex_unlock(&kernel->lock);
    return held_bytes;
}

struct kernel *kernel_open(struct ptx_module *module, const char *name, unsigned device_arch, struct reason *why)
{
    const struct ptx_function *function = ptx_find_function(module, name);
    if (!function || !function->is_kernel) {
        reason_set(why, "the PTX has no kernel of that name");
        return NULL;
    }
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        reason_set(why, "there is not enough memory to decode the kernel");
        return NULL;
    }
    *kernel = (struct kernel){.module = module, .function = function, .device_arch = device_arch};
    pthread_mutex_init(&kernel->lock, NULL);
    if (!kernel_restore(kernel, why)) {
        kernel_close(kernel);
        return NULL;
    }
    kernel->body = kernel->code.functions.at[0].body;
    kernel->may_poll = kernel->code.uses[OP_POLL] || kernel->code.uses[OP_ATOMIC];
    kernel->prints = kernel->code.prints;
    return kernel;
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel)
        return;
    arena_release(&kernel->arena);
    pthread_mutex_destroy(&kernel->lock);
    free(kernel);
}

const struct code *kernel_code(const struct kernel *kernel)
{
    return &kernel->code;
}

const struct shared_layout *kernel_layout(const struct kernel *kernel)
{
    return &kernel->code.layout;
}

const struct ptx_body *kernel_body(const struct kernel *kernel)
{
    return kernel->body;
}

struct digest kernel_digest(const struct kernel *kernel)
{
    struct digest digest = ptx_digest(kernel->module);
    DIGEST_ADD_NUMBERS(&digest, kernel->function->index, kernel->device_arch);
    return digest;
}

const char *kernel_unmodelled(const struct kernel *kernel)
{
    return kernel->code.unmodelled;
}

bool kernel_may_poll(const struct kernel *kernel)
{
    return kernel->may_poll;
}

bool kernel_prints(const struct kernel *kernel)
{
    return kernel->prints;
}

static const struct program *find_or_build(struct kernel *kernel, enum program_kind kind,
                                           const struct store_set *stores, const bool *left_out)
{
    for (size_t i = 0; i < kernel->programs.count; i++)
        if (kernel->programs.at[i]->kind == kind && kernel->programs.at[i]->left_out == left_out &&
            memcmp(&kernel->programs.at[i]->stores, stores, sizeof *stores) == 0)
            return kernel->programs.at[i];
    const struct program *program = program_build(&kernel->code, kind, stores, left_out, &kernel->arena);
    return *LIST_PUSH(&kernel->arena, kernel->programs) = program;
}

const struct program *kernel_program(struct kernel *kernel, enum program_kind kind, const struct store_set *stores,
                                     const bool *left_out)
{
    jmp_buf full;
    const struct program *volatile program = NULL;
    pthread_mutex_lock(&kernel->lock);
    kernel->arena.escape = &full;
    if (!setjmp(full))
        program = find_or_build(kernel, kind, stores, left_out);
    pthread_mutex_unlock(&kernel->lock);
    return program;
}

static const struct program *find_or_build_worst_case(struct kernel *kernel, const struct store_set *stores)
{
    for (size_t i = 0; i < kernel->worst_cases.count; i++)
        if (memcmp(&kernel->worst_cases.at[i].stores, stores, sizeof *stores) == 0)
            return kernel->worst_cases.at[i].program;
    const struct program *program = program_build_worst_case(&kernel->code, stores, &kernel->arena);
    *LIST_PUSH(&kernel->arena, kernel->worst_cases) = (struct found_worst_case){*stores, program};
    return program;
}

const struct program *kernel_worst_case(struct kernel *kernel, const struct store_set *stores)
{
    jmp_buf full;
    const struct program *volatile program = NULL;
    pthread_mutex_lock(&kernel->lock);
    kernel->arena.escape = &full;
    if (!setjmp(full))
        program = find_or_build_worst_case(kernel, stores);
    pthread_mutex_unlock(&kernel->lock);
    return program;
}

const struct probe *kernel_probe(struct kernel *kernel)
{
    jmp_buf full;
    pthread_mutex_lock(&kernel->lock);
    kernel->arena.escape = &full;
    if (!setjmp(full))
        if (!kernel->probe && !kernel->lacks_probe)
            kernel->probe = probe_build(&kernel->code, ptx_target(kernel->module), &kernel->arena);
    kernel->lacks_probe = !kernel->probe;
    pthread_mutex_unlock(&kernel->lock);
    return kernel->probe;
}

struct store_set kernel_stores(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    struct store_set stores = kernel->stores;
    pthread_mutex_unlock(&kernel->lock);
    return stores;
}

void kernel_add_stores(struct kernel *kernel, const struct store_set *stores)
{
    pthread_mutex_lock(&kernel->lock);
    store_set_join(&kernel->stores, stores);
    pthread_mutex_unlock(&kernel->lock);
}

bool kernel_dump(struct kernel *kernel, void (*line)(void *context, const char *text), void *context)
{
    jmp_buf full;
    struct arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        return false;
    arena->escape = &full;
    volatile bool is_whole = false;
    if (!setjmp(full)) {
        code_dump(kernel_code(kernel), arena, line, context);
        is_whole = true;
    }
    arena_release(arena);
    free(arena);
    return is_whole;
}
