/* wgmma. Its four warps meet at the instruction, and the last to come runs it for all of them. */
#include "engine/interp/memory/chunks.h"

#include <string.h>

enum { A_DESCRIPTOR, B_DESCRIPTOR, SCALE_D, FIRST_DATA };

struct product {
    struct warp *warps; /* the warpgroup */
    const struct step *step;
    const struct wgmma_op *op;

    struct wgmma_operands operands;
    uint32_t unknown;
    const struct causes *causes;
};

static void note_chunk(struct product *product, struct access *access, uint32_t address)
{
    struct cluster *cluster = access->warp->cluster;
    struct datum datum;
    memory_read(access, address, WGMMA_CHUNK_BYTES, &datum);
    product->unknown |= datum.unknown;
    if (!cluster->follows_taint)
        return;
    if (!cluster->operand_taint)
        cluster->operand_taint = ARENA_NEW(&cluster->arena, uint8_t, cluster->state->shared_end);
    for (unsigned i = 0; i < WGMMA_CHUNK_BYTES; i++)
        cluster->operand_taint[address + i] = datum.suspect >> i & 1 ? datum.taint[i] : 0;
    product->causes = causes_pool(product->causes, datum.causes);
}

/* `part` is a warp, for its rows of A, or WARPGROUP_WARPS for B. */
static void read_operand(struct product *product, unsigned part)
{
    const bool is_b = part == WARPGROUP_WARPS;
    struct warp *warp = &product->warps[is_b ? 0 : part];
    const struct step *step = product->step;
    const struct chunk_key key = {is_b ? product->operands.b_descriptor : product->operands.a_descriptor, part,
                                  step->site};
    const struct chunk_set *set = chunks_recall(warp->cluster, key);
    const bool takes_values = step->with_data && warp->cluster->observer;
    uint32_t chunks[WGMMA_MAX_CHUNKS];
    size_t count = 0;
    if (!set || takes_values)
        count = is_b ? wgmma_b_chunks(product->op, key.descriptor, chunks)
                     : wgmma_a_chunks(product->op, key.descriptor, part, chunks);
    set = set ? set : chunks_remember(warp->cluster, key, chunks, count);

    struct reg *base = reg_scratch(warp, 0);
    struct access access;
    reg_fill(base, set->highest, PROVENANCE_NONE);
    access_begin_at(&access, warp, step, base, (struct address_form){.space = PTX_SHARED}, 1, ROLE_READ,
                    WGMMA_CHUNK_BYTES, 1);
    access.performer = is_b ? BY_WGMMA_WARPGROUP : BY_WGMMA_WARP;
    if (!set->count || !access_next(&access) || !warp->cluster->observer)
        return;
    access_lane(&access, 0);
    warp->cluster->steps_run += set->count / WARP_LANES;
    if (!takes_values)
        chunks_touch(&access, set);
    for (size_t i = 0; takes_values && i < count; i++)
        note_chunk(product, &access, chunks[i]);
}

static void gather_registers(struct product *product)
{
    const struct step *step = product->step;
    unsigned first_accumulator = step->source_count - step->result_count;
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++) {
        struct warp *warp = &product->warps[w];
        for (unsigned i = FIRST_DATA; i < (product->operands.scale_d ? step->source_count : first_accumulator); i++) {
            const struct reg *source = source_of(warp, step, i);
            product->unknown |= source->unknown;
            if (source->suspect)
                product->causes = causes_pool(product->causes, taint_pooled_causes(source, ALL_LANES));
        }
        for (unsigned i = 0; i < product->op->a_register_count; i++)
            product->operands.a[w][i] = &source_of(warp, step, FIRST_DATA + i)->value;
        if (product->op->metadata_operand) {
            const struct reg *metadata = source_of(warp, step, first_accumulator - 1);
            product->operands.metadata[w] = &metadata->value;
            /* Only some lanes hold it. */
            taint_use(warp, step, 0, causes_flagged(taint_causes(metadata, ALL_LANES), CAUSE_UNSURE, 0), USE_OPERAND);
        }
        for (unsigned i = 0; i < step->result_count; i++)
            product->operands.accumulators[w][i] = &warp->regs[step->results[i]].value;
    }
}

static void spread_taint(struct product *product)
{
    const struct step *step = product->step;
    struct cluster *cluster = product->warps->cluster;
    struct wgmma_operands masks = product->operands;
    struct lanes a_masks[WARPGROUP_WARPS][4], clean = {0};
    masks.shared = cluster->operand_taint;
    masks.shared_bytes = masks.shared ? masks.shared_bytes : 0;
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++) {
        for (unsigned i = 0; i < product->op->a_register_count; i++) {
            taint_bits(source_of(&product->warps[w], step, FIRST_DATA + i), &a_masks[w][i]);
            masks.a[w][i] = &a_masks[w][i];
        }
        masks.metadata[w] = &clean;
        for (unsigned i = 0; i < step->result_count; i++) {
            struct reg *reg = &product->warps[w].regs[step->results[i]];
            reg->taint = reg->taint ? reg->taint : ARENA_NEW(&cluster->arena, struct taint, 1);
            FOR_LANES (lane, ~reg->suspect)
                reg->taint->bits.at[lane] = 0;
            masks.accumulators[w][i] = &reg->taint->bits;
        }
    }
    wgmma_taint(product->op, &masks);
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++)
        for (unsigned i = 0; i < step->result_count; i++)
            taint_from_bits(&product->warps[w].regs[step->results[i]], masks.accumulators[w][i], product->causes);
}

static void multiply(struct warp *warps, const struct step *step)
{
    struct cluster *cluster = warps->cluster;
    struct product product;
    product.warps = warps;
    product.step = step;
    product.op = &step->insn->wgmma;

    product.unknown = step->with_data ? 0 : ALL_LANES;
    product.causes = NULL;
    product.operands.shared = warps->cta->shared.value;
    product.operands.shared_bytes = cluster->state->shared_end;
    product.operands.a_descriptor = source_of(warps, step, A_DESCRIPTOR)->value.at[0];
    product.operands.b_descriptor = source_of(warps, step, B_DESCRIPTOR)->value.at[0];
    product.operands.scale_d = source_of(warps, step, SCALE_D)->value.at[0] & 1;

    for (unsigned part = product.op->a_register_count ? WARPGROUP_WARPS : 0; part <= WARPGROUP_WARPS; part++)
        read_operand(&product, part);
    if (step->with_data)
        gather_registers(&product);
    if (!product.unknown)
        wgmma_run(product.op, &product.operands);
    if (product.causes)
        spread_taint(&product);
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++)
        for (unsigned i = 0; i < step->result_count; i++) {
            struct reg *reg = &warps[w].regs[step->results[i]];
            reg->unknown = product.unknown ? ALL_LANES : 0;
            reg->suspect = product.causes ? reg->suspect : 0;
            reg->flight = warps[w].flights;
            reg->uniform = reg->rooted = false;
        }
}

void exec_wgmma(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct cta *cta = warp->cta;
    uint32_t first = (uint32_t)(warp - cta->warps) & -WARPGROUP_WARPS;
    if (!warp_controls_known(warp, step, mask))
        return;
    exec_announced(warp, step, mask);
    warp->flights++;
    warp->wgmma_site = step->site;
    warp_suspend(warp, mask, AT_WARPGROUP, warp->pc, step, step->site);
    for (uint32_t w = first; w < first + WARPGROUP_WARPS; w++)
        if (w >= warp->cluster->state->block_warps || !warp_lanes_in(&cta->warps[w], AT_WARPGROUP) ||
            cta->warps[w].wgmma_site != step->site)
            return;
    multiply(&cta->warps[first], step);
    for (uint32_t w = first; w < first + WARPGROUP_WARPS; w++) {
        uint32_t lanes = warp_wake(&cta->warps[w], AT_WARPGROUP, step->site);
        announce_lanes(&cta->warps[w], EVENT_WGMMA_STARTED, step, lanes);
    }
}
