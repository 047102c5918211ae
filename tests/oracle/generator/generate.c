/* Chooses a launch, the kernel's parts, and the faults to plant. */
#include "tests/oracle/generator/generate.h"

#include "tests/oracle/generator/parts.h"

const struct part_kind *const part_kinds[] = {&part_exchange,     &part_exchange,        &part_reduction,
                                              &part_histogram,    &part_records,         &part_branches,
                                              &part_early_exit,   &part_pipeline,        &part_pipeline,
                                              &part_bulk_load,    &part_bulk_store,      &part_shared_relay,
                                              &part_global_relay, &part_slices,          &part_bounds,
                                              &part_roles,        &part_global_exchange, &part_global_exchange,
                                              &part_block_relay,  &part_global_relay,    &part_totals,
                                              &part_lock,         &part_ragged,          &part_ragged};
const size_t part_kind_count = COUNT_OF(part_kinds);

static void choose_launch(struct builder *b)
{
    static const uint32_t warps[] = {1, 2, 2, 2, 2, 2, 3, MAX_WARPS}, blocks[] = {1, 1, 1, 2, 2, 2, 3, 4};
    struct program *program = b->program;
    b->threads = WARP_LANES * warps[below(b, COUNT_OF(warps))];
    b->blocks = blocks[below(b, COUNT_OF(blocks))];
    program->block[1] = one_in(b, 4) ? 2u << below(b, 3) : 1;
    program->block[0] = b->threads / program->block[1];
    program->grid[1] = b->blocks % 2 == 0 && one_in(b, 4) ? 2 : 1;
    program->grid[0] = b->blocks / program->grid[1];
}

static const struct part_kind *choose_kind(struct builder *b, bool is_last)
{
    for (;;) {
        const struct part_kind *kind = part_kinds[below(b, COUNT_OF(part_kinds))];
        const bool fits = (b->threads > WARP_LANES || !kind->between_warps) && (b->blocks > 1 || !kind->between_blocks);
        if (fits && (is_last || !kind->last))
            return kind;
    }
}

static void build_part(struct builder *b, const struct part_kind *kind)
{
    if (kind->between_blocks || b->blocks == 1 || !one_in(b, 5)) {
        kind->build(b);
        return;
    }
    const struct region one_block = begin_if(b, with_constant(b, OP_EQUAL, b->here.block, below(b, b->blocks)), true);
    kind->build(b);
    end_if(b, one_block);
}

struct program generate(uint64_t seed, struct recipe *recipe, struct arena *arena)
{
    struct program program = {0};
    struct builder builder = {.program = &program, .arena = arena, .random = {scramble(seed)}}, *b = &builder;
    choose_launch(b);
    b->here = (struct context){.iteration = constant(0), .iterations = 1, .converged = true};
    b->here.thread = VALUE(b, OPERAND_WORD, .op = OP_THREAD);
    b->here.block = VALUE(b, OPERAND_WORD, .op = OP_BLOCK);

    *recipe = (struct recipe){.fault_count = seed % 3};
    const uint32_t fewest = recipe->fault_count ? recipe->fault_count : 1;
    recipe->part_count = fewest + below(b, MAX_PARTS - fewest + 1);
    uint32_t faults_left = recipe->fault_count;
    for (b->part = 0; b->part < recipe->part_count; b->part++) {
        const struct part_kind *kind = choose_kind(b, b->part + 1 == recipe->part_count);
        const bool faulty = below(b, recipe->part_count - b->part) < faults_left;
        faults_left -= faulty;
        b->fault = faulty ? 1 + below(b, kind->fault_count - 1) : 0;
        recipe->parts[b->part].kind = kind->name;
        recipe->parts[b->part].fault = kind->faults[b->fault];
        build_part(b, kind);
    }
    return program;
}
