/* A kernel's decoded code, and the programs that have been cut from it. Private to the engine. */
#ifndef ENGINE_PLAN_KERNEL_H
#define ENGINE_PLAN_KERNEL_H

#include "engine/engine.h"
#include "engine/ir/program.h"

/* NULL if it has none with these stores, or memory ran out. */
const struct program *kernel_worst_case(struct kernel *kernel, const struct store_set *stores);
const struct code *kernel_code(const struct kernel *kernel);
/* Built once for each kind and set of stores, and kept with the kernel. NULL if memory ran out. */
const struct program *kernel_program(struct kernel *kernel, enum program_kind kind, const struct store_set *stores,
                                     const bool *left_out);

/* The stores that earlier rehearsals found the slice to need. */
struct store_set kernel_stores(struct kernel *kernel);
void kernel_add_stores(struct kernel *kernel, const struct store_set *stores);

#endif
