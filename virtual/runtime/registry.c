/*
 * The calls by which nvcc's generated code ties host symbols to device code. They come before main, so they only take
 * notes: a module is loaded when something in it is first used.
 */
#include <pthread.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "log/common/shield.h"
#include "virtual/protocol.h"
#include "virtual/runtime/runtime.h"

struct binary {
    const void *image;
    CUlibrary library; /* NULL until it is loaded */
    CUresult load_failure;
    struct symbol *symbols;
};

enum symbol_kind { SYMBOL_KERNEL, SYMBOL_VARIABLE, SYMBOL_MANAGED };

struct symbol {
    const void *host; /* of a managed variable: first its pointer's address, and once loaded its own */
    enum symbol_kind kind;
    const char *name;
    struct binary *binary;
    CUkernel kernel;
    struct symbol *next;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *symbols;
static _Atomic bool is_exiting;

static void hold(void)
{
    shield_raise();
    shield_lock(&lock);
}

static void release(void)
{
    pthread_mutex_unlock(&lock);
    shield_lower();
}

/* A forked child unregisters its binaries as it exits, and must not find the lock taken. */
static void renew_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, renew_lock);
}

static CUresult bind_managed(struct symbol *symbol)
{
    CUdeviceptr address;
    CUresult status = cuLibraryGetManaged(&address, NULL, symbol->binary->library, symbol->name);
    if (status)
        return status;
    *(void **)symbol->host = (void *)address;
    HASH_DEL(symbols, symbol);
    symbol->host = (void *)address;
    HASH_ADD_PTR(symbols, host, symbol);
    return CUDA_SUCCESS;
}

static void note_exit(void)
{
    is_exiting = true;
}

static CUresult load(struct binary *binary)
{
    if (binary->library || binary->load_failure)
        return binary->load_failure;
    atexit(note_exit); /* Later than the handler that unregisters this binary, so it runs before that. */
    CUresult status = cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0, NULL, NULL, 0);
    for (struct symbol *symbol = binary->symbols; !status && symbol; symbol = symbol->next)
        if (symbol->kind == SYMBOL_MANAGED)
            status = bind_managed(symbol);
    return binary->load_failure = status;
}

static struct symbol *find(const void *host)
{
    struct symbol *symbol;
    HASH_FIND_PTR(symbols, &host, symbol);
    return symbol;
}

int registry_kernel(const void *function, CUkernel *kernel)
{
    if (!function)
        return cudaErrorInvalidDeviceFunction;
    hold();
    struct symbol *symbol = find(function);
    CUresult status = CUDA_SUCCESS;
    if (symbol && !symbol->kernel)
        status = load(symbol->binary) ?: cuLibraryGetKernel(&symbol->kernel, symbol->binary->library, symbol->name);
    *kernel = symbol ? symbol->kernel : (CUkernel)function;
    release();
    return status == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidDeviceFunction : (int)status;
}

const void *registry_host_function(CUkernel kernel)
{
    hold();
    const struct symbol *symbol = kernel ? symbols : NULL;
    while (symbol && symbol->kernel != kernel)
        symbol = symbol->hh.next;
    const void *host = symbol ? symbol->host : NULL;
    release();
    return host;
}

int registry_variable(const void *host, CUdeviceptr *address, size_t *size_bytes)
{
    hold();
    struct symbol *symbol = find(host);
    CUresult status =
        symbol ? load(symbol->binary) ?: cuLibraryGetGlobal(address, size_bytes, symbol->binary->library, symbol->name)
               : CUDA_ERROR_NOT_FOUND;
    release();
    return status == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidSymbol : (int)status;
}

static void add(struct binary *binary, enum symbol_kind kind, const void *host, const char *name)
{
    struct symbol *symbol = binary ? malloc(sizeof *symbol) : NULL;
    if (!symbol)
        return;
    *symbol = (struct symbol){.host = host, .kind = kind, .name = name, .binary = binary};
    hold();
    LL_PREPEND(binary->symbols, symbol);
    HASH_ADD_PTR(symbols, host, symbol);
    release();
}

/* NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose the names. Arguments of no use here are left off. */

struct binary *__cudaRegisterFatBinary(const void *image)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (binary)
        binary->image = image;
    return binary;
}

void __cudaRegisterFatBinaryEnd(void)
{
}

void __cudaRegisterFunction(struct binary *binary, const void *host, const char *device, const char *name)
{
    (void)device;
    add(binary, SYMBOL_KERNEL, host, name);
}

void __cudaRegisterVar(struct binary *binary, const void *host, const char *device, const char *name)
{
    (void)device;
    add(binary, SYMBOL_VARIABLE, host, name);
}

void __cudaRegisterManagedVar(struct binary *binary, void **host_pointer, const char *device, const char *name)
{
    (void)device;
    add(binary, SYMBOL_MANAGED, (const void *)host_pointer, name);
}

/* Called before the host first touches a managed variable. */
char __cudaInitModule(struct binary *binary)
{
    if (!binary || runtime_begin())
        return false;
    hold();
    CUresult status = load(binary);
    release();
    return status == CUDA_SUCCESS;
}

void __cudaUnregisterFatBinary(struct binary *binary)
{
    /* As on a GPU, a kernel that is still running ends with the process. */
    if (!binary || (is_exiting && asynccheck_virtual_is_busy()))
        return;
    hold();
    for (struct symbol *symbol = binary->symbols, *next; symbols && symbol; symbol = next) {
        next = symbol->next;
        HASH_DEL(symbols, symbol);
        free(symbol);
    }
    release();
    if (binary->library)
        cuLibraryUnload(binary->library);
    free(binary);
}

/* The host function serves as the handle, so that a failure to load comes out of the launch. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

/* NOLINTEND(bugprone-reserved-identifier) */
