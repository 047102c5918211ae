#include "engine/front/layout/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/demangle.h"
#include "engine/front/layout/placement.h"

enum { RESERVED_BYTES = 1024, FIRST_ARCH_WITH_RESERVE = 90, MAX_SHARED_BYTES = 1 << 24 };

/* `_ZZ6kernelPfE4tile` is `kernel(float*)::tile`, which its author calls `tile`. */
static const char *written_name(struct arena *arena, const char *mangled)
{
    const char *name = demangle(arena, mangled);
    int depth = 0;
    for (const char *at = name + strlen(name); at > name; at--) {
        depth += (at[-1] == '>') - (at[-1] == '<');
        if (!depth && at[-1] == ':')
            return at;
    }
    return name;
}

static int by_offset(const void *left, const void *right)
{
    const struct shared_variable *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset > b->offset ? 1 : -1;
    return (a->variable->order > b->variable->order) - (a->variable->order < b->variable->order);
}

static bool lay_out(struct ptx_module *module, const struct ptx_function *kernel, unsigned device_arch,
                    struct arena *arena, struct arena *scratch, struct shared_layout *layout, struct reason *why)
{
    if (setjmp(*scratch->escape))
        return reason_set(why, "there is not enough memory to lay out the kernel's shared memory");
    struct reach reach;
    if (!reach_of(module, kernel, scratch, &reach, why))
        return false;
    struct ptx_target target = ptx_target(module);
    struct placement placement =
        (target.debug || target.relocatable ? place_linked : place_alone)(module, &reach, scratch);
    if (placement.static_bytes > MAX_SHARED_BYTES)
        return reason_set(why, "the kernel declares more shared memory than any device has");

    uint32_t reserved = device_arch >= FIRST_ARCH_WITH_RESERVE ? RESERVED_BYTES : 0;
    size_t count = placement.places.count;
    struct shared_variable *variables = ARENA_NEW(arena, struct shared_variable, count);
    *layout =
        (struct shared_layout){variables, count, reserved, placement.static_bytes, reserved + placement.static_bytes};
    for (size_t i = 0; i < count; i++) {
        const struct ptx_variable *variable = placement.places.at[i].variable;
        variables[i] = (struct shared_variable){.variable = variable,
                                                .name = written_name(arena, variable->name),
                                                .offset = reserved + placement.places.at[i].offset,
                                                .size_bytes = variable->size_bytes,
                                                .align = variable->align,
                                                .is_dynamic = !variable->size_bytes};
        if (variables[i].is_dynamic && variables[i].offset < layout->dynamic_offset)
            layout->dynamic_offset = variables[i].offset;
    }
    qsort(variables, count, sizeof *variables, by_offset);
    return true;
}

/* Placing may walk every kernel of the module, which each kernel must not then keep. */
bool shared_layout_of(struct ptx_module *module, const struct ptx_function *kernel, unsigned device_arch,
                      struct arena *arena, struct shared_layout *layout, struct reason *why)
{
    jmp_buf full, *callers_escape = arena->escape;
    struct arena scratch = {.cap_bytes = arena->cap_bytes, .escape = arena->escape = &full};
    bool is_laid_out = lay_out(module, kernel, device_arch, arena, &scratch, layout, why);
    arena->escape = callers_escape;
    arena_release(&scratch);
    return is_laid_out;
}
