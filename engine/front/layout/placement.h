/* The two ways in which the toolkit places shared variables. Both were measured: tests/layout holds the evidence. */
#ifndef ENGINE_FRONT_LAYOUT_PLACEMENT_H
#define ENGINE_FRONT_LAYOUT_PLACEMENT_H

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

enum { DYNAMIC_ALIGN_BYTES = 16 };

struct place {
    const struct ptx_variable *variable;
    uint64_t offset; /* from the end of the system's reserve */
};

struct placement {
    LIST(struct place) places; /* also of variables that no instruction mentions */
    uint64_t static_bytes;
};

static inline uint64_t round_up(uint64_t value, uint64_t align)
{
    return (value + align - 1) & -align;
}

/* Puts a variable at or after `*end`, and moves that past it. */
static inline void place_next(struct placement *placement, struct arena *arena, const struct ptx_variable *variable,
                              uint64_t *end)
{
    *end = round_up(*end, variable->align);
    *LIST_PUSH(arena, placement->places) = (struct place){variable, *end};
    *end += variable->size_bytes;
}

/* An optimised whole program: each kernel is laid out alone. */
struct placement place_alone(struct ptx_module *module, const struct reach *reach, struct arena *arena);
/* With -G or -rdc, functions are not copied into each kernel, so a variable has one address in all of them. */
struct placement place_linked(struct ptx_module *module, const struct reach *reach, struct arena *arena);

#endif
