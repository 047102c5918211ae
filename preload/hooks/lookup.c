/* The routes by which a program finds an entry point at run time: dlsym and cuGetProcAddress. */
#include "preload/hooks/hooks.h"
#include "preload/process/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/*
 * The C library's dlsym reads its return address to learn what RTLD_NEXT and RTLD_DEFAULT mean, so it must be reached
 * by a jump, whatever the compiler's options. Ours only asks lookup_route where to jump.
 */
#ifndef __x86_64__
#error "dlsym is interposed on x86-64 only"
#endif
__asm__(".pushsection .text\n .balign 16\n .globl dlsym\n .type dlsym, %function\n"
        "dlsym:\n .cfi_startproc\n"
        "endbr64\n push %rdi\n push %rsi\n push %rax\n .cfi_adjust_cfa_offset 24\n"
        "call lookup_route\n"
        "pop %rsi\n pop %rsi\n pop %rdi\n .cfi_adjust_cfa_offset -24\n jmp *%rax\n"
        ".cfi_endproc\n .size dlsym, . - dlsym\n .popsection");

void *_Atomic hook_reals[HOOK_COUNT];

/*
 * Finds them all at once, so that no later hook needs the dynamic loader's lock. Threads that race store the same
 * values in the same order, so the table is whole once its last entry is set. False if there is no driver.
 */
static bool find_reals(const struct driver *table)
{
    if (table && table->library && !hook_reals[HOOK_COUNT - 1]) {
        int saved_errno = errno;
        for (int hook = 0; hook < HOOK_COUNT; hook++)
            hook_reals[hook] = driver_entry_point(table->library, hooks[hook].name);
        dlerror();
        errno = saved_errno;
    }
    return table && table->library;
}

void *lookup_real(enum hook_id hook)
{
    return find_reals(driver()) ? hook_reals[hook] : (void *)driver_unsupported;
}

static enum hook_id hook_named(const char *name)
{
    enum hook_id hook = 0;
    while (hook < HOOK_COUNT && strcmp(hooks[hook].name, name) != 0)
        hook++;
    return hook;
}

/* Going by the address settles which version of a name was meant, and whether for per-thread streams. */
static void *swapped(void *found)
{
    for (int hook = 0; found && hook < HOOK_COUNT; hook++)
        if (hook_reals[hook] == found)
            return hooks[hook].function;
    return found;
}

void lookup_swap(void **found)
{
    if (found && find_reals(driver()))
        *found = swapped(*found);
}

static void *find_driver_function(void *handle, const char *name)
{
    enum hook_id hook = hook_named(name);
    bool driver_has_it = find_reals(driver_if_loaded()) && hook_reals[hook] != (void *)driver_unsupported;
    void *found = loader_symbol(handle, name);
    /* A program that probes for CUDA must not take our export for the driver's. */
    if (found == hooks[hook].function && !driver_has_it)
        return loader_symbol(RTLD_NEXT, name);
    return swapped(found);
}

RUNS_EARLY static bool may_be_hooked(const char *name)
{
    if (name[0] == 'c' && name[1] == 'u')
        return (name[2] >= 'A' && name[2] <= 'Z') || name[2] == 'p';
    return name[0] == 'n' && name[1] == 'v';
}

RUNS_EARLY static bool starts_python_module(const char *name)
{
    static const char start[] = "PyInit_";
    size_t length = 0;
    while (start[length] && name[length] == start[length])
        length++;
    return !start[length];
}

RUNS_EARLY __attribute__((used)) dlsym_function *lookup_route(void *handle, const char *name)
{
    if (name && starts_python_module(name))
        cupy_note_import();
    if (handle == RTLD_NEXT || !name || !may_be_hooked(name))
        return loader_dlsym();
    if (hook_named(name) != HOOK_COUNT)
        return find_driver_function;
    return toolkit_is_hooked(name) ? toolkit_find : loader_dlsym();
}
