/* The table of modules and libraries, each with the image that it was loaded from. */
#ifndef PRELOAD_STATE_MODULES_H
#define PRELOAD_STATE_MODULES_H

#include "engine/engine.h"
#include "preload/process/driver.h"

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

/* A CUmodule of `context`; or a CUlibrary, if that is NULL. */
void modules_add(const void *handle, CUcontext context, const struct load *load);
/* The driver has given out a library's module in the current context, or a library kernel's function. */
void modules_note_module(CUmodule handle, CUlibrary library);
void modules_note_function(CUfunction function, CUkernel kernel);

/* Takes a CUmodule or a CUlibrary out of the table, with its kernels. */
void modules_forget(const void *handle);
void modules_forget_context(CUcontext context);

/* A new reference to the module of a CUmodule or CUlibrary, or NULL. */
struct module *modules_find(const void *handle);
void module_release(struct module *module);
/* The PTX that a device of `arch` runs, valid while a reference is held. If there is none, `why` says what to do. */
struct ptx_module *module_ptx(struct module *module, unsigned arch, struct reason *why);

#endif
