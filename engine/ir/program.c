#include "engine/ir/program.h"

#include "engine/ir/regions.h"
#include "engine/ir/worst_case/worst_case.h"

#include <string.h>

struct builder {
    struct program *program;
    const struct code *code;
    struct arena *arena;
    struct slice slice;
    const struct worst_case *worst; /* or NULL */
    bool *is_token;                 /* by register */
    struct regions *regions;
    uint32_t *block_step, *latch_step; /* by block */
    LIST(uint32_t) open_loops;
    LIST(uint32_t) pending;
    LIST(struct loop_span) loops;
    bool converged;
};

/* While steps are emitted, a target is a block, or with this flag the jump back at the end of that block's loop. */
#define LATCH_FLAG (UINT32_C(1) << 31)

static struct step *add_step(struct builder *builder, uint32_t site, enum op op)
{
    struct step *step = LIST_PUSH(builder->arena, builder->program->steps);
    *step = (struct step){.insn = &builder->code->insns.at[site],
                          .site = site,
                          .op = op,
                          .blocks = op_has(op, BLOCKS),
                          .guard = NONE,
                          .join = NONE};
    return step;
}

static bool is_computed(const struct builder *builder, uint32_t r)
{
    return !builder->is_token[r] &&
           (builder->program->kind != PROGRAM_CONTROL || builder->slice.needed[r] || builder->slice.in_flight[r]);
}

static void assume_worst(const struct builder *builder, struct step *step)
{
    const struct worst_case *worst = builder->worst;
    const struct insn *insn = step->insn;
    const uint32_t condition = worst->conditions[step->site];
    for (uint32_t i = 0; i < (step->with_data ? insn->source_count : insn->control_count); i++)
        if (is_register(insn->sources[i]) && worst->is_index[insn->sources[i]])
            step->sources[i] = ZERO_OPERAND;
    if (condition != NONE)
        *(insn->op == OP_BRANCH ? step->sources : &step->guard) = condition;
    if (!insn_is_plain_access(insn) || step->op == OP_TOUCH)
        return;
    step->slack_bytes = (uint16_t)worst_case_slack(worst, insn);
    step->may_not_run = condition != NONE || worst->is_uncertain[insn->block] || step->slack_bytes;
    builder->program->has_slack |= step->slack_bytes != 0;
}

static struct step *add_insn(struct builder *builder, uint32_t site, enum op op)
{
    struct step *step = add_step(builder, site, op);
    const struct insn *insn = step->insn;
    bool sliced = builder->program->kind == PROGRAM_CONTROL;
    step->with_data = !sliced || builder->slice.with_data[site];
    step->guard = insn->guard == NONE || is_computed(builder, insn->guard) ? insn->guard : UNKNOWN_OPERAND;
    step->result_count = op == OP_TOUCH ? 0 : insn->result_count;
    step->moves = insn_is_move(builder->code, insn);
    step->source_count = insn->source_count;
    step->results = ARENA_NEW(builder->arena, uint32_t, insn->result_count + insn->source_count);
    step->sources = step->results + insn->result_count;
    for (uint32_t i = 0; i < step->result_count; i++) {
        uint32_t r = insn->results[i];
        step->results[i] = r != NONE && is_computed(builder, r) ? r : NONE;
        step->in_slice |= r != NONE && builder->slice.needed[r];
    }
    step->fetches = builder->slice.with_data[site];
    for (uint32_t i = 0; i < insn->source_count; i++) {
        uint32_t r = insn->sources[i];
        bool accumulator = is_register(r) && builder->slice.in_flight[r];
        bool wanted =
            i < insn->control_count || step->with_data || accumulator || (op == OP_EXCHANGE && !is_register(r));
        step->sources[i] = wanted && (!is_register(r) || is_computed(builder, r)) ? r : UNKNOWN_OPERAND;
        step->carries_accumulators |= accumulator;
    }
    step->is_simple = HAS_FAST_PATHS && op == OP_ALU && step->result_count == 1 && step->results[0] != NONE &&
                      step->source_count - 1 < 3 && !insn->probe.unit_bytes && insn->variant != FLOW_SPLIT;
    if (builder->worst)
        assume_worst(builder, step);
    return step;
}

/* Whether an atomic leaves any value as it is. */
static bool only_reads(const struct code *code, const struct insn *atomic)
{
    enum { OPERAND = 1, SECOND };
    uint64_t operand, second;
    if (atomic->memory.elements != 1)
        return false;
    const bool is_literal = code_literal(code, atomic->sources[OPERAND], &operand);
    if (atomic->memory.atomic.operand_count == 2)
        return atomic->sources[OPERAND] == atomic->sources[SECOND] ||
               (is_literal && code_literal(code, atomic->sources[SECOND], &second) && operand == second);
    return is_literal && !operand && !ptx_type_is_float(atomic->memory.atomic.type) &&
           (ptx_has(atomic->ptx->mnemonic, "add") || ptx_has(atomic->ptx->mnemonic, "or"));
}

static void note_needs(struct program *program, struct step *step)
{
    enum op op = step->op;
    bool loads = op == OP_LOAD || op == OP_POLL || op == OP_ATOMIC || op == OP_LDMATRIX || op == OP_FRAGMENT_LOAD ||
                 insn_reads_strings(step->insn);
    if (!step->fetches || !(loads || op_is_copy(op) || op == OP_WGMMA || op_is_tcgen05(op)))
        return;
    enum ptx_space space = loads ? step->insn->memory.addresses[0].space : PTX_GENERIC;
    program->reads_shared |= space == PTX_SHARED || space == PTX_GENERIC;
    program->reads_global |= space == PTX_GLOBAL || space == PTX_GENERIC;
    if (step->in_slice && (op == OP_POLL || op == OP_ATOMIC)) {
        const struct basic_block *block = &program->code->blocks.at[step->insn->block];
        const bool repeats = block->loop != NONE || program->code->functions.at[block->function].runs_in_loop;
        program->spins |= repeats;
        const bool awaits = loops_may_await(program->code, step->insn);
        program->awaits |= awaits;
        step->may_be_stale =
            awaits && (op == OP_ATOMIC ? only_reads(program->code, step->insn) : !step->insn->memory.is_written_back);
        program->signals |= space == PTX_SHARED || space == PTX_GENERIC;
        program->coupled |= (space == PTX_GLOBAL || space == PTX_GENERIC) &&
                            (program->code->reads_workspace || store_set_has(&program->stores, SIGNALS_ARE_GLOBAL));
    }
}

/*
 * A wgmma whose values do not matter only marks its accumulators as in flight. One that is followed by another on the
 * same registers, before anything looks at them, need not even do that.
 */
static void lighten_wgmma(struct program *program, struct step *step)
{
    enum { MOST_STEPS_BETWEEN = 256 };
    const struct step *first =
        program->steps.count > MOST_STEPS_BETWEEN ? step - MOST_STEPS_BETWEEN : program->steps.at;
    step->source_count = step->insn->control_count;
    step->carries_accumulators = false;
    for (struct step *earlier = step; step->guard == NONE && earlier > first;) {
        earlier--;
        if (earlier->insn->block != step->insn->block || earlier->carries_accumulators)
            return;
        if (earlier->op == OP_WGMMA && earlier->result_count == step->result_count &&
            memcmp(earlier->results, step->results, step->result_count * sizeof *step->results) == 0) {
            earlier->result_count = 0;
            return;
        }
    }
}

static void emit_insn(struct builder *builder, uint32_t site)
{
    const struct insn *insn = &builder->code->insns.at[site];
    if (insn->op == OP_CONVERGE && builder->converged)
        return;
    if (builder->program->kind != PROGRAM_CONTROL || builder->slice.runs[site] || insn->op == OP_RETURN) {
        struct step *step = add_insn(builder, site, insn->op);
        note_needs(builder->program, step);
        if (HAS_FAST_PATHS && step->op == OP_WGMMA && !step->with_data)
            lighten_wgmma(builder->program, step);

        if (op_has(insn->op, BLOCKS))
            builder->converged = insn->aligned && insn->guard == NONE;
    } else if (insn->op == OP_ALU && slice_any_in_flight(&builder->slice, insn->results, insn->result_count)) {
        add_insn(builder, site, OP_ALU);
    } else if (slice_any_in_flight(&builder->slice, insn->sources, insn->source_count)) {
        struct step *touch = add_insn(builder, site, OP_TOUCH);
        touch->may_not_run = touch->guard == UNKNOWN_OPERAND;
        touch->guard = touch->may_not_run ? NONE : touch->guard;
    }
}

static bool is_branch(const struct insn *insn)
{
    return insn->op == OP_BRANCH || insn->op == OP_SWITCH || insn->op == OP_JUMP;
}

/* One step for all that lies between the branch that ends a block and the place where its paths meet. */
static struct step *add_region(struct builder *builder, uint32_t from, enum op op)
{
    const struct basic_block *block = &builder->code->blocks.at[from];
    struct branch_region region = regions_summarise(builder->regions, from);
    struct step *step = add_step(builder, block->first + block->count - 1, op);
    step->effects = region.effects;
    step->results = region.outputs;
    step->result_count = region.output_count;
    step->sources = region.inputs;
    step->source_count = region.input_count;
    return step;
}

/* Stands for the uses of registers in flight under a branch that the slice drops. */
static void add_doubtful_uses(struct builder *builder, uint32_t from)
{
    const struct basic_block *block = &builder->code->blocks.at[from];
    const struct branch_region region = regions_summarise(builder->regions, from);
    uint32_t count = 0;
    for (uint32_t i = 1; i < region.input_count; i++)
        if (builder->slice.in_flight[region.inputs[i]])
            region.inputs[count++] = region.inputs[i];
    if (!count)
        return;
    struct step *step = add_step(builder, block->first + block->count - 1, OP_TOUCH);
    step->sources = region.inputs;
    step->source_count = count;
    step->carries_accumulators = step->may_not_run = true;
}

static uint32_t target_of(const struct builder *builder, uint32_t from, uint32_t to)
{
    if (builder->worst && builder->worst->detours[from].join == to)
        to = builder->worst->detours[from].side;
    return builder->code->blocks.at[to].loop == to && code_in_loop(builder->code, from, to) ? LATCH_FLAG | to : to;
}

static void set_targets(struct builder *builder, struct step *step, uint32_t from, const uint32_t *to, uint32_t count)
{
    step->target_count = count;
    step->targets = ARENA_NEW(builder->arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        step->targets[i] = target_of(builder, from, to[i]);
}

static bool keeps_branch(const struct builder *builder, const struct basic_block *block)
{
    return block->successor_count < 2 || builder->program->kind >= PROGRAM_FLOW_WITH_DATA ||
           builder->slice.runs[block->first + block->count - 1];
}

/* `following` is the target that the next step will have. */
static void emit_block(struct builder *builder, uint32_t index, uint32_t following)
{
    const struct basic_block *block = &builder->code->blocks.at[index];
    builder->converged = false;
    for (uint32_t site = block->first; site < block->first + block->count; site++)
        if (!is_branch(&builder->code->insns.at[site]))
            emit_insn(builder, site);
    uint32_t last = block->count ? block->first + block->count - 1 : block->first;
    bool kept = keeps_branch(builder, block);
    if (block->successor_count > 1 && kept) {
        const bool in_slice = builder->slice.runs[last];
        const bool only_picks = in_slice && !builder->worst && builder->code->insns.at[last].op == OP_BRANCH &&
                                !builder->slice.decides_effects[index];
        if (only_picks ? program_bypasses_picks(builder->program)
                       : builder->program->kind == PROGRAM_FLOW_WITH_DATA && !in_slice) {
            struct step *bypass = add_region(builder, index, OP_BYPASS);
            bypass->join = target_of(builder, index, block->postdominator);
            bypass->in_slice = in_slice;
        }
        struct step *step = add_insn(builder, last, builder->code->insns.at[last].op);
        step->in_slice = in_slice;
        step->only_picks = only_picks;
        set_targets(builder, step, index, block->successors, block->successor_count);
        step->join = target_of(builder, index, block->postdominator);
    } else if (block->successor_count) {
        const uint32_t *next = kept ? block->successors : &block->postdominator;
        if (!kept && builder->program->kind == PROGRAM_FLOW)
            add_region(builder, index, OP_SMEAR);
        else if (!kept && code_has_flights(builder->code))
            add_doubtful_uses(builder, index);
        if (target_of(builder, index, *next) != following)
            set_targets(builder, add_step(builder, last, OP_JUMP), index, next, 1);
    }
}

/* Lanes that go round a loop early wait at its end for the others. */
static void close_loops(struct builder *builder, uint32_t next_block)
{
    while (builder->open_loops.count) {
        uint32_t header = builder->open_loops.at[builder->open_loops.count - 1];
        const struct basic_block *block = &builder->code->blocks.at[header];
        if (next_block != NONE && code_in_loop(builder->code, next_block, header))
            return;
        builder->open_loops.count--;
        builder->latch_step[header] = (uint32_t)builder->program->steps.count;
        struct step *step = add_step(builder, block->first, block->endless ? OP_ENDLESS : OP_JUMP);
        step->targets = arena_copy(builder->arena, &header, sizeof header);
        step->target_count = 1;
        *LIST_PUSH(builder->arena, builder->loops) =
            (struct loop_span){builder->block_step[header], builder->latch_step[header]};
    }
}

/* The function's blocks in order, less those that only dropped branches lead to. */
static uint32_t *reached_blocks(struct builder *builder, const struct function *function, uint32_t *count)
{
    bool *reached = ARENA_NEW(builder->arena, bool, function->block_count);
    uint32_t *order = ARENA_NEW(builder->arena, uint32_t, (size_t)function->block_count + 1);
    reached[0] = true;
    for (*LIST_PUSH(builder->arena, builder->pending) = function->first_block; builder->pending.count;) {
        const struct basic_block *block = &builder->code->blocks.at[builder->pending.at[--builder->pending.count]];
        bool kept = keeps_branch(builder, block);
        for (uint32_t i = 0; i < (kept ? block->successor_count : 1); i++) {
            uint32_t next = kept ? block->successors[i] : block->postdominator;
            if (!reached[next - function->first_block])
                *LIST_PUSH(builder->arena, builder->pending) = next;
            reached[next - function->first_block] = true;
        }
    }
    *count = 0;
    for (uint32_t i = 0; i < function->order_count; i++)
        if (reached[function->order[i] - function->first_block])
            order[(*count)++] = function->order[i];
    order[*count] = NONE;
    return order;
}

static void resolve_target(const struct builder *builder, uint32_t *target)
{
    *target = (*target & LATCH_FLAG ? builder->latch_step : builder->block_step)[*target & ~LATCH_FLAG];
}

static void emit_function(struct builder *builder, const struct function *function)
{
    struct program *program = builder->program;
    size_t first = program->steps.count;
    uint32_t count;
    const uint32_t *order = reached_blocks(builder, function, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (builder->code->blocks.at[order[i]].loop == order[i])
            *LIST_PUSH(builder->arena, builder->open_loops) = order[i];
        uint32_t loop = builder->open_loops.count ? builder->open_loops.at[builder->open_loops.count - 1] : NONE;
        bool ends_loop = loop != NONE && (order[i + 1] == NONE || !code_in_loop(builder->code, order[i + 1], loop));
        builder->block_step[order[i]] = (uint32_t)program->steps.count;
        emit_block(builder, order[i], ends_loop ? LATCH_FLAG | loop : order[i + 1]);
        close_loops(builder, order[i + 1]);
    }
    for (size_t s = first; s < program->steps.count; s++) {
        struct step *step = &program->steps.at[s];
        for (uint32_t i = 0; i < step->target_count; i++)
            resolve_target(builder, &step->targets[i]);
        if (step->join != NONE)
            resolve_target(builder, &step->join);
    }
}

static void find_tokens(struct builder *builder)
{
    const struct code *code = builder->code;
    for (size_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        bool writes_tokens =
            insn->op == OP_CALL || insn->op == OP_SERVICE || insn->op == OP_ARGUMENT_STORE || insn->op == OP_LINK;
        for (uint32_t i = 0; writes_tokens && i < insn->result_count; i++)
            builder->is_token[insn->results[i]] = true;
    }
}

/* Callees come first, so that lanes which skip a call wait for those that make it. */
static void emit_functions(struct builder *builder)
{
    struct program *program = builder->program;
    const struct code *code = builder->code;
    uint32_t *ends = ARENA_NEW(builder->arena, uint32_t, code->functions.count);
    bool *placed = ARENA_NEW(builder->arena, bool, code->functions.count);
    for (size_t i = code->functions.count; i--;) {
        uint32_t f = code->call_order[i];
        program->routines[f].entry = (uint32_t)program->steps.count;
        emit_function(builder, &code->functions.at[f]);
        ends[f] = (uint32_t)program->steps.count;
    }
    /* Between blocks that signal, each barrier matters. */
    if (program->kind == PROGRAM_CONTROL && !program->coupled && !program_bypasses_picks(program))
        repeats_find(program, builder->loops.at, builder->loops.count, builder->arena);
    for (size_t i = 0; i < code->functions.count; i++) {
        uint32_t f = code->call_order[i];
        const struct function *function = &code->functions.at[f];
        struct routine *routine = &program->routines[f];
        routine->end_slot =
            slots_assign(program, function, routine->entry, ends[f], routine->first_slot, builder->arena);
        placed[f] = true;
        if (routine->end_slot > program->slot_count)
            program->slot_count = routine->end_slot;
        for (size_t c = 0; c < function->callees.count; c++) {
            struct routine *callee = &program->routines[function->callees.at[c]];
            if (!placed[function->callees.at[c]] && callee->first_slot < routine->end_slot)
                callee->first_slot = routine->end_slot;
        }
    }
}

static struct program *build(struct program outline, struct slice slice, const struct worst_case *worst,
                             struct arena *arena)
{
    const struct code *code = outline.code;
    const enum program_kind kind = outline.kind;
    struct program *program = arena_copy(arena, &outline, sizeof outline);
    program->routines = ARENA_NEW(arena, struct routine, code->functions.count);
    struct builder builder = {.program = program,
                              .code = code,
                              .arena = arena,
                              .slice = slice,
                              .worst = worst,
                              .is_token = ARENA_NEW(arena, bool, code->register_count),

                              .block_step = ARENA_NEW(arena, uint32_t, code->blocks.count),
                              .latch_step = ARENA_NEW(arena, uint32_t, code->blocks.count)};
    find_tokens(&builder);

    if (kind == PROGRAM_FLOW || kind == PROGRAM_FLOW_WITH_DATA || (kind == PROGRAM_CONTROL && code_has_flights(code)) ||
        program_bypasses_picks(program))
        builder.regions = regions_create(code, builder.is_token, arena);
    emit_functions(&builder);
    if (kind == PROGRAM_CONTROL)
        formulas_fuse(program, arena);
    bool keeps_values = kind != PROGRAM_CONTROL || code->uses[OP_MAP_REPLACE] || code->uses[OP_MAP_COPY];
    program->reads_shared |= keeps_values;
    program->reads_global |= keeps_values;
    return program;
}

struct program *program_build(const struct code *code, enum program_kind kind, const struct store_set *stores,
                              const bool *left_out, struct arena *arena)
{
    return build((struct program){code, kind, *stores, .left_out = left_out}, slice_code(code, stores, left_out, arena),
                 NULL, arena);
}

struct program *program_build_worst_case(const struct code *code, const struct store_set *stores, struct arena *arena)
{
    struct slice slice;
    const struct worst_case *worst = worst_case_find(code, stores, arena, &slice);
    return worst ? build((struct program){code, PROGRAM_CONTROL, *stores, .is_worst_case = true}, slice, worst, arena)
                 : NULL;
}
