/* Where the assembler puts a kernel's shared variables. Cubins keep no symbols for them, so this is a model. */
#ifndef ENGINE_FRONT_LAYOUT_LAYOUT_H
#define ENGINE_FRONT_LAYOUT_LAYOUT_H

#include "base/arena.h"
#include "engine/front/ptx/ptx.h"

struct shared_variable {
    const struct ptx_variable *variable;
    const char *name; /* as the user wrote it: "tile" */
    uint32_t offset;  /* its address in the shared window */
    uint32_t size_bytes, align;
    bool is_dynamic; /* then size_bytes is 0 */
};

struct shared_layout {
    const struct shared_variable *variables; /* by rising offset */
    size_t count;
    uint32_t reserved_bytes; /* what the system keeps at the start of the window */
    uint32_t static_bytes;   /* as the driver reports it */
    /* Of the first dynamic array. The window ends at reserved_bytes + static_bytes + the launch's dynamic bytes. */
    uint32_t dynamic_offset;
};

/* Covers every function that `kernel` can call. `device_arch` is 90 for sm_90. The arena must have an escape. */
bool shared_layout_of(struct ptx_module *module, const struct ptx_function *kernel, unsigned device_arch,
                      struct arena *arena, struct shared_layout *layout, struct reason *why);

#endif
