#include "engine/ir/regions.h"

/* How often the region in hand mentions a register. */
struct mentions {
    uint32_t region, reads, writes;
};

struct regions {
    const struct code *code;
    const bool *is_token;
    struct arena *arena;
    uint32_t *read_count; /* by register */
    bool *has_uses;       /* by function, with its callees */
    bool any_has_uses;

    uint32_t in_hand;          /* its branch's block, plus 1 */
    uint32_t *visited_for;     /* by block */
    struct mentions *mentions; /* by register */
    LIST(uint32_t) blocks;
    LIST(uint32_t) registers;
};

static bool is_use(const struct regions *regions, const struct insn *insn)
{
    if (insn->op == OP_CALL)
        return insn->number == NONE ? regions->any_has_uses : regions->has_uses[insn->number];
    return insn->op == OP_SERVICE || (insn->op == OP_OPAQUE && insn->source_count);
}

static void find_functions_with_uses(struct regions *regions)
{
    const struct code *code = regions->code;
    for (bool changed = code->uses[OP_CALL]; changed;) {
        changed = false;
        for (size_t site = code->insns.count; site--;) {
            const struct insn *insn = &code->insns.at[site];
            bool *found = insn->block == NONE ? NULL : &regions->has_uses[code->blocks.at[insn->block].function];
            if (found && !*found && is_use(regions, insn))
                changed = *found = regions->any_has_uses = true;
        }
    }
}

struct regions *regions_create(const struct code *code, const bool *is_token, struct arena *arena)
{
    struct regions *regions = ARENA_NEW(arena, struct regions, 1);
    *regions = (struct regions){.code = code,
                                .is_token = is_token,
                                .arena = arena,
                                .read_count = ARENA_NEW(arena, uint32_t, code->register_count),
                                .has_uses = ARENA_NEW(arena, bool, code->functions.count),
                                .visited_for = ARENA_NEW(arena, uint32_t, code->blocks.count),
                                .mentions = ARENA_NEW(arena, struct mentions, code->register_count)};
    for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++)
        for (unsigned i = 0; i <= insn->source_count; i++) {
            uint32_t operand = i < insn->source_count ? insn->sources[i] : insn->guard;
            if (is_register(operand))
                regions->read_count[operand]++;
        }
    find_functions_with_uses(regions);
    return regions;
}

static void mention(struct regions *regions, uint32_t operand, bool writes)
{
    if (!is_register(operand) || regions->is_token[operand])
        return;
    struct mentions *mentions = &regions->mentions[operand];
    if (mentions->region != regions->in_hand) {
        *mentions = (struct mentions){.region = regions->in_hand};
        *LIST_PUSH(regions->arena, regions->registers) = operand;
    }
    ++*(writes ? &mentions->writes : &mentions->reads);
}

static void take_block(struct regions *regions, const struct basic_block *block, struct region_effects *effects)
{
    const struct code *code = regions->code;
    const struct function *function = &code->functions.at[block->function];
    for (const struct insn *insn = &code->insns.at[block->first]; insn < &code->insns.at[block->first + block->count];
         insn++) {
        mention(regions, insn->guard, false);
        for (unsigned i = 0; i < insn->source_count; i++)
            mention(regions, insn->sources[i], false);
        for (unsigned i = 0; i < insn->result_count; i++)
            mention(regions, insn->results[i], true);
        effects->has_uses |= is_use(regions, insn);
        for (uint32_t i = 0; insn->op == OP_ARGUMENT_STORE && i < function->body->result_count; i++)
            effects->sets_return_value |= insn->results[0] == function->results[i].token;
    }
}

static void take_blocks(struct regions *regions, uint32_t from, struct region_effects *effects)
{
    const struct basic_block *blocks = regions->code->blocks.at;
    for (*LIST_PUSH(regions->arena, regions->blocks) = from; regions->blocks.count;) {
        const struct basic_block *block = &blocks[regions->blocks.at[--regions->blocks.count]];
        for (uint32_t i = 0; i < block->successor_count; i++) {
            uint32_t next = block->successors[i];
            if (next == blocks[from].postdominator || regions->visited_for[next] == regions->in_hand)
                continue;
            regions->visited_for[next] = regions->in_hand;
            *LIST_PUSH(regions->arena, regions->blocks) = next;
            take_block(regions, &blocks[next], effects);
        }
    }
}

struct branch_region regions_summarise(struct regions *regions, uint32_t from)
{
    const struct code *code = regions->code;
    const struct basic_block *block = &code->blocks.at[from];
    struct branch_region region = {0};
    regions->in_hand = from + 1;
    regions->registers.count = 0;
    take_blocks(regions, from, &region.effects);
    /* In a loop, a region may take what it made in the last iteration. */
    bool may_come_again = block->loop != NONE, holds_branch = regions->visited_for[from] == regions->in_hand;

    region.inputs = ARENA_NEW(regions->arena, uint32_t, 2 * regions->registers.count + 1);
    region.outputs = region.inputs + regions->registers.count + 1;
    region.inputs[region.input_count++] = code->insns.at[block->first + block->count - 1].sources[0];
    for (size_t i = 0; i < regions->registers.count; i++) {
        uint32_t r = regions->registers.at[i], writes = code->definition_start[r + 1] - code->definition_start[r];
        const struct mentions *mentions = &regions->mentions[r];
        bool is_carried = may_come_again && writes > 1;
        bool is_made_before =
            holds_branch && writes && code->definitions[code->definition_start[r]] < block->first + block->count;
        if (mentions->reads && (mentions->writes < writes || is_carried || is_made_before))
            region.inputs[region.input_count++] = r;
        if (mentions->writes && (mentions->reads < regions->read_count[r] || is_carried))
            region.outputs[region.output_count++] = r;
    }
    return region;
}
