/* Decodes a kernel and every function that it can reach into basic blocks. */
#include "engine/ir/decode/decoder.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FRAME_BYTES = 512 << 10, MOST_CLONED_INSNS = 100000 };

uint32_t function_index(struct decoder *decoder, const struct ptx_function *function)
{
    struct code *code = decoder->code;
    uint32_t place = code_function(code, function->index);
    if (place == NONE) {
        place = (uint32_t)code->functions.count;
        table_put(&code->function_of, decoder->arena, function->index,
                  arena_copy(decoder->arena, &place, sizeof place));
        LIST_PUSH(decoder->arena, code->functions)->ptx = function;
    }
    return place;
}

static bool is_recursive(const struct decoder *decoder, const struct ptx_function *callee)
{
    for (uint32_t f = decoder->function; f; f = decoder->code->functions.at[f].cloned_for)
        if (decoder->code->functions.at[f].ptx == callee)
            return true;
    return false;
}

uint32_t callee_index(struct decoder *decoder, const struct ptx_function *callee)
{
    struct code *code = decoder->code;
    const bool may_clone = code->debug && !callee->is_kernel && !is_recursive(decoder, callee);
    const struct ptx_body *body = may_clone ? ptx_body(decoder->module, callee, &(struct reason){0}) : NULL;
    if (!body || body->insn_count >= MOST_CLONED_INSNS - decoder->cloned_insns)
        return function_index(decoder, callee);
    decoder->cloned_insns += body->insn_count + 1;
    *LIST_PUSH(decoder->arena, code->functions) = (struct function){.ptx = callee, .cloned_for = decoder->function};
    return (uint32_t)code->functions.count - 1;
}

void take_address(struct decoder *decoder, const struct ptx_function *function)
{
    if (function->is_defined && !function->is_kernel) {
        uint32_t index = function_index(decoder, function);
        decoder->code->functions.at[index].address_taken = true;
    }
}

static struct function *in_hand(const struct decoder *decoder)
{
    return &decoder->code->functions.at[decoder->function];
}

static struct frame_slot place_variable(struct decoder *decoder, const struct ptx_variable *variable, uint64_t *end)
{
    uint64_t align = variable->align ? variable->align : 1;
    uint64_t offset = (*end + align - 1) / align * align;
    *end = offset + (variable->size_bytes > MAX_FRAME_BYTES ? MAX_FRAME_BYTES + 1 : variable->size_bytes);
    struct frame_slot slot = {(uint32_t)offset, (uint32_t)variable->size_bytes,
                              variable->space == PTX_PARAM ? new_register(decoder) : NONE};
    decoder->frame[decoder->frame_count++] = (struct frame_variable){variable, slot};
    return slot;
}

static struct frame_slot *place_parameters(struct decoder *decoder, const struct ptx_operand *parameters,
                                           uint32_t count, uint64_t *end)
{
    struct frame_slot *slots = ARENA_NEW(decoder->arena, struct frame_slot, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!parameters[i].variable)
            return NULL;
        slots[i] = place_variable(decoder, parameters[i].variable, end);
    }
    return slots;
}

static int by_variable(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct frame_variable *)left)->variable;
    uintptr_t b = (uintptr_t)((const struct frame_variable *)right)->variable;
    return (a > b) - (a < b);
}

/* A function's parameters, those of its calls and its local variables all live in its frame of local memory. */
static bool lay_out_frame(struct decoder *decoder)
{
    struct function *function = in_hand(decoder);
    const struct ptx_body *body = function->body;
    uint64_t end = 0;
    decoder->frame = ARENA_NEW(decoder->arena, struct frame_variable,
                               (size_t)body->variable_count + body->param_count + body->result_count);
    decoder->frame_count = 0;
    if (!function->ptx->is_kernel) {
        function->params = place_parameters(decoder, body->params, body->param_count, &end);
        function->results = place_parameters(decoder, body->results, body->result_count, &end);
        if (!function->params || !function->results)
            return reason_set(decoder->why, "%s takes .reg parameters, which are not modelled", function->ptx->name);
    }
    function->own_bytes = (uint32_t)end;
    for (uint32_t i = 0; i < body->variable_count; i++)
        if (body->variables[i]->space == PTX_LOCAL || body->variables[i]->space == PTX_PARAM) {
            place_variable(decoder, body->variables[i], &end);
            if (body->variables[i]->space == PTX_LOCAL)
                function->own_bytes = (uint32_t)end;
        }
    if (end > MAX_FRAME_BYTES)
        return reason_set(decoder->why, "%s has over %d bytes of local memory", function->ptx->name, MAX_FRAME_BYTES);
    function->frame_bytes = (uint32_t)(end + FRAME_ALIGN - 1) / FRAME_ALIGN * FRAME_ALIGN;
    qsort(decoder->frame, decoder->frame_count, sizeof *decoder->frame, by_variable);
    return true;
}

static bool opcode_is(const struct ptx_insn *ptx, const char *opcode)
{
    return ptx->mnemonic->opcode[0] == opcode[0] && strcmp(ptx->mnemonic->opcode, opcode) == 0;
}

/* The labels that a branch may go to. False if it is no branch. */
static bool branch_labels(const struct ptx_insn *ptx, const struct ptx_operand **labels, uint32_t *count)
{
    *count = 0;
    if (opcode_is(ptx, "bra") && ptx->operand_count == 1) {
        *labels = ptx->operands;
        *count = 1;
    } else if (opcode_is(ptx, "brx") && ptx->operand_count == 2 && !ptx->guard) {
        *labels = ptx->operands[1].items;
        *count = ptx->operands[1].item_count;
    }
    for (uint32_t i = 0; i < *count; i++)
        if ((*labels)[i].kind != PTX_LABEL)
            return false;
    return *count || opcode_is(ptx, "ret");
}

/* For each instruction, and for the function's end, the block that starts there or NONE. */
static uint32_t *number_blocks(struct decoder *decoder)
{
    struct function *function = in_hand(decoder);
    const struct ptx_body *body = function->body;
    uint32_t *block_at = ARENA_NEW(decoder->arena, uint32_t, (size_t)body->insn_count + 1);
    block_at[0] = block_at[body->insn_count] = true;
    for (uint32_t i = 0; i < body->insn_count; i++) {
        const struct ptx_operand *labels = NULL;
        uint32_t count;
        if (!branch_labels(&body->insns[i], &labels, &count))
            continue;
        block_at[i + 1] = true;
        while (count--)
            block_at[labels[count].index] = true;
    }
    function->first_block = (uint32_t)decoder->code->blocks.count;
    for (uint32_t i = 0; i <= body->insn_count; i++)
        block_at[i] = block_at[i] ? function->first_block + function->block_count++ : NONE;
    function->last_block = block_at[body->insn_count];
    return block_at;
}

static void decode_branch(struct decoder *decoder, const struct ptx_insn *ptx, const struct ptx_operand *labels,
                          uint32_t label_count, const uint32_t *block_at, struct basic_block *block)
{
    uint32_t following = block->successors[0];
    block->successors = ARENA_NEW(decoder->arena, uint32_t, (size_t)label_count + 2);
    block->successor_count = label_count;
    for (uint32_t i = 0; i < label_count; i++)
        block->successors[i] = block_at[labels[i].index];
    if (!label_count)
        block->successors[block->successor_count++] = in_hand(decoder)->last_block;
    begin_insn(decoder, ptx, opcode_is(ptx, "brx") ? OP_SWITCH : OP_BRANCH);
    if (decoder->insn.op == OP_SWITCH) {
        add_source(decoder, &ptx->operands[0], PTX_U32);
    } else if (decoder->insn.guard != NONE) {
        push_source(decoder, decoder->insn.guard);
        decoder->insn.guard = NONE;
        block->successors[block->successor_count++] = following;
    }
    end_control(decoder);
    decoder->insn.op = decoder->insn.source_count ? decoder->insn.op : OP_JUMP;
    finish_insn(decoder);
}

static void decode_blocks(struct decoder *decoder)
{
    struct code *code = decoder->code;
    const struct ptx_body *body = in_hand(decoder)->body;
    const uint32_t *block_at = number_blocks(decoder);
    const struct ptx_insn *last_return = body->insn_count ? &body->insns[body->insn_count - 1] : NULL;
    struct basic_block *block = NULL;
    for (uint32_t i = 0; i <= body->insn_count; i++) {
        if (!block || block_at[i] != NONE) {
            block = LIST_PUSH(decoder->arena, code->blocks);
            uint32_t following = (uint32_t)code->blocks.count;
            *block = (struct basic_block){.first = (uint32_t)code->insns.count,
                                          .successors = arena_copy(decoder->arena, &following, sizeof following),
                                          .successor_count = i < body->insn_count,
                                          .function = decoder->function};
        }
        const struct ptx_operand *labels = NULL;
        uint32_t label_count;
        if (i == body->insn_count) {
            begin_insn(decoder, last_return, OP_RETURN);
            decoder->insn.guard = NONE;
            finish_insn(decoder);
        } else if (branch_labels(&body->insns[i], &labels, &label_count)) {
            decode_branch(decoder, &body->insns[i], labels, label_count, block_at, block);
            last_return = label_count ? last_return : &body->insns[i];
        } else {
            decode_insn(decoder, &body->insns[i]);
        }
        for (; block->first + block->count < code->insns.count; block->count++)
            code->insns.at[block->first + block->count].block = (uint32_t)code->blocks.count - 1;
    }
}

static bool decode_function_body(struct decoder *decoder)
{
    struct code *code = decoder->code;
    const struct ptx_body *body = ptx_body(decoder->module, in_hand(decoder)->ptx, decoder->why);
    if (!body)
        return false;
    if (code->insns.count + body->insn_count > MAX_KERNEL_INSNS)
        return reason_set(decoder->why, "the kernel has over %d instructions", MAX_KERNEL_INSNS);
    in_hand(decoder)->body = body;
    in_hand(decoder)->first_register = decoder->first_register = code->register_count;
    code->register_count += body->register_count;
    decoder->carry = new_register(decoder);
    if (!lay_out_frame(decoder))
        return false;
    decode_blocks(decoder);
    in_hand(decoder)->register_count = code->register_count - decoder->first_register;
    flow_analyse(code, in_hand(decoder), decoder->arena);
    return true;
}

/* Tells the slicer that the callee's parameters come from the caller's, and the other way for its results. */
static void link_call(struct decoder *decoder, uint32_t site, uint32_t index)
{
    struct code *code = decoder->code;
    const struct insn call = code->insns.at[site];
    const struct function *callee = &code->functions.at[index];
    if (call.call.argument_count != callee->body->param_count)
        return;
    *LIST_PUSH(decoder->arena, code->functions.at[code->blocks.at[call.block].function].callees) = index;
    code->functions.at[index].call_count++;
    code->functions.at[index].last_call = site;
    code->functions.at[index].runs_in_loop |= code->blocks.at[call.block].loop != NONE;
    for (uint32_t i = 0; i < call.call.argument_count; i++)
        emit_helper(decoder, OP_LINK, callee->params[i].token, call.call.arguments[i].token)->block = NONE;
    for (uint32_t i = 0; i < call.call.result_count && i < callee->body->result_count; i++)
        emit_helper(decoder, OP_LINK, call.call.results[i].token, callee->results[i].token)->block = NONE;
}

static void link_calls(struct decoder *decoder)
{
    struct code *code = decoder->code;
    for (uint32_t site = 0; site < code->insns.count && code->insns.count < MAX_KERNEL_INSNS; site++) {
        if (code->insns.at[site].op != OP_CALL)
            continue;
        uint32_t callee = code->insns.at[site].number;
        if (callee != NONE)
            link_call(decoder, site, callee);
        for (uint32_t any = 1; callee == NONE && any < code->functions.count; any++)
            if (code->functions.at[any].address_taken)
                link_call(decoder, site, any);
    }
}

static void order_calls(struct code *code, struct arena *arena)
{
    uint32_t count = (uint32_t)code->functions.count, placed = count, depth = 0;
    uint32_t *stack = ARENA_NEW(arena, uint32_t, count), *next_callee = ARENA_NEW(arena, uint32_t, count);
    bool *seen = ARENA_NEW(arena, bool, count);
    code->call_order = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t root = 0; root < count; root++) {
        if (!seen[root])
            seen[stack[depth++] = root] = true;
        while (depth) {
            uint32_t top = stack[depth - 1];
            const struct function *function = &code->functions.at[top];
            if (next_callee[top] == function->callees.count) {
                code->call_order[--placed] = stack[--depth];
                continue;
            }
            uint32_t callee = function->callees.at[next_callee[top]++];
            if (!seen[callee])
                seen[stack[depth++] = callee] = true;
        }
    }
}

static void index_definitions(struct code *code, struct arena *arena)
{
    uint32_t *start = code->definition_start = ARENA_NEW(arena, uint32_t, (size_t)code->register_count + 2);
    for (size_t site = 0; site < code->insns.count; site++)
        for (uint32_t i = 0; i < code->insns.at[site].result_count; i++)
            if (code->insns.at[site].results[i] != NONE)
                start[code->insns.at[site].results[i] + 2]++;
    for (uint32_t r = 0; r < code->register_count; r++)
        start[r + 2] += start[r + 1];
    code->definitions = ARENA_NEW(arena, uint32_t, start[code->register_count + 1]);
    for (uint32_t site = 0; site < code->insns.count; site++)
        for (uint32_t i = 0; i < code->insns.at[site].result_count; i++)
            if (code->insns.at[site].results[i] != NONE)
                code->definitions[start[code->insns.at[site].results[i] + 1]++] = site;
}

/* A pointer may come from another kernel or from the host, so any function named in an initialiser can be its target.
 */
static void reach_indirect_targets(struct decoder *decoder)
{
    for (size_t i = 0; i < ptx_variable_count(decoder->module); i++) {
        const struct ptx_variable *variable = ptx_variable_at(decoder->module, i);
        for (size_t j = 0; j < variable->relocation_count; j++)
            if (variable->relocations[j].function)
                take_address(decoder, variable->relocations[j].function);
    }
}

static bool calls_indirectly(const struct code *code, size_t first_site)
{
    for (size_t site = first_site; site < code->insns.count; site++)
        if (code->insns.at[site].op == OP_CALL && code->insns.at[site].number == NONE)
            return true;
    return false;
}

bool code_decode(struct code *code, struct ptx_module *module, const struct ptx_function *kernel, unsigned device_arch,
                 struct arena *arena, struct reason *why)
{
    struct decoder *decoder = &(struct decoder){.code = code, .module = module, .arena = arena, .why = why};
    code->debug = ptx_target(module).debug;
    LIST_PUSH(arena, code->constants)->unknown = true;
    LIST_PUSH(arena, code->constants)->bits = 0;
    LIST_PUSH(arena, code->constants)->bits = 1;
    bool any_indirect = false;
    for (function_index(decoder, kernel); decoder->function < code->functions.count; decoder->function++) {
        size_t first_site = code->insns.count;
        if (!decode_function_body(decoder))
            return false;
        if (!any_indirect && calls_indirectly(code, first_site)) {
            any_indirect = true;
            reach_indirect_targets(decoder);
        }
    }
    link_calls(decoder);
    order_calls(code, arena);
    index_definitions(code, arena);
    loops_classify(code, arena);
    copies_recognise(code, arena);
    literals_forward(code, arena);
    formats_find(code, arena);
    parameters_find(code);
    trigonometry_find(code);
    peeks_find(code, arena);
    replicas_find(code, arena);
    local_arrays_find(code, arena);
    return shared_layout_of(module, kernel, device_arch, arena, &code->layout, why);
}
