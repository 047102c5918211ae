/* Decodes tcgen05 and cluster launch control. */
#include "engine/ir/decode/decoder.h"

/* An address in tensor memory, as the next source. */
static void add_tensor_address(struct decoder *decoder, uint32_t index, enum tmem_matrix matrix)
{
    const struct ptx_operand *address = operand_at(decoder, index);
    if (address->kind != PTX_ADDRESS || address->item_count != 1) {
        decoder->malformed = true;
        return;
    }
    decoder->insn.memory.tcgen05.offsets[matrix] = (int32_t)address->bits;
    add_source(decoder, address->items, PTX_U32);
}

/* Triton gives a shared address where the text asks for a generic one, so only the low half can count. */
static void add_shared_address(struct decoder *decoder, bool cluster_wide)
{
    add_address(decoder, operand_at(decoder, 0), PTX_SHARED, cluster_wide);
}

/* Sources: the shared word that is to get the address, or that address; the number of columns. */
static bool decode_allocation(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->aligned = true;
    insn->op = has(decoder, "alloc") ? OP_TMEM_ALLOCATE : OP_TMEM_FREE;
    if (insn->op == OP_TMEM_ALLOCATE)
        add_shared_address(decoder, false);
    else
        add_source(decoder, operand_at(decoder, 0), PTX_U32);
    add_source(decoder, operand_at(decoder, 1), PTX_U32);
    end_control(decoder);
    return insn->source_count == 2;
}

/* Sources: address; the data of a store. A load that reduces has one more result, the last. */
static bool decode_move(struct decoder *decoder)
{
    static const char *const shapes[] = {"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"};
    struct insn *insn = &decoder->insn;
    struct tcgen05_op *op = &insn->memory.tcgen05;
    const int shape = modifier_among(decoder, shapes, COUNT_OF(shapes));
    const bool loads = has(decoder, "ld");
    uint32_t at = 0;
    insn->aligned = true;
    insn->op = loads ? OP_TMEM_LOAD : OP_TMEM_STORE;
    op->shape = (uint8_t)shape;
    op->reduces = has(decoder, "red");
    op->packed_bits = has(decoder, loads ? "pack::16b" : "unpack::16b") ? 16 : 0;
    while (loads && at <= op->reduces)
        add_result(decoder, operand_at(decoder, at++));
    add_tensor_address(decoder, at++, MATRIX_D);
    end_control(decoder);
    if (shape == MOVE_16X32BX2)
        insn->number = immediate_at(decoder, at++);
    if (!loads) {
        add_source(decoder, operand_at(decoder, at), PTX_B32);
        classify_store(decoder);
    }
    for (uint32_t i = 0; i < insn->result_count; i++)
        decoder->malformed |= decoder->results[i] == NONE;
    const unsigned registers = loads ? insn->result_count - op->reduces : insn->source_count - 1;
    const unsigned least = shape == MOVE_16X256B ? 4 : shape == MOVE_16X128B ? 2 : 1;
    return shape >= 0 && insn->control_count == 1 && registers >= least && !(registers & (registers - 1));
}

/* Sources: address, then the descriptor of a copy. */
static bool decode_tensor_write(struct decoder *decoder)
{
    static const char *const shapes[] = {"128x256b", "128x128b", "warpx2::02_13", "warpx2::01_23", "32x128b", "4x256b"};
    struct insn *insn = &decoder->insn;
    const int shape = modifier_among(decoder, shapes, COUNT_OF(shapes));
    insn->op = has(decoder, "cp") ? OP_TMEM_COPY : OP_TMEM_SHIFT;
    insn->memory.tcgen05.shape = (uint8_t)(MOVE_128X256B + shape);
    insn->memory.tcgen05.packed_bits = has(decoder, "b4x16_p64") ? 4 : has(decoder, "b6x16_p32") ? 6 : 0;
    add_tensor_address(decoder, 0, MATRIX_D);
    if (insn->op == OP_TMEM_COPY)
        add_source(decoder, operand_at(decoder, 1), PTX_B64);
    end_control(decoder);
    classify_store(decoder);
    return insn->source_count == (insn->op == OP_TMEM_COPY ? 2 : 1) && (shape >= 0 || insn->op == OP_TMEM_SHIFT);
}

static void add_matrix(struct decoder *decoder, bool is_present, uint32_t index, enum tmem_matrix matrix)
{
    if (is_present)
        add_tensor_address(decoder, index, matrix);
    else
        push_source(decoder, literal(decoder, 0));
}

/* Sources: see enum tcgen05_source. */
static bool decode_product(struct decoder *decoder)
{
    static const char *const kinds[] = {"kind::f16",      "kind::tf32", "kind::i8",      "kind::f8f6f4",
                                        "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"};
    struct insn *insn = &decoder->insn;
    struct tcgen05_op *op = &insn->memory.tcgen05;
    const int kind = modifier_among(decoder, kinds, COUNT_OF(kinds));
    insn->op = OP_TMEM_MMA;
    op->kind = (uint8_t)kind;
    op->sparse = has(decoder, "sp");
    op->weight_stationary = has(decoder, "ws");
    op->is_for_sm_103 = ptx_target(decoder->module).arch == 103;
    op->shifts_a = has(decoder, "ashift");
    op->a_in_tmem = operand_at(decoder, 1)->kind == PTX_ADDRESS;
    op->scale_count = scale_count_decode(decoder->ptx->mnemonic);
    const uint32_t descriptor = 3 + op->sparse;
    const bool disables = operand_at(decoder, descriptor + 1)->kind == PTX_VECTOR;
    const uint32_t accumulates = descriptor + 1 + (op->scale_count ? 2 : disables);
    const bool has_last = accumulates + 1 < decoder->ptx->operand_count;

    add_tensor_address(decoder, 0, MATRIX_D);
    if (op->a_in_tmem)
        add_tensor_address(decoder, 1, MATRIX_A);
    else
        add_source(decoder, operand_at(decoder, 1), PTX_B64);
    add_matrix(decoder, op->sparse, 3, MATRIX_METADATA);
    add_matrix(decoder, op->scale_count, descriptor + 1, MATRIX_SCALE_A);
    add_matrix(decoder, op->scale_count, descriptor + 2, MATRIX_SCALE_B);
    add_source(decoder, operand_at(decoder, 2), PTX_B64);
    add_source(decoder, operand_at(decoder, descriptor), PTX_B32);
    add_source(decoder, operand_at(decoder, accumulates), PTX_PRED);
    if (has_last && op->weight_stationary)
        add_source(decoder, operand_at(decoder, accumulates + 1), PTX_B64);
    else
        push_source(decoder, literal(decoder, 0));
    if (has_last && !op->weight_stationary)
        op->d_shift = (uint8_t)immediate_at(decoder, accumulates + 1);
    if (disables)
        add_source(decoder, operand_at(decoder, descriptor + 1), PTX_B32);
    end_control(decoder);
    classify_store(decoder);
    return kind >= 0 && (kind >= KIND_MXF8F6F4) == (op->scale_count != 0) && !(op->weight_stationary && op->for_pair) &&
           insn->source_count == SOURCE_DISABLED_LANES + (disables ? TMEM_QUARTERS << op->for_pair : 0);
}

/* Sources: those of an mbarrier's update, then the blocks that it goes to, or 0 for the one that it names. */
static bool decode_commit(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->op = OP_TMEM_COMMIT;
    insn->variant = has(decoder, "multicast::cluster");
    insn->memory = (struct memory_form){.releases = true, .mbarrier.arrives = true};
    push_result(decoder, NONE);
    add_shared_address(decoder, true);
    push_source(decoder, literal(decoder, 1));
    push_source(decoder, literal(decoder, 0));
    if (insn->variant)
        add_source(decoder, operand_at(decoder, 1), PTX_U16);
    end_control(decoder);
    return insn->source_count == 3 + insn->variant;
}

bool decode_tcgen05(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->memory.tcgen05.for_pair = has(decoder, "cta_group::2");
    decoder->code->uses_tensor_memory = true;
    decoder->code->uses_pairs |= insn->memory.tcgen05.for_pair;
    if (has(decoder, "alloc") || has(decoder, "dealloc"))
        return decode_allocation(decoder);
    if (has(decoder, "ld") || has(decoder, "st"))
        return decode_move(decoder);
    if (has(decoder, "cp") || has(decoder, "shift"))
        return decode_tensor_write(decoder);
    if (has(decoder, "mma"))
        return decode_product(decoder);
    if (has(decoder, "commit"))
        return decode_commit(decoder);
    static const char *const names[] = {"relinquish_alloc_permit", "wait::ld", "wait::st", "fence::before_thread_sync",
                                        "fence::after_thread_sync"};
    static const enum op ops[] = {OP_TMEM_RELINQUISH, OP_TMEM_WAIT_LOADS, OP_TMEM_WAIT_STORES, OP_TMEM_FENCE_BEFORE,
                                  OP_TMEM_FENCE_AFTER};
    const int which = modifier_among(decoder, names, COUNT_OF(names));
    insn->op = which < 0 ? OP_UNMODELLED : ops[which];
    insn->aligned = has(decoder, "aligned");
    return which >= 0;
}

/* Sources of a request: the response's address, the mbarrier. Of a query: the response's two halves. */
bool decode_launch_control(struct decoder *decoder)
{
    static const char *const queries[] = {"get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z",
                                          "get_first_ctaid", "is_canceled"};
    struct insn *insn = &decoder->insn;
    const int query = modifier_among(decoder, queries, COUNT_OF(queries));
    if (has(decoder, "try_cancel")) {
        insn->op = OP_TRY_CANCEL;
        insn->memory.copy.has_barrier = true;
        insn->memory.copy.multicast = has(decoder, "multicast::cluster::all");
        add_nth_address(decoder, 0, 0);
        add_nth_address(decoder, 1, 0);
    } else if (query >= 0) {
        insn->op = OP_QUERY_CANCEL;
        insn->variant = (uint8_t)query;
        add_result(decoder, operand_at(decoder, 0));
        add_source(decoder, operand_at(decoder, 1), PTX_B64);
    }
    end_control(decoder);
    return insn->source_count == 2 && insn->result_count == (query < 0 ? 0 : query == QUERY_BLOCK ? 4 : 1);
}
