/* Decodes one instruction: picks its family, and handles arithmetic and calls. */
#include "engine/ir/decode/decoder.h"

#include <stdlib.h>
#include <string.h>

static bool is_integer(enum ptx_type type)
{
    return type != PTX_PRED && !ptx_type_is_float(type);
}

static enum flow flow_of(const struct ptx_mnemonic *mnemonic, const struct alu_op *op)
{
    static const struct {
        const char *opcode;
        enum flow flow;
        uint8_t sources;
    } flows[] = {{"mov", FLOW_MOVE, 1},     {"cvt", FLOW_MOVE, 1},    {"add", FLOW_ADD, 2},
                 {"sub", FLOW_SUBTRACT, 2}, {"mad", FLOW_MAD, 3},     {"and", FLOW_AND, 2},
                 {"or", FLOW_FLIP, 2},      {"xor", FLOW_FLIP, 2},    {"selp", FLOW_SELECT, 3},
                 {"setp", FLOW_COMPARE, 2}, {"setp", FLOW_COMPARE, 3}};
    if (strcmp(mnemonic->opcode, "mov") == 0 && mnemonic->types[0] == PTX_B64 &&
        op->source_count + op->result_count == 3)
        return op->source_count == 2 ? FLOW_PACK : FLOW_SPLIT;
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        if (op->source_count != flows[i].sources || strcmp(mnemonic->opcode, flows[i].opcode) != 0)
            continue;
        if (flows[i].flow == FLOW_COMPARE || flows[i].flow == FLOW_SELECT)
            return flows[i].flow;
        bool whole = mnemonic->opcode[0] == 'm' || (is_integer(mnemonic->types[0]) && is_integer(mnemonic->types[1]));
        return op->result_count == 1 && (whole || flows[i].flow == FLOW_AND) ? flows[i].flow : FLOW_OTHER;
    }
    return FLOW_OTHER;
}

static void note_bit_movement(struct insn *insn, const struct ptx_mnemonic *mnemonic)
{
    static const struct {
        const char *opcode;
        uint8_t steering_sources;
    } movers[] = {{"mov", 0},  {"cvt", 0}, {"shl", 2}, {"shr", 2},  {"prmt", 4}, {"selp", 4},
                  {"slct", 4}, {"shf", 4}, {"bfe", 6}, {"bfi", 12}, {"brev", 0}};
    insn->alu.coarsens = insn->variant == FLOW_COMPARE || insn->variant == FLOW_AND || insn_is(insn, "shr") ||
                         insn_is(insn, "bfe") || insn_is(insn, "div");
    insn->alu.ands = strcmp(mnemonic->opcode, "and") == 0;
    insn->alu.ors = strcmp(mnemonic->opcode, "or") == 0;
    bool converts = strcmp(mnemonic->opcode, "cvt") == 0;
    if (converts && (insn->variant != FLOW_MOVE || ptx_has(mnemonic, "sat")))
        return;
    for (size_t i = 0; i < COUNT_OF(movers); i++)
        if (strcmp(mnemonic->opcode, movers[i].opcode) == 0) {
            insn->alu.moves_bits = true;
            insn->alu.steering_sources = movers[i].steering_sources;
        }
}

static enum bit_reach reach_of(const struct insn *insn)
{
    const uint8_t shape = insn->alu.shape, type = insn->alu.op.result_type;
    if (insn->alu.op.result_count != 1)
        return REACH_ALL;
    if (insn_is(insn, "lop3"))
        return REACH_BY_TABLE;
    if (insn_is(insn, "xor") || insn_is(insn, "not"))
        return REACH_ITS_PLACE;
    if (insn_is(insn, "dp4a"))
        return REACH_BY_DOT_PRODUCT;
    if (alu_element_bits(&insn->alu.op))
        return REACH_ITS_ELEMENT;
    if (shape == SHAPE_SUM || shape == SHAPE_DIFFERENCE || shape == SHAPE_NEGATION ||
        (insn_is(insn, "add") && (type == PTX_U16X2 || type == PTX_S16X2) && !ptx_has(insn->ptx->mnemonic, "sat")))
        return REACH_UPWARD;
    return shape == SHAPE_PRODUCT ? REACH_BY_PRODUCT : REACH_ALL;
}

bool decode_arithmetic(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    const struct ptx_insn *ptx = decoder->ptx;
    const struct alu_op *op = &insn->alu.op;
    if (!alu_decode(ptx, &insn->alu.op))
        return false;
    insn->op = OP_ALU;
    insn->variant = flow_of(ptx->mnemonic, op);
    note_bit_movement(insn, ptx->mnemonic);
    decode_algebra(decoder);
    insn->alu.reach = reach_of(insn);
    add_result(decoder, operand_at(decoder, 0));
    for (uint32_t i = 1; i < ptx->operand_count; i++)
        add_typed_sources(decoder, &ptx->operands[i], op->source_types, ALU_MAX_SOURCES);
    if (op->reads_carry)
        push_source(decoder, decoder->carry);
    if (op->writes_carry)
        push_result(decoder, decoder->carry);
    return insn->result_count == op->result_count && insn->source_count == op->source_count;
}

static bool decode_active_mask(struct decoder *decoder)
{
    decoder->insn.op = OP_ACTIVE_MASK;
    add_result(decoder, operand_at(decoder, 0));
    return decoder->insn.result_count == 1;
}

static bool decode_policy(struct decoder *decoder)
{
    decoder->insn.op = OP_SPECIAL;
    decoder->insn.variant = SPECIAL_ZERO;
    add_result(decoder, operand_at(decoder, 0));
    return decoder->insn.result_count == 1;
}

static bool decode_exit(struct decoder *decoder)
{
    decoder->insn.op = strcmp(decoder->ptx->mnemonic->opcode, "exit") == 0 ? OP_EXIT : OP_TRAP;
    return true;
}

/* Hints that change no result. */
static bool decode_hint(struct decoder *decoder)
{
    decoder->insn.op = OP_LINK;
    return true;
}

static bool decode_grid_dependency(struct decoder *decoder)
{
    decoder->insn.op = has(decoder, "wait") ? OP_GRID_WAIT : OP_GRID_TRIGGER;
    return true;
}

static bool decode_set_registers(struct decoder *decoder)
{
    decoder->insn.op = OP_SET_REGISTERS;
    decoder->insn.number = immediate_at(decoder, 0);
    return true;
}

/* Source: alloca's size, or the pointer to restore. `number`: alloca's alignment. */
static bool decode_stack(struct decoder *decoder)
{
    enum { USUAL_ALIGN = 8 };
    struct insn *insn = &decoder->insn;
    insn->op = OP_STACK;
    insn->variant = insn_is(insn, "alloca") ? STACK_ALLOCATE : insn_is(insn, "stacksave") ? STACK_SAVE : STACK_RESTORE;
    if (insn->variant != STACK_RESTORE)
        add_result(decoder, operand_at(decoder, 0));
    if (insn->variant != STACK_SAVE)
        add_source(decoder, operand_at(decoder, insn->variant == STACK_ALLOCATE), PTX_U64);
    end_control(decoder);
    insn->number = decoder->ptx->operand_count > 2 ? immediate_at(decoder, 2) : USUAL_ALIGN;
    return insn->number && insn->result_count + insn->source_count == (insn->variant == STACK_ALLOCATE ? 2 : 1);
}

static const struct frame_slot *slots_of(struct decoder *decoder, const struct ptx_operand *list, uint32_t *count)
{
    *count = list && list->kind == PTX_LIST ? list->item_count : 0;
    struct frame_slot *slots = ARENA_NEW(decoder->arena, struct frame_slot, *count);
    for (uint32_t i = 0; i < *count; i++) {
        const struct frame_slot *slot = frame_slot_of(decoder, list->items[i].variable);
        if (slot)
            slots[i] = *slot;
        else
            decoder->malformed = true;
    }
    return slots;
}

static bool decode_service(struct decoder *decoder, const char *name)
{
    static const struct {
        const char *name;
        uint32_t argument_count, result_count;
    } services[] = {[SERVICE_PRINTF] = {"vprintf", 2, 1},
                    [SERVICE_ASSERT] = {"__assertfail", 5, 0},
                    [SERVICE_MALLOC] = {"malloc", 1, 1},
                    [SERVICE_FREE] = {"free", 1, 0}};
    struct insn *insn = &decoder->insn;
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (strcmp(name, services[i].name) == 0) {
            insn->op = OP_SERVICE;
            insn->variant = (uint8_t)i;
            decoder->code->prints |= i == SERVICE_PRINTF;
            return insn->call.argument_count == services[i].argument_count &&
                   insn->call.result_count <= services[i].result_count;
        }
    return false;
}

/* Control source: the function pointer, if the call is indirect. Results: the tokens of its return values. */
bool decode_call(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    uint32_t at = 0;
    const struct ptx_operand *results = operand_at(decoder, 0)->kind == PTX_LIST ? operand_at(decoder, at++) : NULL;
    const struct ptx_operand *target = operand_at(decoder, at++);
    const struct ptx_operand *arguments = at < decoder->ptx->operand_count ? operand_at(decoder, at) : NULL;
    insn->call.results = slots_of(decoder, results, &insn->call.result_count);
    insn->call.arguments = slots_of(decoder, arguments, &insn->call.argument_count);
    for (uint32_t i = 0; i < insn->call.result_count; i++)
        push_result(decoder, insn->call.results[i].token);
    if (target->function && !target->function->is_defined)
        return decode_service(decoder, target->function->name);
    insn->op = OP_CALL;
    insn->number = target->function ? callee_index(decoder, target->function) : NONE;
    if (!target->function)
        add_source(decoder, target, PTX_U64);
    end_control(decoder);
    return !(target->function && target->function->is_kernel) && insn->source_count <= 1;
}

/* Sorted. Whatever is not here is tried as arithmetic. */
static const struct family {
    const char *opcode;
    decode_function *decode;
} families[] = {
    {"activemask", decode_active_mask},
    {"alloca", decode_stack},
    {"applypriority", decode_hint},
    {"atom", decode_atomic},
    {"bar", decode_barrier},
    {"barrier", decode_barrier},
    {"brkpt", decode_exit},
    {"call", decode_call},
    {"clusterlaunchcontrol", decode_launch_control},
    {"cp", decode_copy},
    {"createpolicy", decode_policy},
    {"cvta", decode_window},
    {"discard", decode_hint},
    {"elect", decode_exchange},
    {"exit", decode_exit},
    {"fence", decode_fence},
    {"getctarank", decode_window},
    {"griddepcontrol", decode_grid_dependency},
    {"isspacep", decode_window},
    {"ld", decode_load},
    {"ldmatrix", decode_matrix_move},
    {"ldu", decode_load},
    {"mapa", decode_window},
    {"match", decode_exchange},
    {"mbarrier", decode_mbarrier},
    {"membar", decode_fence},
    {"mma", decode_mma},
    {"movmatrix", decode_mma},
    {"nanosleep", decode_hint},
    {"pmevent", decode_hint},
    {"prefetch", decode_hint},
    {"prefetchu", decode_hint},
    {"red", decode_atomic},
    {"redux", decode_exchange},
    {"setmaxnreg", decode_set_registers},
    {"shfl", decode_exchange},
    {"st", decode_store},
    {"stackrestore", decode_stack},
    {"stacksave", decode_stack},
    {"stmatrix", decode_matrix_move},
    {"suld", decode_texture},
    {"suq", decode_opaque},
    {"sust", decode_texture},
    {"tcgen05", decode_tcgen05},
    {"tensormap", decode_tensor_map},
    {"tex", decode_texture},
    {"tld4", decode_texture},
    {"trap", decode_exit},
    {"txq", decode_opaque},
    {"vote", decode_exchange},
    {"wgmma", decode_wgmma},
    {"wmma", decode_wmma},
};

static int by_opcode(const void *opcode, const void *family)
{
    return strcmp(opcode, ((const struct family *)family)->opcode);
}

void begin_insn(struct decoder *decoder, const struct ptx_insn *ptx, enum op op)
{
    decoder->ptx = ptx;
    decoder->malformed = false;
    decoder->insn = (struct insn){.ptx = ptx, .op = op, .guard = NONE};
    if (ptx && ptx->guard && ptx->guard->kind == PTX_REGISTER) {
        decoder->insn.guard = decoder->first_register + ptx->guard->index;
        decoder->insn.negate_guard = ptx->guard->negated;
    }
}

void finish_insn(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->results = ARENA_NEW(decoder->arena, uint32_t, insn->result_count + insn->source_count);
    insn->sources = insn->results + insn->result_count;
    memcpy(insn->results, decoder->results, insn->result_count * sizeof *insn->results);
    memcpy(insn->sources, decoder->sources, insn->source_count * sizeof *insn->sources);
    decoder->code->uses[insn->op] = true;
    *LIST_PUSH(decoder->arena, decoder->code->insns) = *insn;
}

void decode_insn(struct decoder *decoder, const struct ptx_insn *ptx)
{
    const struct family *family =
        bsearch(ptx->mnemonic->opcode, families, COUNT_OF(families), sizeof *families, by_opcode);
    begin_insn(decoder, ptx, OP_UNMODELLED);
    bool modelled = (family ? family->decode : decode_arithmetic)(decoder) && !decoder->malformed;
    if (!modelled) {
        begin_insn(decoder, ptx, OP_UNMODELLED);
        if (!decoder->code->unmodelled)
            decoder->code->unmodelled = ptx->mnemonic->text;
    }
    if (decoder->insn.op != OP_LINK)
        finish_insn(decoder);
}
