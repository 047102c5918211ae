/* wgmma. Its four warps meet at the instruction, and the last to come runs it for all of them. */
#include "engine/machine/events.h"
#include "engine/machine/trace.h"

#include <string.h>

enum { A_DESCRIPTOR, B_DESCRIPTOR, SCALE_D, FIRST_DATA };

struct product {
    struct warp *warps; /* the warpgroup */
    const struct step *step;
    const struct wgmma_op *op;
    struct warpgroup *group;
    struct wgmma_operands operands;
    uint32_t unknown;
    const struct causes *causes;
};

static struct warpgroup *warpgroup_of(struct warp *warp)
{
    struct cta *cta = warp->cta;
    if (!cta->warpgroups)
        cta->warpgroups =
            ARENA_NEW(&warp->unit->arena, struct warpgroup, warp->unit->world->block_warps / WARPGROUP_WARPS + 1);
    return &cta->warpgroups[(warp - cta->warps) / WARPGROUP_WARPS];
}

static void note_chunk(struct product *product, struct access *access, uint32_t address)
{
    struct unit *unit = access->warp->unit;
    struct datum datum;
    memory_read(access, address, WGMMA_CHUNK_BYTES, &datum);
    product->unknown |= datum.unknown;
    if (!unit->trace)
        return;
    if (!unit->trace->operand_taint)
        unit->trace->operand_taint = ARENA_NEW(&unit->arena, uint8_t, unit->world->shared_end);
    for (unsigned i = 0; i < WGMMA_CHUNK_BYTES; i++)
        unit->trace->operand_taint[address + i] = datum.suspect >> i & 1 ? datum.taint[i] : 0;
    product->causes = causes_pool(product->causes, datum.causes);
}

/* Reads an operand's chunks with what `warp` knows, or with `known` if that is not NULL. */
static void read_chunks(struct product *product, struct warp *warp, const struct clock *known, const uint32_t *chunks,
                        size_t count)
{
    struct reg *base = reg_scratch(warp, 0);
    struct access access;
    uint32_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = chunks[i] > highest ? chunks[i] : highest;
    reg_fill(base, highest, ORIGIN_NONE);
    access_begin_at(&access, warp, product->step, base, (struct address_form){.space = PTX_SHARED}, 1, ROLE_READ,
                    WGMMA_CHUNK_BYTES, 1);
    access.actor.async_proxy = true;
    access.actor.stamp.agent = (uint16_t)product->group->agent;
    access.actor.stamp.time = warp->wgmma_issued;
    if (!count || !access_next(&access) || warp->unit->world->executing)
        return;
    access_lane(&access, 0);
    if (known)
        access.actor.known = known->at;
    warp->unit->steps_run += count / WARP_LANES;
    if (!product->step->with_data) {
        shadow_read_chunks(&warp->cta->shadow, &access.actor, chunks, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        note_chunk(product, &access, chunks[i]);
}

static void read_operands(struct product *product)
{
    uint32_t chunks[WGMMA_MAX_CHUNKS];
    for (unsigned w = 0; w < WARPGROUP_WARPS && !product->op->a_register_count; w++)
        read_chunks(product, &product->warps[w], NULL, chunks,
                    wgmma_a_chunks(product->op, product->operands.a_descriptor, w, chunks));
    /* Every warp reads all of B, so only what all four know counts. */
    struct warp *warps = product->warps;
    struct clock *common = warps->order ? clock_copy(&warps->unit->clocks, warps->order->clock[0]) : NULL;
    for (unsigned w = 1; common && w < WARPGROUP_WARPS; w++)
        clock_meet(&warps->unit->clocks, common, warps[w].order->clock[0]);
    read_chunks(product, warps, common, chunks, wgmma_b_chunks(product->op, product->operands.b_descriptor, chunks));
    clock_drop(&warps->unit->clocks, common);
}

static void gather_registers(struct product *product)
{
    const struct step *step = product->step;
    unsigned first_accumulator = step->source_count - step->result_count;
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++) {
        struct warp *warp = &product->warps[w];
        for (unsigned i = FIRST_DATA; i < (product->operands.scale_d ? step->source_count : first_accumulator); i++) {
            product->unknown |= source_of(warp, step, i)->unknown;
            product->causes = causes_pool(product->causes, taint_pooled_causes(source_of(warp, step, i), ALL_LANES));
        }
        for (unsigned i = 0; i < product->op->a_register_count; i++)
            product->operands.a[w][i] = &source_of(warp, step, FIRST_DATA + i)->value;
        if (product->op->metadata_operand) {
            const struct reg *metadata = source_of(warp, step, first_accumulator - 1);
            product->operands.metadata[w] = &metadata->value;
            /* Only some lanes hold it. */
            trace_use(warp, step, 0, causes_flagged(taint_causes(metadata, ALL_LANES), CAUSE_UNSURE, 0), USE_OPERAND);
        }
        for (unsigned i = 0; i < step->result_count; i++)
            product->operands.accumulators[w][i] = &warp->regs[step->results[i]].value;
    }
}

static void spread_taint(struct product *product)
{
    const struct step *step = product->step;
    struct unit *unit = product->warps->unit;
    struct wgmma_operands masks = product->operands;
    struct lanes a_masks[WARPGROUP_WARPS][4], clean = {0};
    masks.shared = unit->trace->operand_taint;
    masks.shared_bytes = masks.shared ? masks.shared_bytes : 0;
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++) {
        for (unsigned i = 0; i < product->op->a_register_count; i++) {
            taint_bits(source_of(&product->warps[w], step, FIRST_DATA + i), &a_masks[w][i]);
            masks.a[w][i] = &a_masks[w][i];
        }
        masks.metadata[w] = &clean;
        for (unsigned i = 0; i < step->result_count; i++) {
            struct reg *reg = &product->warps[w].regs[step->results[i]];
            reg->taint = reg->taint ? reg->taint : ARENA_NEW(&unit->arena, struct taint, 1);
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
    struct unit *unit = warps->unit;
    struct product product;
    product.warps = warps;
    product.step = step;
    product.op = &step->insn->wgmma;
    product.group = warpgroup_of(warps);
    product.unknown = step->with_data ? 0 : ALL_LANES;
    product.causes = NULL;
    product.operands.shared = warps->cta->shared.value;
    product.operands.shared_bytes = unit->world->shared_end;
    product.operands.a_descriptor = source_of(warps, step, A_DESCRIPTOR)->value.at[0];
    product.operands.b_descriptor = source_of(warps, step, B_DESCRIPTOR)->value.at[0];
    product.operands.scale_d = source_of(warps, step, SCALE_D)->value.at[0] & 1;
    if (!product.group->agent)
        product.group->agent = unit_new_agent(unit);
    read_operands(&product);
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
            reg->flight = warps[w].wgmma_issued;
            reg->uniform = reg->rooted = false;
        }
}

void exec_wgmma(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct cta *cta = warp->cta;
    uint32_t first = (uint32_t)(warp - cta->warps) & -WARPGROUP_WARPS;
    if (!warp_controls_known(warp, step, mask))
        return;
    if (warp->wgmma_needs_fence || (!warp->wgmma_issued && !warp->wgmma_fenced))
        announce(&(struct incident){INCIDENT_WGMMA_UNFENCED, warp, step, mask, .value = warp->wgmma_issued});
    warp->wgmma_needs_fence = warp->wgmma_fenced = false;
    warp->wgmma_issued++;
    warp->wgmma_site = step->site;
    warp_suspend(warp, mask, AT_WARPGROUP, warp->pc, step, step->site);
    for (uint32_t w = first; w < first + WARPGROUP_WARPS; w++)
        if (w >= warp->unit->world->block_warps || !warp_lanes_in(&cta->warps[w], AT_WARPGROUP) ||
            cta->warps[w].wgmma_site != step->site)
            return;
    multiply(&cta->warps[first], step);
    for (uint32_t w = first; w < first + WARPGROUP_WARPS; w++) {
        uint32_t lanes = warp_wake(&cta->warps[w], AT_WARPGROUP, step->site);
        /* Its operands in registers have been read by then, which lets one thread free a stage for all. */
        if (warp->order && step->insn->wgmma.a_register_count)
            order_release(&warp->unit->clocks, cta->warps[w].order, lanes, &warpgroup_of(warp)->clock);
    }
}

void exec_wgmma_fence(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)step;
    (void)mask;
    warp->wgmma_needs_fence = false;
    warp->wgmma_fenced = true;
}

void exec_wgmma_commit(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)step;
    (void)mask;
    ring_commit(warp, &warp->wgmma_groups, 0, warp->wgmma_issued);
}

void exec_wgmma_wait(struct warp *warp, const struct step *step, uint32_t mask)
{
    uint32_t finished = ring_wait(warp, step, warp->wgmma_groups, 0);
    const struct warpgroup *group = warpgroup_of(warp);
    warp->wgmma_wait_site = step->site + 1;
    if (finished <= warp->wgmma_finished)
        return;
    warp->wgmma_finished = finished;
    if (!warp->order)
        return;
    order_acquire(&warp->unit->clocks, warp->order, mask, group->clock);
    order_learn(&warp->unit->clocks, warp->order, mask, group->agent, finished);
    /* The wait is warp-wide, and the loads that fed the product are over. */
    order_sync_lanes(&warp->unit->clocks, warp->order, mask);
}
