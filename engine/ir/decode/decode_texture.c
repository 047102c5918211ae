/*
 * Textures and surfaces touch nothing that a rule watches. In a rehearsal they use their operands and give unknown
 * values. The common forms can be executed too: their sources are the object, the coordinates, and any data.
 */
#include "engine/ir/decode/decoder.h"

#include <string.h>

static void add_registers_of(struct decoder *decoder, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_REGISTER)
        add_source(decoder, operand, PTX_B64);
    for (uint32_t i = 0; i < operand->item_count; i++)
        add_registers_of(decoder, &operand->items[i]);
}

bool decode_opaque(struct decoder *decoder)
{
    decoder->insn.op = OP_OPAQUE;
    add_result(decoder, operand_at(decoder, 0));
    for (uint32_t i = 1; i < decoder->ptx->operand_count; i++)
        add_registers_of(decoder, &decoder->ptx->operands[i]);
    return true;
}

static bool decode_form(const struct decoder *decoder, struct texture_op *op)
{
    static const char *const geometries[] = {"1d", "2d", "3d", "cube", "a1d", "a2d", "acube"}, *const channels[] = {
                                                                                                   "r", "g", "b", "a"};
    static const uint8_t axes[] = {1, 2, 3, 3, 1, 2, 3};
    const struct ptx_mnemonic *mnemonic = decoder->ptx->mnemonic;
    const int geometry = modifier_among(decoder, geometries, COUNT_OF(geometries));
    if (geometry < 0 || !mnemonic->type_count)
        return false;
    *op = (struct texture_op){.axes = axes[geometry],
                              .is_layered = *geometries[geometry] == 'a',
                              .is_cube = strstr(geometries[geometry], "cube")};
    if (*mnemonic->opcode == 's') {
        op->action = strcmp(mnemonic->opcode, "sust") == 0 ? SURFACE_STORE : SURFACE_LOAD;
        op->has_integer_coordinates = true;
        op->element_bytes = (uint8_t)(ptx_type_bits(mnemonic->types[0]) / 8);
        op->elements = has(decoder, "v4") ? 4 : has(decoder, "v2") ? 2 : 1;
        op->if_outside = has(decoder, "clamp") ? ADDRESS_CLAMP : has(decoder, "zero") ? ADDRESS_BORDER : ADDRESS_WRAP;
        return has(decoder, "b") && !op->is_cube && op->element_bytes && op->element_bytes <= sizeof(uint64_t);
    }
    const int channel = modifier_among(decoder, channels, COUNT_OF(channels));
    op->action = channel < 0 ? TEXTURE_FETCH : TEXTURE_GATHER;
    op->channel = channel < 0 ? 0 : (uint8_t)channel;
    op->has_integer_coordinates = mnemonic->types[1] == PTX_S32;
    op->elements = TEXEL_CHANNELS;
    /* With one level, the level of detail and the gradients change nothing. */
    return ptx_type_bits(mnemonic->types[0]) == 32 &&
           decoder->ptx->operand_count == 2U + has(decoder, "level") + 2 * has(decoder, "grad");
}

static uint32_t scalars_in(const struct ptx_operand *operand)
{
    return operand->kind == PTX_VECTOR ? operand->item_count : operand->kind != PTX_PAIR;
}

bool decode_texture(struct decoder *decoder)
{
    struct texture_op op = {0};
    const bool stores = strcmp(decoder->ptx->mnemonic->opcode, "sust") == 0;
    const struct ptx_operand *address = operand_at(decoder, !stores), *data = operand_at(decoder, stores);
    if (!decode_form(decoder, &op) || address->kind != PTX_ADDRESS || address->item_count != 2 ||
        address->items[0].kind == PTX_SYMBOL || scalars_in(&address->items[1]) < (uint32_t)op.axes + op.is_layered ||
        scalars_in(data) != op.elements)
        return !stores && decode_opaque(decoder);
    decoder->insn.op = stores ? OP_SURFACE_STORE : OP_OPAQUE;
    decoder->insn.texture = op;
    add_source(decoder, &address->items[0], PTX_B64);
    for (unsigned i = 0; i < (unsigned)op.axes + op.is_layered; i++)
        add_source(decoder, address->items[1].kind == PTX_VECTOR ? &address->items[1].items[i] : &address->items[1],
                   op.has_integer_coordinates || (op.is_layered && !i) ? PTX_S32 : PTX_F32);
    if (stores)
        add_source(decoder, data, decoder->ptx->mnemonic->types[0]);
    else
        add_result(decoder, data);
    for (uint32_t i = 2; i < decoder->ptx->operand_count; i++)
        add_registers_of(decoder, &decoder->ptx->operands[i]);
    return true;
}
