/* Decodes what threads do together: barriers, shuffles and votes, and tensor-core arithmetic. */
#include "engine/ir/decode/decoder.h"

#include <string.h>

/* Sources: member mask; value, then the lane and clamp of a shuffle. `number`: bits of the value, 0 if signed. */
bool decode_exchange(struct decoder *decoder)
{
    static const struct {
        const char *opcode, *modifier;
        uint32_t data_operands;
    } forms[] = {
        [SHUFFLE_UP] = {"shfl", "up", 3},
        [SHUFFLE_DOWN] = {"shfl", "down", 3},
        [SHUFFLE_BUTTERFLY] = {"shfl", "bfly", 3},
        [SHUFFLE_INDEX] = {"shfl", "idx", 3},
        [VOTE_ALL] = {"vote", "all", 1},
        [VOTE_ANY] = {"vote", "any", 1},
        [VOTE_UNIFORM] = {"vote", "uni", 1},
        [VOTE_BALLOT] = {"vote", "ballot", 1},
        [MATCH_ANY] = {"match", "any", 1},
        [MATCH_ALL] = {"match", "all", 1},
        [REDUCE_ADD] = {"redux", "add", 1},
        [REDUCE_MIN] = {"redux", "min", 1},
        [REDUCE_MAX] = {"redux", "max", 1},
        [REDUCE_AND] = {"redux", "and", 1},
        [REDUCE_OR] = {"redux", "or", 1},
        [REDUCE_XOR] = {"redux", "xor", 1},
        [ELECT] = {"elect", "sync", 0},
    };
    struct insn *insn = &decoder->insn;
    const struct ptx_mnemonic *mnemonic = decoder->ptx->mnemonic;
    size_t form = 0;
    while (form < COUNT_OF(forms) &&
           !(strcmp(mnemonic->opcode, forms[form].opcode) == 0 && has(decoder, forms[form].modifier)))
        form++;
    if (form == COUNT_OF(forms) || !has(decoder, "sync"))
        return false;
    insn->op = OP_EXCHANGE;
    insn->variant = (uint8_t)form;
    insn->number = mnemonic->types[0] == PTX_S32 ? 0 : ptx_type_bits(mnemonic->types[0]);
    add_result(decoder, operand_at(decoder, 0));
    if (insn->result_count == 1)
        push_result(decoder, NONE);
    add_source(decoder, operand_at(decoder, 1 + forms[form].data_operands), PTX_B32);
    end_control(decoder);
    for (uint32_t i = 1; i <= forms[form].data_operands; i++)
        add_source(decoder, operand_at(decoder, i), PTX_B32);
    return insn->result_count == 2 && insn->source_count == 1 + forms[form].data_operands;
}

/* Sources of a block barrier: its number, its thread count or 0; the predicate of a reduction. */
bool decode_barrier(struct decoder *decoder)
{
    static const char *const kinds[] = {[BARRIER_SYNC] = "sync",
                                        [BARRIER_ARRIVE] = "arrive",
                                        [BARRIER_COUNT] = "popc",
                                        [BARRIER_AND] = "and",
                                        [BARRIER_OR] = "or"};
    struct insn *insn = &decoder->insn;
    if (has(decoder, "cluster")) {
        insn->op = has(decoder, "wait") ? OP_CLUSTER_WAIT : OP_CLUSTER_ARRIVE;
        insn->memory.releases = !has(decoder, "relaxed");
        decoder->code->relaxes_cluster_barrier |= !insn->memory.releases;
        return true;
    }
    if (has(decoder, "warp")) {
        insn->op = OP_WARP_SYNC;
        insn->variant = JUST_SYNC;
        add_source(decoder, operand_at(decoder, 0), PTX_B32);
        end_control(decoder);
        return insn->source_count == 1;
    }
    int kind = modifier_among(decoder, kinds, COUNT_OF(kinds));
    bool reduces = kind >= BARRIER_COUNT;
    insn->op = OP_BARRIER;
    insn->variant = (uint8_t)kind;
    /* Its lanes are gathered by the barrier itself, which then checks that they came the same way. */
    insn->number = strcmp(decoder->ptx->mnemonic->opcode, "bar") == 0 || has(decoder, "aligned");
    uint32_t at = 0;
    if (reduces)
        add_result(decoder, operand_at(decoder, at++));
    add_source(decoder, operand_at(decoder, at++), PTX_U32);
    if (at + reduces < decoder->ptx->operand_count)
        add_source(decoder, operand_at(decoder, at++), PTX_U32);
    else
        push_source(decoder, literal(decoder, 0));
    end_control(decoder);
    if (reduces)
        add_source(decoder, operand_at(decoder, at), PTX_PRED);
    return kind >= 0 && insn->result_count == reduces && insn->source_count == 2 + reduces;
}

/* The warp is gathered apart from the arithmetic, so that a slice can leave that out. */
static void converge_first(struct decoder *decoder)
{
    struct insn *gather = emit_helper(decoder, OP_CONVERGE, NONE, NONE);
    gather->aligned = true;
    gather->guard = decoder->insn.guard;
    gather->negate_guard = decoder->insn.negate_guard;
}

bool decode_mma(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    if (!mma_decode(decoder->ptx, &insn->mma))
        return false;
    insn->op = OP_MMA;
    add_result(decoder, operand_at(decoder, 0));
    for (uint32_t i = 1; i < decoder->ptx->operand_count; i++)
        add_source(decoder, operand_at(decoder, i), insn->mma.accumulator_type);
    converge_first(decoder);
    return insn->result_count == insn->mma.result_count && insn->source_count == insn->mma.source_count;
}

/* Sources: the descriptors of A and B, scale-d; A's registers, the metadata, the accumulators. */
static bool decode_wgmma_product(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    const struct wgmma_op *op = &insn->wgmma;
    if (!wgmma_decode(decoder->ptx, &insn->wgmma))
        return false;
    insn->op = OP_WGMMA;
    add_result(decoder, operand_at(decoder, 0));
    if (op->a_register_count)
        push_source(decoder, literal(decoder, 0));
    else
        add_source(decoder, operand_at(decoder, 1), PTX_B64);
    add_source(decoder, operand_at(decoder, 2), PTX_B64);
    add_source(decoder, operand_at(decoder, op->scale_d_operand), PTX_PRED);
    end_control(decoder);
    if (op->a_register_count)
        add_source(decoder, operand_at(decoder, 1), PTX_B32);
    if (op->metadata_operand)
        add_source(decoder, operand_at(decoder, op->metadata_operand), PTX_B32);
    add_source(decoder, operand_at(decoder, 0), PTX_B32);
    for (uint32_t i = 0; i < insn->result_count; i++)
        decoder->malformed |= decoder->results[i] == NONE;
    return insn->result_count == op->accumulator_count && insn->control_count == 3 &&
           insn->source_count == 3 + op->a_register_count + !!op->metadata_operand + op->accumulator_count;
}

bool decode_wgmma(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->aligned = true;
    if (has(decoder, "mma_async"))
        return decode_wgmma_product(decoder);
    insn->op = has(decoder, "fence") ? OP_WGMMA_FENCE : has(decoder, "commit_group") ? OP_WGMMA_COMMIT : OP_WGMMA_WAIT;
    if (insn->op == OP_WGMMA_WAIT)
        insn->number = immediate_at(decoder, 0);
    return true;
}
