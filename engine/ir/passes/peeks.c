/*
 * Finds the loads that only look ahead of an atomic update: the first guess of a compare-and-swap loop, or a test of
 * whether the update is needed. Their value may be stale, and the code expects that.
 * And their opposites: volatile loads that begin an update with no atomic.
 */
#include "engine/ir/code.h"

struct search {
    struct code *code;
    struct arena *arena;
    bool *reached; /* by register */
    LIST(uint32_t) pending;
};

static void reach(struct search *search, uint32_t operand)
{
    if (is_register(operand) && !search->reached[operand]) {
        search->reached[operand] = true;
        *LIST_PUSH(search->arena, search->pending) = operand;
    }
}

static void reach_sources(struct search *search, const struct insn *insn, unsigned first)
{
    reach(search, insn->guard);
    for (unsigned i = first; i < insn->source_count; i++)
        reach(search, insn->sources[i]);
}

static bool *find_read_registers(const struct code *code, struct arena *arena)
{
    bool *is_read = ARENA_NEW(arena, bool, code->register_count);
    for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++)
        for (unsigned i = 0; i < insn->source_count; i++)
            if (is_register(insn->sources[i]))
                is_read[insn->sources[i]] = true;
    return is_read;
}

/* Whether the update is right whatever was seen before it, or hands back the true value to a caller who looks at it. */
static bool checks_again(const struct code *code, const struct insn *atomic, const bool *is_read)
{
    static const char *const operations[] = {"cas", "min", "max", "and", "or"};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (ptx_has(atomic->ptx->mnemonic, operations[i]))
            return true;
    /* A debug build returns every result from a function of the toolkit, whether or not its caller looks. */
    return !code->debug && atomic->result_count && atomic->results[0] != NONE && is_read[atomic->results[0]];
}

static bool is_among(uint32_t operand, const uint32_t *registers, unsigned count)
{
    while (count && registers[count - 1] != operand)
        count--;
    return count;
}

/* Whether a value made from the load's is stored to its address, with no branch between. Such a load waits for nothing.
 */
static bool is_written_back(const struct code *code, const struct insn *load)
{
    enum { MOST_DISTANCE = 32 };
    const struct basic_block *block = &code->blocks.at[load->block];
    const struct insn *end = &code->insns.at[block->first] + block->count;
    uint32_t derived[MOST_DISTANCE + 1] = {load->results[0]};
    unsigned count = 1;
    for (const struct insn *insn = load + 1; insn < end && insn <= load + MOST_DISTANCE; insn++) {
        bool depends = false;
        for (unsigned i = insn->op == OP_STORE ? insn->control_count : 0; i < insn->source_count; i++)
            depends |= is_among(insn->sources[i], derived, count);
        if (depends && insn->op == OP_STORE && insn->guard == load->guard && insn->sources[0] == load->sources[0] &&
            insn->memory.addresses[0].offset == load->memory.addresses[0].offset)
            return true;
        if (is_among(load->sources[0], insn->results, insn->result_count))
            return false;
        if (depends && insn->op == OP_ALU && insn->results[0] != NONE)
            derived[count++] = insn->results[0];
    }
    return false;
}

void peeks_find(struct code *code, struct arena *arena)
{
    for (struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++)
        if (insn->op == OP_POLL && insn->memory.strength == VOLATILE && insn->block != NONE && insn->results[0] != NONE)
            insn->memory.is_written_back = is_written_back(code, insn);
    if (!code->uses[OP_ATOMIC])
        return;
    struct search search = {code, arena, ARENA_NEW(arena, bool, code->register_count), {0}};
    const bool *is_read = find_read_registers(code, arena);
    for (struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        /* In a debug build the way from a load to the update leads through memory and calls, and is not followed. */
        if (code->debug && (insn->op == OP_LOAD || insn->op == OP_POLL ||
                            (insn->op == OP_STORE && insn->block != NONE && code->blocks.at[insn->block].loop != NONE)))
            insn->memory.peeks = true;
        if (insn->op != OP_ATOMIC || insn->block == NONE || !checks_again(code, insn, is_read))
            continue;
        insn->memory.peeks = true;
        reach_sources(&search, insn, insn->control_count);
        const struct basic_block *block = &code->blocks.at[insn->block];
        /* A guess may be stored just before it is tried, as in a node that is pushed on a list. A retry stores it anew.
         */
        for (struct insn *before = &code->insns.at[block->first];
             before < insn && insn->memory.atomic.operand_count == 2; before++)
            if (before->op == OP_STORE)
                before->memory.peeks = true;
        for (size_t i = 0; i < block->deciders.count; i++) {
            const struct basic_block *decider = &code->blocks.at[block->deciders.at[i]];
            reach_sources(&search, &code->insns.at[decider->first + decider->count - 1], 0);
        }
    }
    while (search.pending.count) {
        uint32_t r = search.pending.at[--search.pending.count];
        for (uint32_t i = code->definition_start[r]; i < code->definition_start[r + 1]; i++) {
            struct insn *insn = &code->insns.at[code->definitions[i]];
            if (insn->op == OP_LOAD || insn->op == OP_POLL)
                insn->memory.peeks = true;
            else if (insn->op == OP_ALU || insn->op == OP_EXCHANGE)
                reach_sources(&search, insn, 0);
        }
    }
}

bool code_peeks(const struct code *code, uint32_t read_site, uint32_t write_site)
{
    const struct insn *read = &code->insns.at[read_site], *write = &code->insns.at[write_site];
    /* A load that names a scope is meant to synchronise, and races only if that scope is too narrow. */
    return (read->op == OP_LOAD || read->op == OP_POLL) && read->memory.peeks && read->memory.strength != STRONG &&
           write->op == OP_ATOMIC && (write->memory.peeks || !code->debug);
}
