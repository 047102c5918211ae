/* Turns PTX operands into register and constant numbers. */
#include "engine/ir/decode/decoder.h"

#include <stdlib.h>
#include <string.h>

const struct ptx_operand *operand_at(struct decoder *decoder, uint32_t index)
{
    static const struct ptx_operand missing = {.kind = PTX_INTEGER};
    if (index < decoder->ptx->operand_count)
        return &decoder->ptx->operands[index];
    decoder->malformed = true;
    return &missing;
}

bool has(const struct decoder *decoder, const char *modifier)
{
    return ptx_has(decoder->ptx->mnemonic, modifier);
}

int modifier_among(const struct decoder *decoder, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has(decoder, names[i]))
            return (int)i;
    return -1;
}

enum ptx_space space_named(const char *modifier, bool *cluster_wide)
{
    static const struct {
        const char *name;
        enum ptx_space space;
    } spaces[] = {
        {"global", PTX_GLOBAL},    {"shared", PTX_SHARED}, {"shared::cta", PTX_SHARED}, {"shared::cluster", PTX_SHARED},
        {"local", PTX_LOCAL},      {"const", PTX_CONST},   {"param", PTX_PARAM},        {"param::entry", PTX_PARAM},
        {"param::func", PTX_PARAM}};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (modifier[0] == spaces[i].name[0] && strcmp(modifier, spaces[i].name) == 0) {
            *cluster_wide = strcmp(modifier, "shared::cluster") == 0;
            return spaces[i].space;
        }
    return PTX_GENERIC;
}

static uint32_t constant_of(struct decoder *decoder, const struct ptx_variable *variable, uint64_t bits)
{
    struct code *code = decoder->code;
    uint64_t hash = (bits + (variable ? variable->order + 1 : 0) * UINT64_C(7919)) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t *recent = &decoder->recent_constants[(hash >> 40) % CONSTANT_BUCKETS];
    const struct constant *known = &code->constants.at[*recent];
    if (known->unknown || known->variable != variable || known->bits != bits) {
        *recent = (uint32_t)code->constants.count;
        *LIST_PUSH(decoder->arena, code->constants) = (struct constant){.variable = variable, .bits = bits};
    }
    return CONSTANT_FLAG | *recent;
}

uint32_t literal(struct decoder *decoder, uint64_t bits)
{
    return constant_of(decoder, NULL, bits);
}

uint32_t new_register(struct decoder *decoder)
{
    return decoder->code->register_count++;
}

struct insn *emit_helper(struct decoder *decoder, enum op op, uint32_t result, uint32_t source)
{
    uint32_t *operands = ARENA_NEW(decoder->arena, uint32_t, 2);
    operands[0] = result;
    operands[1] = source;
    struct insn *insn = LIST_PUSH(decoder->arena, decoder->code->insns);
    *insn = (struct insn){.ptx = decoder->ptx,
                          .op = op,
                          .guard = NONE,
                          .results = operands,
                          .result_count = result != NONE,
                          .sources = operands + 1,
                          .source_count = source != NONE};
    return insn;
}

static int by_variable(const void *key, const void *element)
{
    uintptr_t other = (uintptr_t)((const struct frame_variable *)element)->variable;
    return ((uintptr_t)key > other) - ((uintptr_t)key < other);
}

const struct frame_slot *frame_slot_of(const struct decoder *decoder, const struct ptx_variable *variable)
{
    if (!variable)
        return NULL;
    const struct frame_variable *found =
        bsearch(variable, decoder->frame, decoder->frame_count, sizeof *decoder->frame, by_variable);
    return found ? &found->slot : NULL;
}

static uint32_t read_special(struct decoder *decoder, const char *name)
{
    /* clang-format off */
    static const struct { const char *name; enum special special; } specials[] = {
        {"%tid", SPECIAL_TID}, {"%ntid", SPECIAL_NTID}, {"%ctaid", SPECIAL_CTAID}, {"%nctaid", SPECIAL_NCTAID},
        {"%laneid", SPECIAL_LANEID}, {"%warpid", SPECIAL_WARPID}, {"%nwarpid", SPECIAL_NWARPID},
        {"%clusterid", SPECIAL_CLUSTERID}, {"%nclusterid", SPECIAL_NCLUSTERID},
        {"%cluster_ctaid", SPECIAL_CLUSTER_CTAID}, {"%cluster_nctaid", SPECIAL_CLUSTER_NCTAID},
        {"%cluster_ctarank", SPECIAL_CLUSTER_CTARANK}, {"%cluster_nctarank", SPECIAL_CLUSTER_NCTARANK},
        {"%is_explicit_cluster", SPECIAL_EXPLICIT_CLUSTER}, {"%smid", SPECIAL_SMID}, {"%nsmid", SPECIAL_NSMID},
        {"%lanemask_eq", SPECIAL_LANEMASK_EQ}, {"%lanemask_lt", SPECIAL_LANEMASK_LT},
        {"%lanemask_le", SPECIAL_LANEMASK_LE}, {"%lanemask_gt", SPECIAL_LANEMASK_GT},
        {"%lanemask_ge", SPECIAL_LANEMASK_GE}, {"%clock", SPECIAL_CLOCK}, {"%clock64", SPECIAL_CLOCK},
        {"%globaltimer", SPECIAL_CLOCK}, {"%globaltimer_lo", SPECIAL_CLOCK}, {"%clock_hi", SPECIAL_CLOCK_HIGH},
        {"%globaltimer_hi", SPECIAL_CLOCK_HIGH}, {"%envreg1", SPECIAL_WORKSPACE_HIGH},
        {"%envreg2", SPECIAL_WORKSPACE_LOW}, {"%dynamic_smem_size", SPECIAL_DYNAMIC_SHARED},
        {"%total_smem_size", SPECIAL_TOTAL_SHARED}, {"%reserved_smem_offset_1", SPECIAL_RESERVED_SHARED},
        {"%gridid", SPECIAL_ZERO},
    };
    /* clang-format on */
    size_t length = strcspn(name, ".");
    uint32_t result = new_register(decoder);
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        if (strncmp(name, specials[i].name, length) != 0 || specials[i].name[length])
            continue;
        struct insn *insn = emit_helper(decoder, OP_SPECIAL, result, NONE);
        insn->variant = specials[i].special;
        insn->number = name[length] && name[length + 1] >= 'x' ? (uint32_t)(name[length + 1] - 'x') % 3 : 0;
        decoder->code->reads_workspace |= insn->variant == SPECIAL_WORKSPACE_LOW;
        decoder->code->uses_reserved_shared |= insn->variant == SPECIAL_RESERVED_SHARED;
        return result;
    }
    emit_helper(decoder, OP_OPAQUE, result, NONE);
    return result;
}

/* With `escapes`, the address is kept in a register, so that the slice cannot tell what reads the variable. */
static uint32_t symbol_value(struct decoder *decoder, const struct ptx_operand *operand, bool escapes)
{
    if (operand->function) {
        take_address(decoder, operand->function);
        return literal(decoder, ptx_function_address(operand->function));
    }
    const struct frame_slot *slot = frame_slot_of(decoder, operand->variable);
    if (!slot)
        return constant_of(decoder, operand->variable, operand->bits);
    uint32_t result = new_register(decoder);
    emit_helper(decoder, OP_FRAME, result, escapes ? slot->token : NONE)->number = slot->offset + operand->bits;
    return result;
}

static uint64_t literal_bits(const struct ptx_operand *operand, enum ptx_type type)
{
    union {
        float value;
        uint32_t bits;
    } single = {.bits = (uint32_t)operand->bits};
    union {
        double value;
        uint64_t bits;
    } wide = {.bits = operand->bits};
    if (operand->kind == PTX_DOUBLE && ptx_type_bits(type) == 32) {
        single.value = (float)wide.value;
        return single.bits;
    }
    if (operand->kind == PTX_SINGLE && type == PTX_F64) {
        wide.value = single.value;
        return wide.bits;
    }
    return type == PTX_PRED ? operand->bits != 0 : operand->bits;
}

static uint32_t negation_of(struct decoder *decoder, uint32_t predicate)
{
    static const char *const modifiers[] = {"pred"};
    static const struct ptx_mnemonic mnemonic = {.text = "not.pred",
                                                 .opcode = "not",
                                                 .modifiers = modifiers,
                                                 .modifier_count = 1,
                                                 .types = {PTX_PRED},
                                                 .type_count = 1};
    static const struct ptx_operand operands[2] = {{.kind = PTX_REGISTER}, {.kind = PTX_REGISTER}};
    static const struct ptx_insn negation = {.mnemonic = &mnemonic, .operands = operands, .operand_count = 2};
    uint32_t result = new_register(decoder);
    decoder->malformed |= !alu_decode(&negation, &emit_helper(decoder, OP_ALU, result, predicate)->alu.op);
    return result;
}

static uint32_t scalar_value(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_type type)
{
    switch (operand->kind) {
    case PTX_REGISTER: {
        uint32_t value = decoder->first_register + operand->index;
        return operand->negated ? negation_of(decoder, value) : value;
    }
    case PTX_SPECIAL:
        return read_special(decoder, operand->name);
    case PTX_INTEGER:
    case PTX_SINGLE:
    case PTX_DOUBLE:
        return literal(decoder, literal_bits(operand, type));
    case PTX_SYMBOL:
        return symbol_value(decoder, operand, true);
    case PTX_SINK:
        return literal(decoder, 0);
    default:
        decoder->malformed = true;
        return UNKNOWN_OPERAND;
    }
}

void push_source(struct decoder *decoder, uint32_t operand)
{
    if (decoder->insn.source_count < MAX_OPERANDS)
        decoder->sources[decoder->insn.source_count++] = operand;
    else
        decoder->malformed = true;
}

void push_result(struct decoder *decoder, uint32_t operand)
{
    if (decoder->insn.result_count < MAX_OPERANDS)
        decoder->results[decoder->insn.result_count++] = operand;
    else
        decoder->malformed = true;
}

void add_typed_sources(struct decoder *decoder, const struct ptx_operand *operand, const uint8_t *types, size_t count)
{
    if (operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR) {
        for (uint32_t i = 0; i < operand->item_count; i++)
            add_typed_sources(decoder, &operand->items[i], types, count);
        return;
    }
    size_t index = decoder->insn.source_count < count ? decoder->insn.source_count : count - 1;
    push_source(decoder, scalar_value(decoder, operand, types[index]));
}

void add_source(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_type type)
{
    uint8_t only = type;
    add_typed_sources(decoder, operand, &only, 1);
}

void add_result(struct decoder *decoder, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR) {
        for (uint32_t i = 0; i < operand->item_count; i++)
            add_result(decoder, &operand->items[i]);
    } else if (operand->kind == PTX_REGISTER) {
        push_result(decoder, decoder->first_register + operand->index);
    } else {
        decoder->malformed |= operand->kind != PTX_SINK;
        push_result(decoder, NONE);
    }
}

void add_address(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_space space, bool cluster_wide)
{
    if (operand->kind != PTX_ADDRESS || !operand->item_count || decoder->insn.source_count >= MAX_ADDRESSES) {
        decoder->malformed = true;
        return;
    }
    const struct ptx_operand *base = &operand->items[0];
    /* A variable's name is an address in its own space, even where the instruction names none. */
    if (space == PTX_GENERIC && base->kind == PTX_SYMBOL && base->variable)
        space = base->variable->space;
    decoder->insn.memory.addresses[decoder->insn.source_count] =
        (struct address_form){.offset = (int64_t)operand->bits, .space = space, .cluster_wide = cluster_wide};
    push_source(decoder,
                base->kind == PTX_SYMBOL ? symbol_value(decoder, base, false) : scalar_value(decoder, base, PTX_U64));
}

void end_control(struct decoder *decoder)
{
    decoder->insn.control_count = decoder->insn.source_count;
}

uint32_t immediate_at(struct decoder *decoder, uint32_t index)
{
    const struct ptx_operand *operand = operand_at(decoder, index);
    decoder->malformed |= operand->kind != PTX_INTEGER;
    return (uint32_t)operand->bits;
}
