#include "engine/analysis/replay/replay.h"

#include <string.h>

#include "engine/analysis/replay/arithmetic.h"

enum { FIRST_COORDINATE = 4, MOST_ADDRESSES = 2, MOST_FETCHED_ADDRESSES = 4, MOST_STORED_SPANS = 16 };

struct drifting {
    uint32_t lanes; /* that have a drift */
    bool is_mixed;  /* they may not all have the same */
    bool is_scaled; /* they are as `scaled` says */
    drift_id id, *ids;
    struct scaled_dividend *scaled;
};

struct replay {
    struct block_class *class;
    struct cluster *cluster;
    const struct program *program;
    bool fetches_all, compares_stores;
    struct arena *arena;
    struct drifting *slots; /* warp after warp */

    /* The step in hand. */
    uint32_t warp;
    struct drifting addresses[MOST_ADDRESSES];
    drift_id address_ids[MOST_ADDRESSES][WARP_LANES];
    drift_id box; /* of the address of a tensor copy's box */

    LIST(drift_id) copy_sources;
    /* Where any member has stored, in allocations that are also read. */
    struct byte_span stored[MOST_STORED_SPANS];
    unsigned stored_count;
};

static const struct drifting steady;

struct replay *replay_start(struct block_class *class, struct cluster *cluster, const struct program *program,
                            bool fetches_all, bool compares_stores, struct arena *arena)
{
    struct replay *replay = ARENA_NEW(arena, struct replay, 1);
    size_t warps = (size_t) class->state->block_warps * class->state->cluster_blocks;
    *replay = (struct replay){class,
                              cluster,
                              program,
                              fetches_all,
                              compares_stores,
                              arena,
                              .slots = ARENA_NEW(arena, struct drifting, warps * program->slot_count)};
    return replay;
}

static struct drifting *slot_of(const struct replay *replay, uint32_t warp, uint32_t slot)
{
    return is_register(slot) ? &replay->slots[(size_t)warp * replay->program->slot_count + slot]
                             : (struct drifting *)&steady;
}

static drift_id id_of(const struct drifting *drifting, unsigned lane)
{
    return !(drifting->lanes >> lane & 1) ? 0 : drifting->is_mixed ? drifting->ids[lane] : drifting->id;
}

/* Those of `lanes` that drift as the first does. */
static uint32_t alike(const struct drifting *drifting, uint32_t lanes)
{
    const drift_id id = id_of(drifting, first_lane(lanes));
    lanes &= id ? drifting->lanes : ~drifting->lanes;
    FOR_LANES (lane, id && drifting->is_mixed ? lanes : 0)
        lanes &= ~((uint32_t)(drifting->ids[lane] != id) << lane);
    return lanes;
}

static void pin(struct replay *replay, const struct drifting *drifting, uint32_t lanes)
{
    for (lanes &= drifting->lanes; lanes; lanes &= ~alike(drifting, lanes))
        class_pin(replay->class, id_of(drifting, first_lane(lanes)));
}

/* Before its drift is taken for its own: see struct scaled_dividend. */
static void pin_if_scaled(struct replay *replay, const struct drifting *drifting, uint32_t lanes)
{
    if (drifting->is_scaled && drifting->scaled->dropped_bits)
        pin(replay, drifting, lanes);
}

static void set(struct replay *replay, uint32_t slot, uint32_t lanes, drift_id id)
{
    if (slot == NONE)
        return;
    struct drifting *drifting = slot_of(replay, replay->warp, slot);
    drifting->lanes &= ~lanes;
    if (!id)
        return;
    if (!drifting->lanes) {
        *drifting = (struct drifting){lanes, .id = id, .ids = drifting->ids, .scaled = drifting->scaled};
        return;
    }
    pin_if_scaled(replay, drifting, ALL_LANES);
    drifting->is_scaled = false;
    if (!drifting->is_mixed && drifting->id != id) {
        drifting->ids = drifting->ids ? drifting->ids : ARENA_NEW(replay->arena, drift_id, WARP_LANES);
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            drifting->ids[lane] = drifting->id;
        drifting->is_mixed = true;
    }
    FOR_LANES (lane, drifting->is_mixed ? lanes : 0)
        drifting->ids[lane] = id;
    drifting->lanes |= lanes;
}

/* A copy that a step's results cannot change. */
static struct drifting held(const struct drifting *drifting, drift_id room[WARP_LANES])
{
    struct drifting copy = *drifting;
    if (copy.is_mixed)
        copy.ids = memcpy(room, drifting->ids, WARP_LANES * sizeof *room);
    return copy;
}

/* For a slot in which no lane drifts. */
static void set_scaled(struct replay *replay, uint32_t slot, uint32_t lanes, drift_id id,
                       const struct scaled_dividend *scaled)
{
    struct drifting *drifting = slot_of(replay, replay->warp, slot);
    set(replay, slot, lanes, id);
    if (!drifting->scaled)
        drifting->scaled = ARENA_NEW(replay->arena, struct scaled_dividend, 1);
    *drifting->scaled = *scaled;
    drifting->is_scaled = true;
}

static const struct reg *value_of(const struct replay *replay, uint32_t slot)
{
    return cluster_register(replay->cluster, replay->warp, slot);
}

static void replay_arithmetic(struct replay *replay, const struct step *step, uint32_t lanes)
{
    const struct insn *insn = step->insn;
    struct operation operation = {.class = replay->class, .insn = insn};
    struct drifting sources[ALU_MAX_SOURCES];
    drift_id room[ALU_MAX_SOURCES][WARP_LANES];
    struct scaled_dividend scaled;
    uint32_t unknown = 0, tainted = 0, moving = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        operation.values[i] = value_of(replay, step->sources[i]);
        sources[i] = held(slot_of(replay, replay->warp, step->sources[i]), room[i]);
        sources[i].lanes &= ~operation.values[i]->unknown;
        moving |= sources[i].lanes;
        if (i >= COUNT_OF(operation.scaled))
            pin_if_scaled(replay, &sources[i], lanes);
        unknown |= operation.values[i]->unknown;
        tainted |= operation.values[i]->suspect;
    }
    /* With an unknown operand the others may still decide what is known of the result, and which taint passes. */
    uint32_t decided = insn->alu.ands || insn->alu.ors || insn->alu.shape == SHAPE_SELECTION ? unknown : 0;
    for (unsigned i = 0; i < step->source_count; i++)
        pin(replay, &sources[i], lanes & (insn->alu.shape == SHAPE_SELECTION && i < 2 ? 0 : tainted | decided));
    /* A copy's size is checked as it is computed. */
    if (insn->probe.unit_bytes)
        pin(replay, &sources[insn->probe.source], lanes);
    assert(insn->alu.shape != SHAPE_SELECTION || operation.values[2]);
    unknown = insn->alu.shape == SHAPE_SELECTION ? operation.values[2]->unknown : unknown;
    for (unsigned r = 0; r < step->result_count; r++) {
        set(replay, step->results[r], lanes, 0);
        for (uint32_t left = step->results[r] == NONE ? 0 : lanes & moving & ~unknown; left; left &= ~operation.lanes) {
            operation.lanes = left;
            for (unsigned i = 0; i < step->source_count; i++) {
                operation.drifts[i] = id_of(&sources[i], first_lane(left));
                operation.lanes = alike(&sources[i], operation.lanes);
            }
            for (unsigned i = 0; i < step->source_count && i < COUNT_OF(operation.scaled); i++)
                operation.scaled[i] = sources[i].is_scaled && operation.drifts[i] ? sources[i].scaled : NULL;
            /* A result's room may be that of an operand, which other lanes must not need afterwards. */
            const bool has_room = operation.lanes == left && !slot_of(replay, replay->warp, step->results[r])->lanes;
            operation.scaled_result = has_room ? &scaled : NULL;
            scaled.product = NULL;
            const drift_id id = operation_drift(&operation, r);
            if (scaled.product)
                set_scaled(replay, step->results[r], operation.lanes, id, &scaled);
            else
                set(replay, step->results[r], operation.lanes, id);
        }
    }
}

static drift_id drift_of_special(struct replay *replay, const struct insn *insn)
{
    if (insn->variant == SPECIAL_SMID)
        class_dissolve(replay->class);
    if (insn->variant != SPECIAL_CTAID && insn->variant != SPECIAL_CLUSTERID)
        return 0;
    return drift_add(replay->class, 0, drift_of_axis(replay->class, insn->number),
                     insn->variant == SPECIAL_CTAID ? replay->class->state->launch->cluster[insn->number] : 1);
}

static bool fetches(const struct replay *replay, const struct step *step)
{
    return step->fetches || replay->fetches_all;
}

/* The lanes in which a source is an address in global memory that may drift. What is found there, if it is wanted, is
 * fetched for each member, but only by a plain load. */
static uint32_t free_address_lanes(const struct replay *replay, const struct step *step, unsigned source)
{
    const enum op op = step->op;
    const unsigned addresses = op == OP_COPY || op == OP_BULK_COPY
                                   ? 2
                                   : op == OP_LOAD || op == OP_STORE || op == OP_ATOMIC || op == OP_POLL ||
                                         op == OP_FRAGMENT_LOAD || op == OP_FRAGMENT_STORE;
    if (source >= addresses || (fetches(replay, step) && op != OP_LOAD))
        return 0;
    enum ptx_space space = step->insn->memory.addresses[source].space;
    if (space != PTX_GENERIC && (space != PTX_GLOBAL || !replay->program->code->points_to_parameters))
        return space == PTX_GLOBAL || space == PTX_CONST ? ALL_LANES : 0;
    uint32_t lanes = 0;
    const struct reg *address = value_of(replay, step->sources[source]);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        lanes |= (uint32_t)(address->value.at[lane] - SHARED_WINDOW >= SYNTHETIC_BASE - SHARED_WINDOW) << lane;
    return lanes;
}

/* Keeps the members in which the lanes lie as far apart as in the leader. */
static void keep_together(struct replay *replay, const struct drifting *address, uint32_t lanes)
{
    const drift_id first = id_of(address, first_lane(lanes));
    for (; lanes; lanes &= ~alike(address, lanes))
        class_pin(replay->class, drift_add(replay->class, id_of(address, first_lane(lanes)), first, -1));
}

/* Global addresses may drift, and so may a box's coordinates and what is stored there. All else must not. */
static void replay_effect(struct replay *replay, const struct step *step, uint32_t lanes)
{
    const struct insn *insn = step->insn;
    const bool is_free_box = step->op == OP_TENSOR_COPY && !fetches(replay, step) &&
                             !insn->memory.copy.im2col_offsets && !insn->memory.copy.four_rows;
    for (unsigned i = 0; i < step->source_count && !(is_free_box && i >= FIRST_COORDINATE); i++) {
        const struct drifting *source = slot_of(replay, replay->warp, step->sources[i]);
        if (!(source->lanes & lanes))
            continue;
        const bool is_stored = i >= insn->control_count && step->op != OP_COPY && step->op != OP_BULK_COPY;
        const uint32_t may_drift =
            is_stored && replay->compares_stores ? 0 : free_address_lanes(replay, step, is_stored ? 0 : i);
        pin(replay, source, lanes & ~may_drift & ~value_of(replay, step->sources[i])->unknown);
        if (is_stored || !may_drift)
            continue;
        replay->addresses[i] = held(source, replay->address_ids[i]);
        replay->addresses[i].lanes &= may_drift;
        /* The threads of a collective copy are checked against their neighbours. */
        if (insn->group_lanes)
            keep_together(replay, &replay->addresses[i], lanes);
    }
}

void replay_guard(struct replay *replay, uint32_t warp, uint32_t slot, uint32_t lanes)
{
    pin(replay, slot_of(replay, warp, slot), lanes);
}

/* In recursion a callee's registers lie on its caller's, which are put back without their drifts. */
static bool may_recur(const struct replay *replay, const struct step *call)
{
    const struct program *program = replay->program;
    uint32_t caller = program->code->blocks.at[call->insn->block].function;
    return call->insn->number == NONE ||
           program->routines[call->insn->number].first_slot < program->routines[caller].end_slot;
}

/* Returns whether it hands a source's drift on: a global address is its generic one, and a shuffle only moves lanes. */
static bool carry(struct replay *replay, const struct step *step, uint32_t lanes)
{
    enum { SHUFFLED_VALUE = 1 };
    const struct insn *insn = step->insn;
    const bool is_shuffle = step->op == OP_EXCHANGE && insn->variant <= SHUFFLE_INDEX && lanes == ALL_LANES;
    const bool is_global_window =
        step->op == OP_WINDOW && insn->variant <= WINDOW_FROM_GENERIC && insn->memory.addresses[0].space == PTX_GLOBAL;
    if (!is_shuffle && !is_global_window)
        return false;
    const unsigned carried = is_shuffle ? SHUFFLED_VALUE : 0;
    drift_id room[WARP_LANES];
    const struct drifting source = held(slot_of(replay, replay->warp, step->sources[carried]), room);
    if (is_shuffle) {
        keep_together(replay, &source, lanes);
        for (unsigned i = 0; i < step->source_count; i++)
            pin(replay, slot_of(replay, replay->warp, step->sources[i]), i == carried ? 0 : lanes);
    }
    for (unsigned r = 1; r < step->result_count; r++)
        set(replay, step->results[r], lanes, 0);
    for (; lanes; lanes &= ~alike(&source, lanes))
        set(replay, step->results[0], alike(&source, lanes), id_of(&source, first_lane(lanes)));
    return true;
}

static void replay_moving(struct replay *replay, const struct step *step, uint32_t lanes)
{
    for (unsigned i = 0; i < step->source_count; i++)
        pin_if_scaled(replay, slot_of(replay, replay->warp, step->sources[i]), lanes);
    if (step->op == OP_BYPASS || carry(replay, step, lanes))
        return;
    /* What these leave is unknown, whatever they are given. */
    if (step->op != OP_SMEAR && step->op != OP_OPAQUE && step->op != OP_SURFACE_STORE)
        replay_effect(replay, step, lanes);
    /* An atomic that is held back runs again, and its result may have the slot of its address. */
    for (unsigned r = 0; r < step->result_count; r++)
        set(replay, step->results[r], step->op == OP_ATOMIC ? lanes & ~replay->addresses[0].lanes : lanes, 0);
}

static __attribute__((noinline)) void replay_any(struct replay *replay, const struct step *step, uint32_t lanes,
                                                 bool is_moving)
{
    if (step->op == OP_CALL && may_recur(replay, step))
        class_dissolve(replay->class);
    if (replay->class->is_dissolved)
        cluster_hide_steps(replay->cluster);
    else if (step->op == OP_SPECIAL)
        set(replay, step->results[0], lanes, drift_of_special(replay, step->insn));
    else if (step->op == OP_FORMULA)
        cluster_want_parts(replay->cluster);
    else if (is_moving)
        (step->op == OP_ALU ? replay_arithmetic : replay_moving)(replay, step, lanes);
}

void replay_step(struct replay *replay, uint32_t warp, const struct step *step, uint32_t lanes)
{
    struct drifting *slots = &replay->slots[(size_t)warp * replay->program->slot_count];
    uint32_t moving = 0;
    replay->warp = warp;
    replay->addresses[0].lanes = replay->addresses[1].lanes = replay->box = 0;
    for (size_t i = 0, count = step->source_count; i < count; i++)
        moving |= is_register(step->sources[i]) ? slots[step->sources[i]].lanes : 0;
    if (!(moving & lanes) && step->op != OP_BYPASS)
        for (size_t i = 0, count = step->result_count; i < count; i++)
            if (step->results[i] != NONE)
                slots[step->results[i]].lanes &= ~lanes;
    if (moving & lanes || step->op == OP_SPECIAL || step->op == OP_CALL || replay->class->is_dissolved)
        replay_any(replay, step, lanes, moving & lanes);
}

/* A box may move along an axis as long as it lies wholly within the tensor, and starts on 16 bytes. */
static void move_box(struct replay *replay, const struct event *event)
{
    enum { START_ALIGN = 16 };
    const struct tensor_map *map = event->tensor.map;
    const unsigned lane = first_lane(event->lanes);
    replay->box = 0;
    const struct memory_form *form = &event->step->insn->memory;
    for (unsigned axis = 0; axis < form->copy.rank && !form->copy.four_rows; axis++) {
        uint32_t slot = event->step->sources[FIRST_COORDINATE + axis];
        drift_id id = id_of(slot_of(replay, event->warp, slot), lane);
        int64_t start = (int32_t)value_of(replay, slot)->value.at[lane], pitch_bytes = tensor_pitch_bytes(map, axis);
        int64_t room = pitch_bytes ? (int64_t)map->extents[axis] - map->box[axis] - start : -1;
        if (start < 0 || room < 0 || start + room > INT32_MAX) {
            class_pin(replay->class, id);
            continue;
        }
        class_keep_within(replay->class, id, -start, room);
        replay->box = drift_add(replay->class, replay->box, id, pitch_bytes);
        class_keep_multiples(replay->class, replay->box, START_ALIGN);
    }
}

static const struct drifting *base_of(const struct replay *replay, const struct access *access)
{
    for (unsigned i = 0; i < MOST_ADDRESSES && i < access->step->source_count; i++)
        if (access->base == value_of(replay, access->step->sources[i]))
            return &replay->addresses[i];
    return &steady;
}

drift_id replay_address(const struct replay *replay, const struct access *access, unsigned lane)
{
    return access->step->op == OP_TENSOR_COPY ? (access->performer == BY_BULK_COPY ? replay->box : 0)
                                              : id_of(base_of(replay, access), lane);
}

uint32_t replay_alike(const struct replay *replay, const struct access *access, uint32_t lanes)
{
    return alike(base_of(replay, access), lanes);
}

static void keep_aligned(struct replay *replay, const struct access *access, drift_id id)
{
    /* A fragment's alignment is asked of its base, and not of its pieces. */
    bool is_fragment = access->step->op == OP_FRAGMENT_LOAD || access->step->op == OP_FRAGMENT_STORE;
    uint32_t align = is_fragment ? access->step->insn->memory.fragment.base_align : access->align;
    if (align > 1)
        class_keep_multiples(replay->class, id, align);
}

/* Returns what the members reach. */
static struct byte_span keep_in_bounds(struct replay *replay, const struct access *access, uint32_t lanes, drift_id id)
{
    const struct allocation *allocation = &access->region->allocation;
    struct byte_span span = access_span(access, lanes);
    if (!id)
        return span;
    class_keep_within(replay->class, id, (int64_t)(allocation->base - span.lowest),
                      (int64_t)(allocation->base + allocation->size_bytes - span.end));
    keep_aligned(replay, access, id);
    if (replay->class->is_dissolved)
        return span;
    span.lowest += (uint64_t)replay->class->drifts.at[id].least;
    span.end += (uint64_t)replay->class->drifts.at[id].most;
    cluster_widen_span(access, first_lane(lanes), span.lowest, span.end);
    return span;
}

static void note_stored(struct replay *replay, struct byte_span span)
{
    struct byte_span *nearest = replay->stored;
    uint64_t least_gap = UINT64_MAX;
    for (struct byte_span *other = replay->stored; other < replay->stored + replay->stored_count; other++) {
        uint64_t gap = other->end < span.lowest   ? span.lowest - other->end
                       : span.end < other->lowest ? other->lowest - span.end
                                                  : 0;
        nearest = gap < least_gap ? other : nearest;
        least_gap = gap < least_gap ? gap : least_gap;
    }
    if (least_gap && replay->stored_count < MOST_STORED_SPANS)
        *(nearest = &replay->stored[replay->stored_count++]) = span;
    nearest->lowest = span.lowest < nearest->lowest ? span.lowest : nearest->lowest;
    nearest->end = span.end > nearest->end ? span.end : nearest->end;
}

/* Lanes with one address get one drift. A block that looks up more than a few is cheaper to rehearse. */
static void fetch(struct replay *replay, const struct access *access, uint32_t lanes, drift_id id,
                  struct byte_span span)
{
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    for (unsigned i = 0; i < replay->stored_count; i++)
        if (span.lowest < replay->stored[i].end && replay->stored[i].lowest < span.end)
            class_dissolve(replay->class);
    uint64_t address;
    uint32_t left = id ? lanes : 0;
    for (unsigned count = 0; left && count < MOST_FETCHED_ADDRESSES; count++)
        access_take_alike(access, &left, &address);
    if (left)
        class_pin(replay->class, id);
    for (left = id && !left ? lanes : 0; left;) {
        const uint32_t same = access_take_alike(access, &left, &address);
        for (unsigned r = 0; r < step->result_count; r++)
            if (step->results[r] != NONE)
                set(replay, step->results[r], same,
                    drift_fetch(replay->class, access->region, form, address + r * form->element_bytes, id));
    }
}

static void note_copy_source(struct replay *replay, drift_id id)
{
    size_t at = replay->copy_sources.count;
    while (at && replay->copy_sources.at[at - 1] != id)
        at--;
    if (!at)
        *LIST_PUSH(replay->arena, replay->copy_sources) = id;
}

/* Members that are further past the end of an allocation are as wrong as the leader. */
static void keep_as_bad(struct replay *replay, const struct event *event, uint32_t lanes, drift_id id)
{
    const struct access *access = event->memory.access;
    const struct region *own =
        launch_provenance(replay->class->state, provenance_of(access->base, first_lane(lanes)))->region;
    const bool is_past_end = event->memory.problem == ADDRESS_PAST_ALLOCATION && own && !own->allocation.reservation &&
                             access_span(access, lanes).lowest >= own->allocation.base;
    keep_aligned(replay, access, id);
    if (id && event->memory.problem != ADDRESS_UNALIGNED)
        class_keep_within(replay->class, id, 0, is_past_end ? (int64_t)USER_SPACE_END : 0);
}

static void check_access(struct replay *replay, const struct event *event)
{
    const struct access *access = event->memory.access;
    const bool is_copy = access->step->op == OP_COPY || access->performer == BY_BULK_COPY;
    for (uint32_t left = event->lanes, lanes; left; left &= ~lanes) {
        const drift_id id = replay_address(replay, access, first_lane(left));
        lanes = alike(base_of(replay, access), left);
        if (event->kind == EVENT_BAD_ADDRESS) {
            keep_as_bad(replay, event, lanes, id);
            continue;
        }
        const struct byte_span span = keep_in_bounds(replay, access, lanes, id);
        if (is_copy && access->role == ROLE_READ)
            note_copy_source(replay, id);
        if (access->role != ROLE_WRITE && fetches(replay, access->step))
            fetch(replay, access, lanes, id, span);
        if (access->role >= ROLE_ATOMIC && access->region->tracked)
            note_stored(replay, span);
    }
}

void replay_event(struct replay *replay, const struct event *event)
{
    if (replay->class->is_dissolved)
        return;
    replay->warp = event->warp;
    if (event->kind == EVENT_TENSOR_COPY)
        move_box(replay, event);
    else
        check_access(replay, event);
}

uint64_t replay_digest(const struct replay *replay, uint32_t warp, const uint32_t *slots, size_t count)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct drifting *drifting = slot_of(replay, warp, slots[i]);
        digest = hash_mix(digest, drifting->lanes);
        FOR_LANES (lane, drifting->is_scaled ? drifting->lanes : 0)
            digest = hash_mix(hash_mix(digest, (uint64_t)drifting->scaled->factor),
                              drifting->scaled->dividend.value.at[lane]);
        FOR_LANES (lane, drifting->lanes)
            digest = hash_mix(digest, id_of(drifting, lane));
    }
    return digest;
}

void replay_keep_sources_together(struct replay *replay)
{
    for (size_t i = 1; i < replay->copy_sources.count; i++)
        class_pin(replay->class, drift_add(replay->class, replay->copy_sources.at[i], replay->copy_sources.at[0], -1));
}
