/* Sorts a warp's addresses by where they lead, and checks their alignment and bounds. */
#include "engine/interp/memory/access.h"

#include <string.h>

/* Allocations start on such boundaries, so the bytes after one's end and before the next boundary are no one's. */
enum { ALLOCATION_GRANULE = 256 };

VECTOR_CLONES static void add_offset(struct lanes *restrict sum, const struct lanes *restrict base, uint64_t offset,
                                     uint64_t width)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        sum->at[lane] = (base->at[lane] + offset) & width;
}

static void lose_track(struct access *access, uint32_t lanes)
{
    struct cluster *cluster = access->warp->cluster;
    enum ptx_space space = access->form.space;
    cluster_gap(cluster, access->step, "an address depends on unknown data");
    if (access->role < ROLE_ATOMIC)
        return;
    struct region *region = launch_provenance(cluster->state, provenance_of(access->base, first_lane(lanes)))->region;
    if (region)
        region->written = true;
    cluster->group->unsure |= space == PTX_GLOBAL || space == PTX_GENERIC;
    for (uint32_t rank = 0; rank < cluster->state->cluster_blocks && !region; rank++)
        cluster->ctas[rank].shared_unsure |= space == PTX_SHARED || space == PTX_GENERIC;
    if (access->warp->local.state && !region && (space == PTX_LOCAL || space == PTX_GENERIC))
        memset(access->warp->local.state, BYTE_UNKNOWN, (size_t)access->warp->local_stride * WARP_LANES);
}

void access_begin_at(struct access *access, struct warp *warp, const struct step *step, const struct reg *base,
                     struct address_form form, uint32_t mask, enum role role, uint32_t size_bytes, uint32_t align)
{
    access->warp = warp;
    access->step = step;
    access->base = base;
    access->form = form;
    access->role = role;
    access->size_bytes = size_bytes;
    access->align = align;
    access->left = mask & ~base->unknown;
    access->has_one_address = base->uniform || !(mask & (mask - 1));
    access->warp_index = warp->index;
    access->performer = BY_THREAD;
    access->barrier = NULL;
    access->resets = access->names_barrier = access->repeats_store = false;
    access->source = 0;
    access->lane_sources = NULL;
    access->lane_bytes = NULL;
    access->stale = NULL;
    access->replaced = NULL;
    add_offset(&access->address, &base->value, (uint64_t)form.offset,
               form.space == PTX_SHARED ? UINT32_MAX : UINT64_MAX);
    if (mask & base->unknown)
        lose_track(access, mask & base->unknown);
}

void access_begin(struct access *access, struct warp *warp, const struct step *step, unsigned source, uint32_t mask,
                  enum role role, uint32_t size_bytes, uint32_t align)
{
    access_begin_at(access, warp, step, source_of(warp, step, source), step->insn->memory.addresses[source], mask, role,
                    size_bytes, align);
}

uint32_t access_take_alike(const struct access *access, uint32_t *left, uint64_t *address)
{
    uint32_t lanes = 0;
    *address = access->address.at[first_lane(*left)];
    if (HAS_FAST_PATHS && access->has_one_address)
        lanes = *left;
    FOR_LANES (lane, *left & ~lanes)
        lanes |= (uint32_t)(access->address.at[lane] == *address) << lane;
    *left &= ~lanes;
    return lanes;
}

/* The lanes in `mask` for which `(address - low) & bits` is at most `span`. */
VECTOR_CLONES static uint32_t each_within(const struct lanes *addresses, uint32_t mask, uint64_t low, uint64_t bits,
                                          uint64_t span)
{
    uint64_t outside = 0, signs = 0;
    /* As a rule all are, which shows in fewer instructions. */
    if (HAS_FAST_PATHS && mask == ALL_LANES) {
#pragma GCC unroll 8
        for (uint64_t lane = 0; lane < WARP_LANES; lane++)
            signs |= ((addresses->at[lane] - low) & bits) | (span - ((addresses->at[lane] - low) & bits));
        if (signs <= INT64_MAX)
            return mask;
    }
    for (uint64_t lane = 0; lane < WARP_LANES; lane++)
        outside |= (uint64_t)(((addresses->at[lane] - low) & bits) > span) << lane;
    return mask & ~(uint32_t)outside;
}

/* The same for lanes that are in hand, which often have one address. */
static inline uint32_t lanes_within(const struct access *access, uint32_t mask, uint64_t low, uint64_t bits,
                                    uint64_t span)
{
    if (HAS_FAST_PATHS && mask && access->has_one_address)
        return ((access->address.at[first_lane(mask)] - low) & bits) <= span ? mask : 0;
    return each_within(&access->address, mask, low, bits, span);
}

static inline uint32_t lanes_inside(const struct access *access, uint32_t mask, uint64_t base, uint64_t size_bytes)
{
    return size_bytes < access->size_bytes
               ? 0
               : lanes_within(access, mask, base, UINT64_MAX, size_bytes - access->size_bytes);
}

VECTOR_CLONES static uint32_t lanes_of_provenance(const struct reg *base, uint32_t mask, provenance_id provenance)
{
    uint32_t alike = 0;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++)
        alike |= (uint32_t)(base->provenance[lane] == provenance) << lane;
    return mask & alike;
}

/* What a GPU does with an address that it cannot serve, as measured on sm_90. */
static enum gpu_fault fault_of(const struct access *access, enum bad_address problem, uint32_t lanes,
                               const struct region *region)
{
    /* A block's shared memory is granted in such pieces, and device memory is mapped in such pages. */
    enum { SHARED_GRANULE = 128, DEVICE_PAGE_BYTES = 2 << 20 };
    uint32_t granted = (access->warp->cluster->state->shared_end + SHARED_GRANULE - 1) & -SHARED_GRANULE;
    switch (problem) {
    case ADDRESS_UNALIGNED:
        return FAULT_MISALIGNED;
    case ADDRESS_PAST_SHARED:
        return lanes_inside(access, lanes, 0, granted) == lanes ? FAULT_NONE : FAULT_ILLEGAL_ADDRESS;
    case ADDRESS_PAST_ALLOCATION:
        return access->address.at[first_lane(lanes)] - (region->allocation.base - DEVICE_PAGE_BYTES) >
                       region->allocation.size_bytes + 2 * (uint64_t)DEVICE_PAGE_BYTES
                   ? FAULT_ILLEGAL_ADDRESS
                   : FAULT_NONE;
    case ADDRESS_FREED:
    case ADDRESS_PAST_ARRAY:
    case ADDRESS_PAST_PARAMETER:
    case ADDRESS_NOT_FOR_ATOMICS:
        return FAULT_NONE;
    default:
        return FAULT_ILLEGAL_ADDRESS;
    }
}

static void refuse(struct access *access, enum bad_address problem, uint32_t lanes, const struct region *region)
{
    /* Whether the pages round an allocation are mapped depends on the allocator. */
    if (lanes)
        announce_fault(access->warp,
                       &(struct event){EVENT_BAD_ADDRESS, .lanes = lanes, .step = access->step,
                                       .memory = {access, problem, .region = region}},
                       fault_of(access, problem, lanes, region), problem != ADDRESS_PAST_ALLOCATION);
}

/* Narrows the lanes in hand to those in the first one's state space. */
static void select_space(struct access *access)
{
    enum ptx_space named = access->form.space;
    uint64_t window = access->address.at[first_lane(access->mask)] & WINDOW_MASK;
    access->space = named == PTX_CONST ? PTX_GLOBAL : named;
    /* The window of the kernel's parameters lies within global memory (PTX ISA, "Generic Addressing"). */
    if (named == PTX_SHARED || named == PTX_CONST || (named == PTX_GLOBAL && window != PARAM_WINDOW))
        return;
    access->mask = lanes_within(access, access->mask, window, WINDOW_MASK, 0);
    if (window == PARAM_WINDOW)
        access->space = PTX_PARAM;
    else if (named != PTX_GENERIC || window == LOCAL_WINDOW)
        access->space = PTX_LOCAL;
    else
        access->space = window == SHARED_WINDOW ? PTX_SHARED : PTX_GLOBAL;
    /* Shared addresses keep their window until select_block(), which may leave some lanes for a later turn. */
    FOR_LANES (lane, access->space != PTX_GLOBAL && access->space != PTX_SHARED && window ? access->mask : 0)
        access->address.at[lane] &= UINT32_MAX;
    FOR_LANES (lane, access->space == PTX_LOCAL ? access->mask : 0)
        access->address.at[lane] -= LOCAL_START;
}

static void select_block(struct access *access)
{
    struct cluster *cluster = access->warp->cluster;
    uint64_t first = access->address.at[first_lane(access->mask)], kept_bits = UINT32_MAX;
    uint32_t named = shared_rank_of(access->warp, (uint32_t)first);
    access->cta = access->warp->cta;
    if (cluster->state->cluster_blocks > 1) {
        access->mask = lanes_within(access, access->mask, first & ~(uint64_t)OFFSET_MASK, ~(uint64_t)OFFSET_MASK, 0);
        if (named < cluster->state->cluster_blocks) {
            const bool is_own = cluster->state->code->uses_pairs && !access->form.cluster_wide;
            access->cta = is_own ? access->cta : &cluster->ctas[named];
            kept_bits = OFFSET_MASK;
        }
    }
    access->rank = access->cta->rank;
    FOR_LANES (lane, first & ~kept_bits ? access->mask : 0)
        access->address.at[lane] &= kept_bits;
}

static uint32_t admit_shared(struct access *access, provenance_id provenance)
{
    struct cluster *cluster = access->warp->cluster;
    const struct shared_variable *variable = launch_provenance(cluster->state, provenance)->variable;
    uint32_t inside =
        variable ? lanes_inside(access, access->mask, variable->offset, launch_variable_bytes(cluster->state, variable))
                 : 0;
    uint32_t in_block =
        inside == access->mask ? inside : lanes_inside(access, access->mask, 0, cluster->state->shared_end);
    refuse(access, ADDRESS_PAST_SHARED, access->mask & ~in_block, NULL);
    access->past_provenance = variable ? in_block & ~inside : 0;
    return in_block;
}

struct region *cluster_region_at(struct cluster *cluster, uint64_t address)
{
    struct worker *worker = cluster->worker;
    for (unsigned i = 0; i < REGION_CACHE && worker->recent_regions[i]; i++)
        if (region_holds(worker->recent_regions[i], address, 1))
            return worker->recent_regions[i];
    struct region *region = launch_region(cluster->state, address, true);
    if (region && !region->allocation.freed)
        worker->recent_regions[worker->next_recent++ % REGION_CACHE] = region;
    return region;
}

/* A pointer just below an allocation, as for indices from 1, can lie in the allocation before it. */
static bool may_be_biased(const struct provenance *provenance, const struct allocation *to)
{
    enum { MOST_BIAS_BYTES = 64 << 10 };
    return provenance->argument_offset != NONE && !provenance->is_no_end &&
           provenance->pointer > provenance->region->allocation.base &&
           to->base - provenance->pointer <= MOST_BIAS_BYTES;
}

/* A pointer to the end of one allocation, or into a freed one, may be a biased base for another. */
static bool may_lead_elsewhere(const struct provenance *provenance, const struct region *found)
{
    const struct allocation *to = &found->allocation;
    return !to->freed && (provenance->region->allocation.freed || may_be_biased(provenance, to) ||
                          (to->base + to->size_bytes == provenance->pointer && !provenance->is_no_end) ||
                          (to->reservation && to->reservation == provenance->region->allocation.reservation));
}

static bool is_unmapped(struct cluster *cluster, uint64_t address)
{
    enum { SMALLEST_PAGE_BYTES = 4096 };
    uint64_t page = address / SMALLEST_PAGE_BYTES + 1;
    if (cluster->worker->unmapped_page != page && !launch_is_unmapped(cluster->state, address))
        return false;
    cluster->worker->unmapped_page = page;
    return true;
}

/* Narrows the lanes in hand to those that go the way of the first, which is not within its own provenance. */
static uint32_t admit_stray(struct access *access, provenance_id id)
{
    struct cluster *cluster = access->warp->cluster;
    const struct provenance *provenance = launch_provenance(cluster->state, id);
    uint64_t address = access->address.at[first_lane(access->mask)];
    struct region *found = cluster_region_at(cluster, address);
    if (!cluster->state->executing && address < SYNTHETIC_BASE)
        cluster->state->used_bare_address = true;

    /* A GPU does not care which pointer an address came from. */
    bool is_bound = provenance->region && !cluster->state->executing;
    if (found && (is_bound ? may_lead_elsewhere(provenance, found) : !found->allocation.freed) &&
        region_holds(found, address, access->size_bytes)) {
        access->region = found;
        provenance_expose(cluster, id);
        if (is_bound && id < cluster->state->named_provenances &&
            found->allocation.base + found->allocation.size_bytes == provenance->pointer)
            cluster->worker->provenance_uses[id].serves_as_end = true;
        if (is_bound && !provenance->region->allocation.freed && may_be_biased(provenance, &found->allocation) &&
            region_holds(provenance->region, provenance->pointer, 1)) {
            cluster->worker->provenance_uses[id].serves_as_bias = true;
            cluster_gap(cluster, access->step,
                        "a pointer reaches only the allocation after the one that it points into");
        }
        return access->mask = lanes_inside(access, access->mask, found->allocation.base, found->allocation.size_bytes);
    }
    if (!found && !provenance->region && address >= NULL_LIMIT)
        found = cluster_region_at(cluster, address & -(uint64_t)ALLOCATION_GRANULE);
    const struct region *meant = provenance->region ? provenance->region : found;
    if (!provenance->region)
        access->mask =
            lanes_within(access, access->mask, address & -(uint64_t)ALLOCATION_GRANULE, UINT64_MAX,
                         ALLOCATION_GRANULE - 1) &
            (found ? each_within(&access->address, ALL_LANES, address, UINT64_MAX, ALLOCATION_GRANULE) : ALL_LANES);
    enum bad_address kind = !meant                    ? (address < NULL_LIMIT ? ADDRESS_NULL : ADDRESS_UNMAPPED)
                            : meant->allocation.freed ? ADDRESS_FREED
                                                      : ADDRESS_PAST_ALLOCATION;
    /* A pointer that has lost its upper half leads nowhere near its allocation. */
    if (meant && !found && !(address >> 32) && meant->allocation.base >> 32 && is_unmapped(cluster, address))
        kind = ADDRESS_UNMAPPED;
    provenance_expose(cluster, id);
    if (kind != ADDRESS_UNMAPPED || cluster->state->executing || is_unmapped(cluster, address))
        refuse(access, kind, access->mask, meant);
    else
        cluster_gap(cluster, access->step, "an address lies in no allocation that the checker knows of");
    return 0;
}

static void widen(const struct access *access, uint64_t *lowest, uint64_t *end)
{
    FOR_LANES (lane, access->mask & ~(*end ? lanes_inside(access, access->mask, *lowest, *end - *lowest) : 0)) {
        uint64_t address = access->address.at[lane];
        *lowest = !*end || address < *lowest ? address : *lowest;
        *end = address + access->size_bytes > *end ? address + access->size_bytes : *end;
    }
}

static void note_span(struct access *access, provenance_id provenance)
{
    struct provenance_use *use = &access->warp->cluster->worker->provenance_uses[provenance];
    widen(access, &use->lowest, &use->end);
    use->is_read |= access->role != ROLE_WRITE;
    if (access->role >= ROLE_ATOMIC)
        widen(access, &use->written_lowest, &use->written_end);
}

static uint32_t admit_global(struct access *access, provenance_id provenance_index)
{
    const struct launch_state *state = access->warp->cluster->state;
    struct region *region = launch_provenance(state, provenance_index)->region;
    uint32_t inside = region && !region->allocation.freed
                          ? lanes_inside(access, access->mask, region->allocation.base, region->allocation.size_bytes)
                          : 0;
    if (!inside)
        return admit_stray(access, provenance_index);
    access->region = region;
    access->mask = inside;
    if (access->warp->cluster->observer && provenance_index < state->named_provenances)
        note_span(access, provenance_index);
    return inside;
}

static uint32_t admit_parameter(struct access *access)
{
    const struct launch_state *state = access->warp->cluster->state;
    const struct ptx_variable *parameter = state->executing ? NULL : insn_parameter(access->step->insn);
    const uint32_t inside =
        lanes_inside(access, access->mask, parameter ? parameter->param_offset : 0,
                     parameter ? parameter->size_bytes : state->code->functions.at[0].body->param_bytes);
    refuse(access, ADDRESS_PAST_PARAMETER, access->mask & ~inside, NULL);
    return inside;
}

static uint32_t admit_private(struct access *access, provenance_id provenance)
{
    struct warp *warp = access->warp;
    uint32_t inside = 0;
    if (access->space == PTX_PARAM && access->role < ROLE_ATOMIC)
        return admit_parameter(access);
    if (access->role == ROLE_ATOMIC)
        refuse(access, ADDRESS_NOT_FOR_ATOMICS, access->mask, NULL);
    FOR_LANES (lane, access->space == PTX_LOCAL ? access->mask : 0)
        inside |= (uint32_t)local_holds(warp, access->step, lane, access->address.at[lane], access->size_bytes) << lane;
    refuse(access, ADDRESS_PAST_FRAME, access->mask & ~inside, NULL);
    const struct local_array *array = launch_provenance(warp->cluster->state, provenance)->local_array;
    uint32_t past = 0;
    int64_t offset;
    FOR_LANES (lane, array ? inside : 0)
        past |= (uint32_t)access_leaves_array(access, lane, array, &offset) << lane;
    refuse(access, ADDRESS_PAST_ARRAY, past, NULL);
    if (inside != access->mask && access->space == PTX_PARAM)
        cluster_gap(warp->cluster, access->step, "a thread writes to the kernel's arguments");
    return inside;
}

bool access_next(struct access *access)
{
    struct cluster *cluster = access->warp->cluster;
    while (access->left && !cluster->halted) {
        provenance_id provenance = provenance_of(access->base, first_lane(access->left));
        access->mask = !access->base->rooted || access->has_one_address
                           ? access->left
                           : lanes_of_provenance(access->base, access->left, provenance);
        select_space(access);
        uint32_t admitted;
        if (access->space == PTX_SHARED) {
            select_block(access);
            cluster->trail = hash_mix(cluster->trail, (uint64_t)access->step->site << 32 |
                                                          access->address.at[first_lane(access->mask)]);

            admitted = admit_shared(access, provenance);
        } else {
            admitted =
                access->space == PTX_GLOBAL ? admit_global(access, provenance) : admit_private(access, provenance);
        }
        access->left &= ~access->mask;
        if (access->align > 1)
            refuse(access, ADDRESS_UNALIGNED,
                   access->mask & ~lanes_within(access, access->mask, 0, access->align - 1, 0), NULL);
        access->mask = admitted;
        if (!admitted || cluster->halted)
            continue;
        if (access->space == PTX_GLOBAL)
            overlay_note(access);
        else if (access->space == PTX_SHARED)
            access_announce(access, EVENT_SHARED_ACCESS);
        return true;
    }
    return false;
}
