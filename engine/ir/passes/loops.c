/*
 * Tells loops that can only wait from loops that count. A thread that spins in the first kind is stuck for good
 * unless someone writes what it polls; the second kind may have a time-out, and proves nothing.
 */
#include "engine/ir/code.h"

/* What a value in a loop depends on, from the least to the most that could end the loop. */
enum dependence { ON_NOTHING, ON_POLLS, ON_ANYTHING };

enum { MAX_VISITS = 200 };

struct inquiry {
    const struct code *code;
    uint32_t header;
    uint32_t latch; /* NONE for the header's whole loop; else the loop is just the header and this block */
    unsigned visits;
};

/* Where a block would lie if every function that is like an inlined one were. */
static uint32_t block_if_inlined(const struct code *code, uint32_t block)
{
    for (const struct function *function;
         (function = &code->functions.at[code->blocks.at[block].function])->is_like_inlined;)
        block = code->insns.at[function->last_call].block;
    return block;
}

static bool calls_like_inlined(const struct code *code, const struct insn *insn)
{
    return insn->op == OP_CALL && insn->number != NONE && code->functions.at[insn->number].is_like_inlined;
}

static bool is_inside(const struct inquiry *inquiry, uint32_t block)
{
    block = block_if_inlined(inquiry->code, block);
    return inquiry->latch == NONE ? code_in_loop(inquiry->code, block, inquiry->header)
                                  : block == inquiry->header || block == inquiry->latch;
}

static enum dependence operand_dependence(struct inquiry *inquiry, uint32_t operand);

static enum dependence most(enum dependence a, enum dependence b)
{
    return a > b ? a : b;
}

static bool is_poll(const struct insn *insn)
{
    return insn->op == OP_POLL || insn->op == OP_ATOMIC || insn->op == OP_MBAR_WAIT;
}

static enum dependence insn_dependence(struct inquiry *inquiry, const struct insn *insn)
{
    bool polls = is_poll(insn);
    bool reads_clock =
        insn->op == OP_SPECIAL && (insn->variant == SPECIAL_CLOCK || insn->variant == SPECIAL_CLOCK_HIGH);
    bool pure = insn->op == OP_ALU || insn->op == OP_WINDOW || insn->op == OP_SPECIAL || insn->op == OP_FRAME ||
                insn->op == OP_LINK || insn->op == OP_ARGUMENT_LOAD || insn->op == OP_ARGUMENT_STORE;
    /* What other threads contribute may change, even if this thread's operands do not. */
    bool combines = insn->op == OP_EXCHANGE || insn->op == OP_BARRIER;
    if (reads_clock || !(polls || pure || combines) || ++inquiry->visits > MAX_VISITS)
        return ON_ANYTHING;
    enum dependence dependence = polls || combines ? ON_POLLS : ON_NOTHING;
    for (uint32_t i = 0; i < insn->source_count && dependence != ON_ANYTHING; i++)
        dependence = most(dependence, operand_dependence(inquiry, insn->sources[i]));
    return insn->guard == NONE ? dependence : most(dependence, operand_dependence(inquiry, insn->guard));
}

static enum dependence operand_dependence(struct inquiry *inquiry, uint32_t operand)
{
    const struct code *code = inquiry->code;
    enum dependence dependence = ON_NOTHING;
    if (!is_register(operand))
        return dependence;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        /* A link hands a value into a function or out of it. */
        if (insn->block == NONE)
            dependence = most(dependence, insn_dependence(inquiry, insn));
        if (insn->block == NONE || !is_inside(inquiry, insn->block) || calls_like_inlined(code, insn))
            continue;
        enum dependence written = insn_dependence(inquiry, insn);
        /* A flag that the loop sets may be set by a branch on a counter. */
        if (written == ON_NOTHING && !code_definition(code, operand))
            return ON_ANYTHING;
        dependence = most(dependence, written);
    }
    return dependence;
}

struct exits {
    uint32_t count, invariant, polled, polls;
    bool other_branches, writes;
};

static bool may_leave(const struct code *code, const struct basic_block *block)
{
    for (uint32_t site = block->first; site < block->first + block->count; site++) {
        enum op op = code->insns.at[site].op;
        if (op == OP_EXIT || op == OP_TRAP || (op == OP_CALL && !calls_like_inlined(code, &code->insns.at[site])) ||
            op == OP_UNMODELLED || (op == OP_SERVICE && code->insns.at[site].variant == SERVICE_ASSERT))
            return true;
    }
    return false;
}

static uint32_t count_polls(const struct code *code, const struct basic_block *block)
{
    uint32_t polls = 0;
    for (const struct insn *insn = code->insns.at + block->first; insn < code->insns.at + block->first + block->count;
         insn++)
        polls += calls_like_inlined(code, insn) ? code->functions.at[insn->number].polls : is_poll(insn);
    return polls;
}

static bool only_reads(const struct code *code, const struct basic_block *block)
{
    for (uint32_t site = block->first; site < block->first + block->count; site++) {
        const enum op op = code->insns.at[site].op;
        if (op != OP_POLL && op != OP_LOAD && op != OP_FENCE && op != OP_ALU && op != OP_WINDOW && op != OP_SPECIAL &&
            op != OP_ARGUMENT_LOAD && op != OP_BRANCH && op != OP_JUMP)
            return false;
    }
    return true;
}

static void classify_functions(struct code *code)
{
    for (size_t f = code->functions.count; f--;) {
        struct function *function = &code->functions.at[code->call_order[f]];
        bool is_like_inlined = function->call_count == 1 && !function->address_taken;
        for (uint32_t b = function->first_block; b < function->first_block + function->block_count; b++) {
            is_like_inlined &= code->blocks.at[b].loop == NONE && !may_leave(code, &code->blocks.at[b]);
            function->polls += count_polls(code, &code->blocks.at[b]);
        }
        function->is_like_inlined = is_like_inlined;
    }
    for (size_t f = 0; f < code->functions.count; f++) {
        const struct function *caller = &code->functions.at[code->call_order[f]];
        for (size_t c = 0; c < caller->callees.count; c++)
            code->functions.at[caller->callees.at[c]].runs_in_loop |= caller->runs_in_loop;
    }
}

static void count_exits(const struct code *code, const struct basic_block *block, struct exits *exits)
{
    const bool stops = may_leave(code, block);
    const uint32_t polls = count_polls(code, block);
    const bool writes = !only_reads(code, block);
    for (uint32_t header = block->loop; header != NONE; header = code->blocks.at[header].outer_loop) {
        bool leaves = false;
        exits[header].writes |= writes;
        for (uint32_t i = 0; i < block->successor_count; i++)
            leaves |= !code_in_loop(code, block->successors[i], header);
        exits[header].polls += polls;
        exits[header].count += leaves + stops;
        exits[header].other_branches |= !leaves && block->successor_count > 1;
        if (!leaves || block->successor_count < 2)
            continue;
        struct inquiry inquiry = {.code = code, .header = header, .latch = NONE};
        enum dependence dependence =
            operand_dependence(&inquiry, code->insns.at[block->first + block->count - 1].sources[0]);
        exits[header].invariant += dependence == ON_NOTHING;
        exits[header].polled += dependence == ON_POLLS;
    }
}

void loops_classify(struct code *code, struct arena *arena)
{
    struct exits *exits = ARENA_NEW(arena, struct exits, code->blocks.count);
    classify_functions(code);
    for (size_t b = 0; b < code->blocks.count; b++)
        if (code->blocks.at[b].loop != NONE)
            count_exits(code, &code->blocks.at[b], exits);
    for (size_t b = 0; b < code->blocks.count; b++) {
        struct basic_block *block = &code->blocks.at[b];
        if (block->loop != b)
            continue;
        block->only_polls = exits[b].polled == exits[b].count;
        block->polls = exits[b].polls;
        block->endless = exits[b].invariant == exits[b].count && !exits[b].other_branches;
    }
    for (struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        const uint32_t header = insn->op == OP_POLL ? code->blocks.at[insn->block].loop : NONE;
        if (header != NONE)
            insn->memory.is_retried =
                code->blocks.at[header].only_polls && exits[header].count && !exits[header].writes;
    }
}

/* A spin at the top of a counting loop may share that loop's header, and is then no loop of its own. */
static bool spins_at_header(const struct code *code, uint32_t header)
{
    const struct basic_block *block = &code->blocks.at[header];
    for (uint32_t i = 0; block->successor_count == 2 && !may_leave(code, block) && i < 2; i++) {
        struct inquiry inquiry = {.code = code, .header = header, .latch = block->successors[i]};
        const struct basic_block *latch = &code->blocks.at[inquiry.latch];
        bool returns = latch == block ||
                       (latch->successor_count == 1 && latch->successors[0] == header && !may_leave(code, latch));
        if (returns &&
            operand_dependence(&inquiry, code->insns.at[block->first + block->count - 1].sources[0]) == ON_POLLS)
            return true;
    }
    return false;
}

bool loops_only_wait(const struct code *code, const struct insn *poll)
{
    const uint32_t block = block_if_inlined(code, poll->block), innermost = code->blocks.at[block].loop;
    /* A back-off may count in an inner loop, as long as the loop round it has nothing else to wait for. */
    for (uint32_t header = innermost; header != NONE; header = code->blocks.at[header].outer_loop)
        if (code->blocks.at[header].only_polls && (header == innermost || code->blocks.at[header].polls == 1))
            return true;
    return spins_at_header(code, block);
}

/* Whether each round of the loop gives it a new value from the last. It errs towards no. */
static bool is_carried(struct inquiry *inquiry, uint32_t operand)
{
    const struct code *code = inquiry->code;
    if (!is_register(operand))
        return false;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        if (insn->block == NONE || !is_inside(inquiry, insn->block) || ++inquiry->visits > MAX_VISITS)
            continue;
        if (insn->op == OP_ATOMIC || (insn->op == OP_ALU && !code_definition(code, operand) &&
                                      (insn->variant != FLOW_MOVE || is_register(insn->sources[0]))))
            return true;
        for (uint32_t s = 0; (insn->op == OP_ALU || insn->op == OP_WINDOW) && s < insn->source_count; s++)
            if (is_carried(inquiry, insn->sources[s]))
                return true;
    }
    return false;
}

bool loops_may_await(const struct code *code, const struct insn *poll)
{
    enum { ADDRESS, OPERAND };
    struct inquiry inquiry = {.code = code, .header = code->blocks.at[poll->block].loop, .latch = NONE};
    uint64_t added;
    if (code->functions.at[code->blocks.at[poll->block].function].runs_in_loop)
        return true;
    if (inquiry.header == NONE || poll->op != OP_ATOMIC)
        return inquiry.header != NONE;
    if (poll->memory.atomic.operand_count != 2)
        return !(ptx_has(poll->ptx->mnemonic, "add") && code_literal(code, poll->sources[OPERAND], &added) &&
                 (int32_t)added > 0);
    return !is_carried(&inquiry, poll->sources[OPERAND]) &&
           (spins_at_header(code, poll->block) || !is_carried(&inquiry, poll->sources[ADDRESS]));
}
