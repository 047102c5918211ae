/* What a kernel can reach: the functions that it may call, and the shared variables that they mention. */
#ifndef ENGINE_FRONT_LAYOUT_REACH_H
#define ENGINE_FRONT_LAYOUT_REACH_H

#include "base/arena.h"
#include "engine/front/ptx/ptx.h"

struct reach {
    LIST(const struct ptx_function *) functions; /* the kernel first; only those that are defined */
    LIST(const struct ptx_variable *) shared;
    LIST(const struct ptx_variable *) unused_shared; /* declared in those functions, and never mentioned */
    LIST(const struct ptx_function *) dynamic_users; /* those that mention dynamic shared memory */
};

/* A call through a pointer reaches every function whose address the module takes. The arena must have an escape. */
bool reach_of(struct ptx_module *module, const struct ptx_function *kernel, struct arena *arena, struct reach *reach,
              struct reason *why);

#endif
