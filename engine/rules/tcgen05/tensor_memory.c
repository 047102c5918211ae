/* tensor-memory: columns are used outside their allocation or its lifetime, or a tcgen05 instruction cannot be right.
 */
#include "engine/rules/tcgen05/checks.h"

#include <string.h>

enum misuse { NOT_HELD, UNORDERED, IN_FLIGHT, LEAKED, RELINQUISHED, GROWS, FOREIGN_LANES, NOT_UNIFORM, ILLEGAL };

static struct pending_finding *begin(struct cluster_record *cluster, const struct event *event, enum misuse misuse,
                                     const char *label)
{
    return finding_event(cluster, event, RULE_TENSOR_MEMORY, misuse, label);
}

static const char *instruction(struct pending_finding *finding, const struct event *event)
{
    return words_instruction(finding, event->step->insn);
}

static void report_not_held(struct cluster_record *cluster, const struct block_columns *block,
                            const struct event *event)
{
    const struct tmem_tile *tile = event->columns.tile;
    const unsigned unit = first_lane(tmem_units(tile) & ~event->columns.held_units),
                   last = tile->column + tile->columns - 1;
    const bool was_freed = unit < COUNT_OF(block->freed) && block->freed[unit].time;
    struct pending_finding *finding =
        begin(cluster, event, NOT_HELD, event->columns.use == COLUMNS_FREED ? "freed" : "accessed");
    if (!finding)
        return;
    if (was_freed || block->last_allocation.time)
        finding_site(finding, was_freed ? block->freed[unit] : block->last_allocation,
                     was_freed ? "freed before" : "allocated");
    finding_message(finding, "%s names columns %u to %u of tensor memory, which %s", instruction(finding, event),
                    tile->column, last,
                    was_freed              ? "have been freed"
                    : last >= TMEM_COLUMNS ? "has 512"
                                           : "its block has not allocated");
    finding_note(finding, "the block holds %d columns",
                 __builtin_popcount(event->columns.held_units) * TMEM_UNIT_COLUMNS);
    finding_help(finding, was_freed ? "free the columns once, after a barrier that follows their last use"
                                    : "allocate a column for each 32-bit element of a row, and count from the address "
                                      "that `tcgen05.alloc` gives");
}

/* A pair's allocation is one act, so either block's part of it will do. */
static void check_allocated_first(struct cluster_record *cluster, const struct tensor_memory *memory,
                                  const struct event *event, const struct actor *actor)
{
    const uint32_t rank = event->columns.rank;
    FOR_LANES (unit, tmem_units(event->columns.tile)) {
        const struct stamp own = memory->blocks[rank].allocated[unit];
        const struct stamp peer =
            insn_of(cluster->state, own.site)->memory.tcgen05.for_pair ? memory->blocks[rank ^ 1].allocated[unit] : own;
        struct pending_finding *finding =
            actor_sees(actor, own.agent, own.time) || actor_sees(actor, peer.agent, peer.time)
                ? NULL
                : begin(cluster, event, UNORDERED, "accessed");
        if (!finding)
            continue;
        finding_site(finding, own, "allocated");
        finding_message(finding, "%s uses tensor memory with nothing ordering it after the allocation",
                        instruction(finding, event));
        finding_help(finding,
                     "synchronise the block after `tcgen05.alloc`, and then read the address from shared memory");
    }
}

static void note_use(struct cluster_record *cluster, struct block_columns *block, struct tile_use new)
{
    for (struct tile_use *use = block->uses.at; use && use < block->uses.at + block->uses.count; use++)
        if (use->stamp.agent == new.stamp.agent &&
            use->writes == new.writes &&memcmp(&use->tile, &new.tile, sizeof new.tile) == 0) {
            use->stamp = new.stamp;
            return;
        }
    *LIST_PUSH(cluster->arena, block->uses) = new;
}

static void free_columns(struct cluster_record *cluster, struct block_columns *block, const struct event *event,
                         const struct actor *actor)
{
    size_t kept = 0;
    for (size_t i = 0; i < block->uses.count; i++) {
        const struct tile_use use = block->uses.at[i];
        if (!tiles_overlap(&use.tile, event->columns.tile)) {
            block->uses.at[kept++] = use;
            continue;
        }
        struct pending_finding *finding =
            actor_sees(actor, use.stamp.agent, use.stamp.time) ? NULL : begin(cluster, event, IN_FLIGHT, "freed");
        if (!finding)
            continue;
        const struct insn *user = insn_of(cluster->state, use.stamp.site);
        finding_site(finding, use.stamp, use.writes ? "still being written" : "still being read");
        finding_message(finding, "tensor memory is freed while %s may still be using it",
                        words_instruction(finding, user));
        finding_help(finding, "%s, and then synchronise with the warp that frees it", tensor_remedy(user));
    }
    block->uses.count = kept;
    block->held_units &= ~tmem_units(event->columns.tile);
    FOR_LANES (unit, tmem_units(event->columns.tile))
        block->freed[unit] = actor->stamp;
}

static void allocate(struct cluster_record *cluster, struct block_columns *block, const struct event *event,
                     struct stamp now)
{
    const uint32_t columns = event->columns.tile->columns;
    struct pending_finding *finding =
        block->relinquished.time ? begin(cluster, event, RELINQUISHED, "allocated") : NULL;
    if (finding) {
        finding_site(finding, block->relinquished, "given up");
        finding_message(finding, "a block allocates tensor memory after it has given up its permit");
        finding_help(finding, "execute `tcgen05.relinquish_alloc_permit` after the block's last allocation");
    }
    finding = block->last_columns && columns > block->last_columns ? begin(cluster, event, GROWS, "allocated") : NULL;
    if (finding) {
        finding_site(finding, block->last_allocation, "allocated before");
        finding_message(
            finding, "a block allocates %u columns of tensor memory after %u, and may never ask for more than before",
            columns, block->last_columns);
        finding_help(finding, "make the largest allocation first, or make one for all");
    }
    block->last_columns = columns;
    block->last_allocation = now;
    block->held_units |= tmem_units(event->columns.tile);
    FOR_LANES (unit, tmem_units(event->columns.tile))
        block->allocated[unit] = now;
}

static void check_columns(struct cluster_record *cluster, struct tensor_memory *memory, const struct event *event)
{
    struct block_columns *block = &memory->blocks[event->columns.rank];
    const struct actor actor = tensor_cores_actor(&cluster->warps[event->warp], event->step, first_lane(event->lanes));
    if (event->columns.use == COLUMNS_ALLOCATED) {
        allocate(cluster, block, event, actor.stamp);
    } else if (tmem_units(event->columns.tile) & ~event->columns.held_units) {
        report_not_held(cluster, block, event);
    } else if (event->columns.use == COLUMNS_FREED) {
        free_columns(cluster, block, event, &actor);
    } else {
        check_allocated_first(cluster, memory, event, &actor);
        note_use(cluster, block,
                 (struct tile_use){*event->columns.tile, actor.stamp, event->columns.use == COLUMNS_WRITTEN});
    }
}

/* DeepGEMM names the first quarter in every warp, and says that the hardware ignores those bits. */
static void check_address(struct cluster_record *cluster, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct lanes *addresses = &cluster_operand(cluster->running, event->warp, event->step, 0)->value;
    const uint32_t address = (uint32_t)addresses->at[first_lane(event->lanes)];
    const uint32_t named = tmem_lane(address + (uint32_t)event->step->insn->memory.tcgen05.offsets[MATRIX_D]);
    const uint32_t number = (uint32_t)(warp - warp->cta->warps), own = number % TMEM_QUARTERS * WARP_LANES;
    bool differs = false;
    FOR_LANES (lane, event->lanes)
        differs |= (uint32_t)addresses->at[lane] != address;
    struct pending_finding *finding = differs ? begin(cluster, event, NOT_UNIFORM, "accessed") : NULL;
    if (finding) {
        finding_message(finding, "the threads of a warp give %s different addresses", instruction(finding, event));
        finding_help(
            finding,
            "give the address of the warp's first lane in all of them: the instruction spreads the lanes itself");
    }
    if (differs || named - own < WARP_LANES)
        return;
    finding =
        finding_begin(cluster, RULE_TENSOR_MEMORY, FOREIGN_LANES, hash_mix(event->step->site, named < WARP_LANES), 1);
    if (!finding)
        return;
    finding->weight = named >= WARP_LANES;
    finding->data.severity = named < WARP_LANES ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding_site_now(finding, warp, event->step->site, first_lane(event->lanes), "accessed");
    finding_message(finding, "warp %u names lane %u of tensor memory, and can reach only lanes %u to %u", number, named,
                    own, own + WARP_LANES - 1);
    finding_help(finding, "put 32 times the warp's index in its block, modulo 4, in the upper 16 bits of the address");
}

static void check_all_freed(struct cluster_record *cluster, const struct tensor_memory *memory)
{
    for (uint32_t rank = 0; rank < cluster->state->cluster_blocks; rank++) {
        const struct block_columns *block = &memory->blocks[rank];
        const struct stamp held =
            block->held_units ? block->allocated[first_lane(block->held_units)] : (struct stamp){0};
        struct pending_finding *finding =
            held.time ? finding_begin(cluster, RULE_TENSOR_MEMORY, LEAKED, held.site, 1) : NULL;
        if (!finding)
            continue;
        finding_site(finding, held, "allocated");
        finding_site(finding,
                     (struct stamp){.site = cluster->warps[held.thread / WARP_LANES].exit_site, .thread = held.thread},
                     "exited");
        finding_message(finding, "a block exits with %d columns of tensor memory still allocated",
                        __builtin_popcount(block->held_units) * TMEM_UNIT_COLUMNS);
        finding_help(finding, "have one warp execute `tcgen05.dealloc` for all of them, on every path to the exit");
    }
}

static void report_illegal(struct cluster_record *cluster, const struct event *event)
{
    struct pending_finding *finding = begin(cluster, event, ILLEGAL, "issued");
    if (!finding)
        return;
    finding_message(finding, "%s is not valid: %s", instruction(finding, event), event->text);
    finding_help(finding, "compare its operands with the tables of the PTX ISA's chapter on tcgen05");
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (!cluster->state->code->uses_tensor_memory || cluster->group->needs_agents)
        return;
    struct tensor_memory *memory = rule_state(cluster, RULE_TENSOR_MEMORY, sizeof *memory);
    if (!memory->blocks)
        *memory =
            (struct tensor_memory){ARENA_NEW(cluster->arena, struct block_columns, cluster->state->cluster_blocks),
                                   ARENA_NEW(cluster->arena, struct warp_fences, cluster->warp_count)};
    if (event->kind == EVENT_END) {
        if (event->is_complete)
            check_all_freed(cluster, memory);
        return;
    }
    const enum op op = event->step->op;
    fences_event(cluster, memory, event);
    if (event->kind == EVENT_COLUMNS)
        check_columns(cluster, memory, event);
    else if (event->kind == EVENT_ILLEGAL && op_is_tcgen05(op))
        report_illegal(cluster, event);
    else if (event->kind == EVENT_INSTRUCTION && (op == OP_TMEM_LOAD || op == OP_TMEM_STORE))
        check_address(cluster, event);
    else if (op == OP_TMEM_RELINQUISH)
        memory->blocks[cluster->warps[event->warp].cta->shared.rank].relinquished = event_stamp(cluster, event);
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)insn;
    return code->uses_tensor_memory;
}

const struct rule tensor_memory = {ON(COLUMNS) | ON(INSTRUCTION) | ON(ILLEGAL) | ON(ACCUMULATOR_READ) | ON(END),
                                   on_event, .on_misuse = tensor_conflict, .heeds = heeds};
