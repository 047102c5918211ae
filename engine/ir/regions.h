/* What the code between a branch and the place where its paths meet takes in and leaves behind. */
#ifndef ENGINE_IR_REGIONS_H
#define ENGINE_IR_REGIONS_H

#include "engine/ir/program.h"

struct branch_region {
    uint32_t *inputs;  /* the branch's condition, then the registers that it may read from outside */
    uint32_t *outputs; /* the registers that it may write, and that are read outside */
    uint32_t input_count, output_count;
    struct region_effects effects;
};

struct regions;

/* `is_token` is by register: those are left out. */
struct regions *regions_create(const struct code *code, const bool *is_token, struct arena *arena);
/* For the branch that ends block `from`. */
struct branch_region regions_summarise(struct regions *regions, uint32_t from);

#endif
