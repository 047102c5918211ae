/* What we ask the dynamic loader, without passing through our own dlsym. */
#ifndef PRELOAD_PROCESS_LOADER_H
#define PRELOAD_PROCESS_LOADER_H

#include <stdbool.h>
#include <stdint.h>

/* Sanitizers call dlsym while they start, before any instrumented or intercepted function may run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread")))

typedef void *dlsym_function(void *handle, const char *name);

/* The C library's dlsym, and a call of it from this library. */
dlsym_function *loader_dlsym(void);
void *loader_symbol(void *handle, const char *name);

/* The path of the loaded object that holds `address`: "" for the program itself, NULL if there is none. */
const char *loader_object_at(const void *address);
struct loaded_object {
    const char *path; /* NULL if there is none */
    uintptr_t bias;
};

/* One whose file's name starts so. */
struct loaded_object loader_object_named(const char *start);
/* Whether the object at an address is NVIDIA's or a framework's, whose kernels the user cannot rebuild. */
bool loader_is_vendor(const void *address);
/* Whether a host function is the virtual device's cuBLAS, which writes device memory as a kernel would. */
bool loader_stands_in_for_kernel(const void *function);
/* Whether a library is loaded that writes device memory by other means than the driver's public calls. */
bool loader_has_unseen_writer(void);

#endif
