/* Bulk and tensor copies, and st.async. Their bytes move at once, and name the mbarrier or group that covers them.
 */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { DESTINATION, SOURCE, BARRIER, MULTICAST, SIZE, FIRST_COORDINATE = SIZE };
enum { CHUNK_BYTES = 16, TENSOR_ALIGN = 128, MAX_BULK_BYTES = 1 << 24 };

/* One lane's copy to one block. */
struct transfer {
    struct warp *warp;
    const struct step *step;
    unsigned lane, first_lane; /* the latter of those that run the instruction */
    struct access to, from;
    struct mbarrier *barrier;
    struct atomic_op reduction;
    bool reduces;
    const struct tensor_map *map;
    unsigned padded_bits;
    struct reg tensor_base;
    const struct region *tensor; /* where that lies, or NULL */
};

static uint64_t lane_value(const struct transfer *transfer, unsigned source)
{
    return source_of(transfer->warp, transfer->step, source)->value.at[transfer->lane];
}

/* CUTLASS has all lanes of a warp issue the stores of its epilogue. */
static bool repeats_store(const struct transfer *transfer)
{
    const struct step *step = transfer->step;
    bool repeats = HAS_FAST_PATHS && transfer->lane != transfer->first_lane && !transfer->reduces &&
                   !step->insn->memory.copy.has_barrier;
    for (unsigned i = 0; repeats && i < step->source_count; i++)
        repeats = lane_value(transfer, i) == source_of(transfer->warp, step, i)->value.at[transfer->first_lane];
    return repeats;
}

static bool open_side(struct transfer *transfer, struct access *side, unsigned source, uint32_t size_bytes,
                      uint32_t align)
{
    enum role role = source == SOURCE ? ROLE_READ : transfer->reduces ? ROLE_ATOMIC : ROLE_WRITE;
    access_begin(side, transfer->warp, transfer->step, source, 1U << transfer->lane, role, size_bytes, align);
    side->performer = BY_BULK_COPY;
    side->names_barrier = true;
    side->repeats_store = repeats_store(transfer);
    bool admitted = access_next(side);
    access_lane(side, transfer->lane);
    return admitted;
}

/* Says what the copy completes on: its mbarrier, or else its thread's bulk group. */
static void name_completion(struct transfer *transfer)
{
    transfer->to.barrier = transfer->from.barrier = transfer->barrier;
    if (!transfer->barrier)
        announce_lanes(transfer->warp, EVENT_BULK_STORE, transfer->step, 1U << transfer->lane);
}

static void refuse(const struct transfer *transfer, const char *why)
{
    announce_fault(transfer->warp,
                   &(struct event){EVENT_ILLEGAL, .lanes = 1U << transfer->lane, .step = transfer->step, .text = why},
                   FAULT_ILLEGAL_INSTRUCTION, true);
}

static void put_chunk(struct transfer *transfer, uint64_t to, uint32_t size_bytes, const struct datum *datum)
{
    struct datum old;
    if (!transfer->reduces) {
        memory_write(&transfer->to, to, size_bytes, datum);
    } else if (datum) {
        memory_update(&transfer->to, to, size_bytes, &transfer->reduction, datum, datum, &old);
    } else {
        memory_read(&transfer->to, to, size_bytes, NULL);
        memory_put(&transfer->to, to, size_bytes, NULL);
    }
}

static void name_source(struct transfer *transfer, uint64_t to, uint64_t from, uint32_t size_bytes)
{
    if (!transfer->warp->cluster->observer)
        return;
    const struct cta *cta = transfer->from.space == PTX_SHARED ? transfer->from.cta : NULL;
    transfer->to.source = copy_source(from, to);
    if (cta || (transfer->from.region && transfer->from.region->written))
        transfer->to.source = source_as_of_now(transfer->warp, cta, from, size_bytes, transfer->to.source);
}

static void move_bytes(struct transfer *transfer, uint64_t to, uint64_t from, uint32_t size_bytes)
{
    name_source(transfer, to, from, size_bytes);
    transfer->warp->cluster->steps_run += size_bytes / (CHUNK_BYTES * WARP_LANES);
    if (!transfer->step->with_data) {
        memory_read(&transfer->from, from, size_bytes, NULL);
        put_chunk(transfer, to, size_bytes, NULL);
        return;
    }
    if (access_is_direct(&transfer->to) && access_is_direct(&transfer->from) && !transfer->reduces) {
        uint8_t *bytes = memmove(memory_bytes(&transfer->to, to), memory_bytes(&transfer->from, from), size_bytes);
        if (transfer->map && transfer->barrier)
            tensor_convert(transfer->map, bytes, size_bytes);
        return;
    }
    for (uint32_t done = 0, piece; done < size_bytes; done += piece) {
        struct datum datum;
        piece = size_bytes - done < CHUNK_BYTES ? size_bytes - done : CHUNK_BYTES;
        memory_read(&transfer->from, from + done, piece, &datum);
        if (transfer->map && transfer->barrier)
            tensor_convert(transfer->map, datum.value, piece);
        put_chunk(transfer, to + done, piece, &datum);
    }
}

/* Calls `copy` once, or for each block that a multicast names, with its barrier. Then counts the bytes there. */
static void for_each_target(struct transfer *transfer, uint32_t size_bytes, void (*copy)(struct transfer *, void *),
                            void *context)
{
    const struct memory_form *form = &transfer->step->insn->memory;
    struct cluster *cluster = transfer->warp->cluster;
    if (!form->copy.has_barrier) {
        name_completion(transfer);
        copy(transfer, context);
        return;
    }
    struct cta *named;
    const struct mbarrier *own = mbarrier_find(transfer->warp, transfer->step, BARRIER, transfer->lane, &named);
    uint32_t ranks = !own ? 0 : form->copy.multicast ? (uint16_t)lane_value(transfer, MULTICAST) : 1U << named->rank;
    if (form->copy.for_pair && cluster->state->cluster_blocks % 2) {
        refuse(transfer, "it is for a pair of blocks, and its cluster has an odd number");
        return;
    }
    if (ranks >> cluster->state->cluster_blocks) {
        refuse(transfer, "its multicast mask names a block outside the cluster");
        ranks &= (1U << cluster->state->cluster_blocks) - 1;
    }
    FOR_LANES (rank, ranks) {
        struct cta *target = &cluster->ctas[rank];
        /* A pair's copy signals the block that has the parity of the one named. */
        struct cta *signalled = form->copy.for_pair ? &cluster->ctas[(rank & ~1U) | (named->rank & 1)] : target;
        transfer->barrier = mbarrier_at(transfer->warp, transfer->step, 1U << transfer->lane, signalled, own->address);
        if (!transfer->barrier)
            return;
        if (form->copy.multicast) {
            transfer->to.cta = target;
            transfer->to.rank = rank;
        }
        name_completion(transfer);
        copy(transfer, context);
        mbarrier_deliver(transfer->warp, transfer->step, transfer->lane, signalled, transfer->barrier,
                         transfer->to.cta ? transfer->to.rank : rank, size_bytes);
    }
}

static void copy_linear(struct transfer *transfer, void *admitted)
{
    uint64_t to = transfer->to.address.at[transfer->lane], from = transfer->from.address.at[transfer->lane];
    const bool *sides = admitted;
    transfer->to.source = 0;
    /* Its source was admitted before its barrier was known. Where blocks can signal, it matters how long it is read. */
    if (sides[SOURCE] && transfer->from.space == PTX_GLOBAL && transfer->warp->cluster->program->coupled)
        overlay_note(&transfer->from);

    if (sides[DESTINATION] && sides[SOURCE])
        move_bytes(transfer, to, from, transfer->to.size_bytes);
    else if (sides[DESTINATION] && !transfer->reduces)
        memory_write(&transfer->to, to, transfer->to.size_bytes, NULL);
}

void exec_bulk_copy(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct memory_form *form = &step->insn->memory;
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        struct transfer transfer = {
            warp, step, lane, first_lane(mask), .reduces = form->reduces, .reduction = form->atomic};
        uint32_t size_bytes = (uint32_t)lane_value(&transfer, SIZE);
        exec_announced(warp, step, 1U << lane);
        /* The hardware rounds down. A rehearsal fills the rest too, so that the one cause has no other effects. */
        uint32_t counted = size_bytes & -CHUNK_BYTES;
        size_bytes = warp->cluster->state->executing ? counted : size_bytes;
        uint32_t checked = size_bytes < MAX_BULK_BYTES ? size_bytes : MAX_BULK_BYTES;
        bool sides[] = {checked && open_side(&transfer, &transfer.to, DESTINATION, checked, CHUNK_BYTES),
                        checked && open_side(&transfer, &transfer.from, SOURCE, checked, CHUNK_BYTES)};
        if (!warp->cluster->is_skipping)
            for_each_target(&transfer, counted, copy_linear, sides);
        else if (sides[DESTINATION] && transfer.to.space == PTX_GLOBAL)
            put_chunk(&transfer, transfer.to.address.at[lane], checked, NULL);
    }
}

static void fill_outside(struct transfer *transfer, const struct tensor_piece *piece)
{
    struct datum datum = {0};
    tensor_fill(transfer->map, datum.value, CHUNK_BYTES);
    for (uint32_t done = 0; done < piece->size_bytes; done += CHUNK_BYTES)
        memory_write(&transfer->to, piece->shared_address + done,
                     piece->size_bytes - done < CHUNK_BYTES ? piece->size_bytes - done : CHUNK_BYTES, &datum);
}

/* Checks the piece's place in global memory, unless it lies in the region that the last one did. */
static bool open_piece(struct transfer *transfer, struct access *global, const struct tensor_piece *piece)
{
    global->address.at[transfer->lane] = piece->global_address;
    global->size_bytes = tensor_global_bytes(transfer->padded_bits, piece->size_bytes);
    if (global->region && region_holds(global->region, piece->global_address, global->size_bytes)) {
        overlay_note(global);
        return true;
    }
    global->left = 1U << transfer->lane;
    if (access_next(global))
        return true;
    global->region = NULL;
    return false;
}

/* A load leaves sixteen elements packed, and a store packs them from a byte each. */
static void move_padded(struct transfer *transfer, const struct tensor_piece *piece)
{
    const uint32_t packed_bytes = tensor_global_bytes(transfer->padded_bits, CHUNK_BYTES);
    struct datum room = {0}, *datum = transfer->step->with_data ? &room : NULL;
    if (transfer->barrier) {
        name_source(transfer, piece->shared_address, piece->global_address, packed_bytes);
        memory_read(&transfer->from, piece->global_address, packed_bytes, datum);
        memory_write(&transfer->to, piece->shared_address, CHUNK_BYTES, datum);
        return;
    }
    name_source(transfer, piece->global_address, piece->shared_address, CHUNK_BYTES);
    memory_read(&transfer->from, piece->shared_address, CHUNK_BYTES, datum);
    datum_repack(&room, transfer->padded_bits, false, 0);
    memory_write(&transfer->to, piece->global_address, packed_bytes, datum);
}

static void copy_piece(void *context, const struct tensor_piece *piece)
{
    struct transfer *transfer = context;
    bool loads = transfer->barrier != NULL;
    if ((uint64_t)piece->shared_address + piece->size_bytes > transfer->warp->cluster->state->shared_end)
        return;
    transfer->to.source = 0;
    const bool is_open = piece->inside && open_piece(transfer, loads ? &transfer->from : &transfer->to, piece);
    if (is_open && transfer->padded_bits)
        move_padded(transfer, piece);
    else if (is_open)
        move_bytes(transfer, loads ? piece->shared_address : piece->global_address,
                   loads ? piece->global_address : piece->shared_address, piece->size_bytes);
    else if (loads)
        fill_outside(transfer, piece);
    else if (piece->overwritten && transfer->warp->cluster->state->executing && transfer->to.region &&
             region_holds(transfer->to.region, piece->global_address, piece->size_bytes))
        move_bytes(transfer, piece->global_address, piece->shared_address, piece->size_bytes);
}

/* Only the global side of a piece, whose values do not matter. */
static void touch_piece(void *context, const struct tensor_piece *piece)
{
    struct transfer *transfer = context;
    const bool loads = transfer->step->insn->memory.copy.has_barrier;
    if (piece->inside && open_piece(transfer, loads ? &transfer->from : &transfer->to, piece) && !loads)
        put_chunk(transfer, piece->global_address, transfer->to.size_bytes, NULL);
}

/* An execution moves a plain box by whole rows. */
static void move_row(void *context, const struct tensor_piece *row)
{
    const struct transfer *transfer = context;
    const bool loads = transfer->barrier != NULL;
    uint8_t *global = (uint8_t *)(uintptr_t)row->global_address;
    uint8_t *shared = memory_bytes(loads ? &transfer->to : &transfer->from, row->shared_address);
    for (uint32_t at = 0; at < row->size_bytes; at += CHUNK_BYTES) {
        uint8_t *chunk = shared + (int32_t)(((row->shared_address + at) ^ row->flip) - row->shared_address);
        memcpy(loads ? chunk : global + at, loads ? global + at : chunk, CHUNK_BYTES);
    }
    if (loads)
        tensor_convert(transfer->map, shared, row->size_bytes);
}

/* Whether the box is plain, lies in its tensor's allocation, and need not be taken piece by piece. */
static bool is_plain_box(const struct transfer *transfer, const struct tensor_copy *copy, struct tensor_piece *span)
{
    const struct region *region = transfer->tensor;
    const struct cluster *cluster = transfer->warp->cluster;
    const bool needs_pieces =
        cluster->state->executing ? transfer->reduces : transfer->step->with_data || cluster->group->shows_global;
    return HAS_FAST_PATHS && !needs_pieces && region && !region->allocation.freed &&
           tensor_copy_is_plain(transfer->map, copy, span) &&
           region_holds(region, span->global_address, span->size_bytes);
}

/* Only the global side of a box. A plain one, whose `span` is given, is one access if only its bounds matter. */
static bool touch_global_side(struct transfer *transfer, const struct tensor_copy *copy,
                              const struct tensor_piece *span)
{
    const struct region *region = transfer->tensor;
    if (!span || !transfer->step->insn->memory.copy.has_barrier || region->tracked || region->allocation.written ||
        transfer->warp->cluster->group->shows_reads)
        return tensor_copy_walk(transfer->map, copy, touch_piece, transfer);
    touch_piece(transfer, span);
    return true;
}

/* False if the mode is not modelled. */
static bool walk_box(struct transfer *transfer, const struct tensor_copy *copy)
{
    const struct cluster *cluster = transfer->warp->cluster;
    const uint32_t size_bytes = tensor_box_bytes(transfer->map);
    struct tensor_piece span;
    const bool is_plain = is_plain_box(transfer, copy, &span);
    if (cluster->is_skipping)
        return touch_global_side(transfer, copy, is_plain ? &span : NULL);
    if (is_plain && cluster->state->executing) {
        struct tensor_copy by_rows = *copy;
        by_rows.joins_rows = true;
        return !open_piece(transfer, transfer->barrier ? &transfer->from : &transfer->to, &span) ||
               tensor_copy_walk(transfer->map, &by_rows, move_row, transfer);
    }
    if (!is_plain || (copy->shared_address < cluster->shown_rows.end &&
                      cluster->shown_rows.lowest < copy->shared_address + size_bytes))
        return tensor_copy_walk(transfer->map, copy, copy_piece, transfer);
    transfer->to.source = 0;
    if (transfer->barrier)
        memory_write(&transfer->to, copy->shared_address, size_bytes, NULL);
    else
        memory_read(&transfer->from, copy->shared_address, size_bytes, NULL);
    return touch_global_side(transfer, copy, &span);
}

static void copy_box(struct transfer *transfer, void *copy)
{
    if (!transfer->warp->cluster->is_skipping)
        transfer->warp->cluster->steps_run += tensor_box_bytes(transfer->map) / (CHUNK_BYTES * WARP_LANES);

    if (copy && !walk_box(transfer, copy))
        warp_abandon(transfer->warp, transfer->step, "this mode of tensor copy is not modelled");
}

static void copy_tensor(struct transfer *transfer, const struct tensor_map *map)
{
    struct warp *warp = transfer->warp;
    const struct step *step = transfer->step;
    const struct memory_form *form = &step->insn->memory;
    bool loads = form->copy.has_barrier;
    struct access *shared = loads ? &transfer->to : &transfer->from, *global = loads ? &transfer->from : &transfer->to;
    const uint32_t box_bytes = tensor_box_bytes(map) * (form->copy.four_rows ? TENSOR_GATHERED_ROWS : 1);
    const unsigned rank = form->copy.four_rows ? 2 : form->copy.rank;
    struct tensor_copy copy = {.is_store = !loads, .four_rows = form->copy.four_rows, .joins_rows = !step->with_data};
    struct reason why;
    for (unsigned i = 0; i < form->copy.rank; i++)
        copy.coordinates[i] = (int32_t)lane_value(transfer, FIRST_COORDINATE + i);
    for (unsigned i = 0; i < form->copy.im2col_offsets; i++)
        copy.im2col_offsets[i] = (uint16_t)lane_value(transfer, FIRST_COORDINATE + form->copy.rank + i);
    bool admitted = open_side(transfer, shared, loads ? DESTINATION : SOURCE, box_bytes, TENSOR_ALIGN);
    copy.shared_address = (uint32_t)shared->address.at[transfer->lane];
    bool valid = map->rank == rank ? tensor_copy_check(map, &copy, &why)
                                   : reason_set(&why, "it has %u dimensions, and its map has %u", rank, map->rank);
    if (!valid)
        refuse(transfer, why.text);
    if (admitted)
        announce(warp, &(struct event){EVENT_TENSOR_COPY, .lanes = 1U << transfer->lane, .step = step,
                                       .tensor = {map, copy.shared_address}});
    transfer->reduction.keeps_subnormals = !tensor_flushes_subnormals(map);
    reg_fill(&transfer->tensor_base, map->address, provenance_of_pointer(warp, step, map->address));
    transfer->tensor = warp->cluster->state->executing
                           ? cluster_region_at(warp->cluster, map->address)
                           : launch_provenance(warp->cluster->state, provenance_of(&transfer->tensor_base, 0))->region;
    access_begin_at(global, warp, step, &transfer->tensor_base, (struct address_form){.space = PTX_GLOBAL},
                    1U << transfer->lane,
                    loads               ? ROLE_READ
                    : transfer->reduces ? ROLE_ATOMIC
                                        : ROLE_WRITE,
                    1, 1);
    global->performer = BY_BULK_COPY;
    global->repeats_store = shared->repeats_store;
    access_lane(global, transfer->lane);
    global->region = NULL;
    transfer->padded_bits = tensor_padded_bits(map);
    struct tensor_copy *walked = admitted && map->rank == rank ? &copy : NULL;
    if (warp->cluster->is_skipping)
        copy_box(transfer, walked);
    else
        for_each_target(transfer, tensor_global_bytes(transfer->padded_bits, box_bytes), copy_box, walked);
}

void exec_tensor_copy(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct memory_form *form = &step->insn->memory;
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        struct tensor_map map;
        struct reason why;
        struct transfer transfer = {warp, step, lane, first_lane(mask), .reduces = form->reduces, .map = &map};
        if (!map_read(warp, step, form->copy.has_barrier ? SOURCE : DESTINATION, lane, &map))
            return;
        if (form->reduces && !tensor_reduction_check(&map, step->insn->ptx->mnemonic, &why))
            refuse(&transfer, why.text);
        else if (form->reduces &&
                 !atomic_decode(step->insn->ptx->mnemonic, tensor_element_type(&map), &transfer.reduction))
            exec_unmodelled(warp, step, mask);
        else
            copy_tensor(&transfer, &map);
    }
}

void exec_async_store(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct memory_form *form = &step->insn->memory;
    uint32_t size_bytes = form->element_bytes * form->elements;
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        struct transfer transfer = {warp, step, lane, lane, .reduces = form->reduces, .reduction = form->atomic};
        struct datum datum;
        struct cta *target;
        bool admitted = open_side(&transfer, &transfer.to, DESTINATION, size_bytes, size_bytes);
        transfer.barrier = mbarrier_find(warp, step, 1, lane, &target);
        if (!transfer.barrier)
            return;
        name_completion(&transfer);
        datum_from_sources(&datum, warp, step, step->insn->control_count, lane);
        if (admitted)
            put_chunk(&transfer, transfer.to.address.at[lane], size_bytes, step->with_data ? &datum : NULL);
        /* Its completion releases what the thread did before it. */
        announce(warp, &(struct event){EVENT_MBARRIER_ARRIVED, .lanes = 1U << lane, .step = step,
                                       .mbarrier.object = transfer.barrier});
        mbarrier_deliver(warp, step, lane, target, transfer.barrier, transfer.to.cta ? transfer.to.rank : target->rank,
                         size_bytes);
    }
}

void exec_bulk_fill(struct warp *warp, const struct step *step, uint32_t mask)
{
    enum { UNIT_BYTES = 8 };
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        const uint64_t size_bytes = source_of(warp, step, 1)->value.at[lane];
        struct access access;
        if (size_bytes % UNIT_BYTES || size_bytes > MAX_BULK_BYTES) {
            refuse(&(struct transfer){warp, step, lane, .barrier = NULL},
                   "its size is no multiple of 8 bytes, or is above 16 MiB");
            continue;
        }
        access_begin(&access, warp, step, 0, size_bytes ? 1U << lane : 0, ROLE_WRITE, (uint32_t)size_bytes, UNIT_BYTES);
        const bool admitted = access_next(&access);
        for (uint64_t done = 0; admitted && done < size_bytes; done += UNIT_BYTES)
            memory_write(&access, access_lane(&access, lane) + done, UNIT_BYTES, &(struct datum){.unknown = 0});
        warp->cluster->steps_run += size_bytes / (UNIT_BYTES * WARP_LANES);
    }
}
