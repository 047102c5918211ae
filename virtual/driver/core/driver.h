/*
 * What all of the stand-in driver shares: its lock, its handles, its contexts and its messages.
 *
 * One lock guards all state, and is held while a kernel runs. Checks return a CUresult, so they chain with `?:`,
 * which gives the first failure.
 */
#ifndef VIRTUAL_DRIVER_CORE_DRIVER_H
#define VIRTUAL_DRIVER_CORE_DRIVER_H

#include <assert.h>
#include <cuda.h>
#include <stdbool.h>
#include <uthash.h>

#include "base/arena.h"
#include "virtual/models.h"
#include "virtual/notice.h"

enum { DRIVER_VERSION = CUDA_VERSION, GREATEST_STREAM_PRIORITY = -5 };

/* Fixed by cuInit. */
extern struct settings {
    const struct device_model *model;
    unsigned jobs;
    bool check_only;
} settings;

/* A kernel that runs in the background owns all state, so taking the lock waits for it. These are in work/. */
void execution_finish(void);
/* For a forked child, which does not have its thread. */
void execution_forget(void);

int driver_lock(void);
void driver_unlock(const int *guard);
/* Holds the lock, and keeps signal handlers out, until the enclosing block ends. Its holder may take it again. */
#define LOCKED const int guard __attribute__((cleanup(driver_unlock), unused)) = driver_lock()

static inline CUresult require(bool valid)
{
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Gives a caller its answer, unless the pointer for it is NULL. */
#define ANSWER(pointer, value) ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* Fails the run, and says so the first time that this place is reached. */
#define UNSUPPORTED(what)                \
    __extension__({                      \
        static atomic_flag once;         \
        notice_unsupported(&once, what); \
        CUDA_ERROR_NOT_SUPPORTED;        \
    })

CUresult driver_check(void);
CUresult device_check(CUdevice device);
/* The attribute must exist. */
int device_attribute(CUdevice_attribute attribute);
size_t device_memory_bytes(void);

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_LIBRARY,
    HANDLE_MODULE,
    HANDLE_KERNEL,
    HANDLE_FUNCTION,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_POOL,
    HANDLE_ALLOCATION,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_ARRAY,
    HANDLE_TEXTURE,
};

/* Part of each object that programs hold: they hold its address, so that a stale or wild one is found out. */
struct handle {
    const void *self;
    enum handle_kind kind;
    CUcontext owner; /* the context that it goes with, or NULL */
    UT_hash_handle hh;
};

void handle_open(struct handle *handle, enum handle_kind kind);
void handle_close(struct handle *handle);
/* A zeroed object that starts with its open handle, or NULL. handle_destroy closes and frees it. */
void *handle_create(enum handle_kind kind, size_t size_bytes);
void handle_destroy(struct handle *handle);
CUresult handle_check(const void *pointer, enum handle_kind kind);
/* `pointer` if it is a live handle of that kind, else NULL. */
void *handle_find(const void *pointer, enum handle_kind kind);
/* Visits the handles of a kind and an owner. `visit` may close the one that it is given. */
void handle_each(enum handle_kind kind, CUcontext owner, void (*visit)(void *handle));

enum { HEAP_SIZE_CLASSES = 64 };

struct heap {
    struct region *region; /* NULL until a kernel calls malloc */
    uint64_t used_bytes, reached_bytes;
    uint64_t free_headers[HEAP_SIZE_CLASSES];
};

struct CUctx_st {
    struct handle handle;
    unsigned long long id;
    unsigned flags, retained;
    CUfunc_cache cache_config;
    size_t limits[CU_LIMIT_SHMEM_SIZE + 1];
    struct heap heap;
    /* After a kernel's fault no more work runs. As on a GPU, calls return it only from the next wait on. */
    CUresult fault;
    bool fault_seen;
};

/* Valid once context_check has passed. */
CUcontext context_current(void);
CUresult context_check(void);
CUresult context_valid(CUcontext context);
/* What a call that waits for the device returns. */
CUresult context_wait(void);

/* As on a GPU, what kernels print is held back until the program next waits for the device. */
void device_output_write(CUcontext context, const char *text, size_t length);
void device_output_flush(void);

#endif
