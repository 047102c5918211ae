/* The table of modules and libraries, each with the image that it was loaded from. */
#ifndef PRELOAD_MODULES_H
#define PRELOAD_MODULES_H

#include "engine/engine.h"
#include "preload/cuda_api.h"

struct module;

/* The arguments of a call that loads one. */
struct load {
    const void *caller;
    const void *bytes; /* or */
    const char *path;
    const CUlibraryOption *options;
    void *const *values;
    unsigned option_count;
};

/* These are given the driver's result, and return it. */
CUresult modules_loaded(CUresult result, const CUmodule *handle, const struct load *load);
CUresult modules_library_loaded(CUresult result, const CUlibrary *handle, const struct load *load);
CUresult modules_got_module(CUresult result, const CUmodule *handle, CUlibrary library);
CUresult modules_got_function(CUresult result, const CUfunction *function, CUkernel kernel);

/* Takes a CUmodule or a CUlibrary out of the table, with its kernels. */
void modules_forget(const void *handle);
void modules_forget_context(CUcontext context);

/* A new reference to the module of a CUmodule or CUlibrary, or NULL. */
struct module *modules_find(const void *handle);
void module_release(struct module *module);
/* The PTX that a device of `arch` runs, valid while a reference is held. If there is none, `why` says what to do. */
struct ptx_module *module_ptx(struct module *module, unsigned arch, struct reason *why);

#endif
