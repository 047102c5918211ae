#include "engine/interp/state.h"

#include <string.h>

enum { WORKSPACE_BYTES = 256, MAX_SYNTHETIC_BYTES = 64 << 20 };
#define MAX_LAUNCH_BYTES (UINT64_C(2) << 30)

/* The functions here that allocate are called with the lock held, and with an escape set. */
static struct region *region_for(struct launch_state *state, struct allocation allocation)
{
    uint64_t key = allocation.base + allocation.freed;
    struct region *region = table_get(&state->regions, key);
    if (!region) {
        region = ARENA_NEW(&state->arena, struct region, 1);
        region->allocation = allocation;
        table_put(&state->regions, &state->arena, key, region);
    }
    return region;
}

static struct region *find_region(struct launch_state *state, uint64_t address)
{
    struct allocation found;
    if (address >= SYNTHETIC_BASE)
        return table_get(&state->regions, address & WINDOW_MASK);
    if (state->workspace && region_holds(state->workspace, address, 1))
        return state->workspace;
    bool plausible = address >= NULL_LIMIT && address < SHARED_WINDOW;
    return plausible && state->device->find(state->device->context, address, &found) ? region_for(state, found) : NULL;
}

static struct region *make_region(struct launch_state *state, uint64_t size_bytes)
{
    uint8_t *bytes = arena_array(&state->arena, size_bytes / 64 + 1, 64);
    uint64_t base = state->executing ? (uintptr_t)bytes : SYNTHETIC_BASE + ((uint64_t)state->regions.count << 32);
    struct region *region = region_for(state, (struct allocation){.base = base, .size_bytes = size_bytes});
    region->own_bytes = bytes;
    return region;
}

static provenance_id add_provenance(struct launch_state *state, struct provenance provenance)
{
    if (state->provenance_count == PROVENANCE_PAGES * PROVENANCES_PER_PAGE)
        return PROVENANCE_NONE;
    struct provenance **page = &state->provenance_pages[state->provenance_count / PROVENANCES_PER_PAGE];
    if (!*page)
        *page = ARENA_NEW(&state->arena, struct provenance, PROVENANCES_PER_PAGE);
    (*page)[state->provenance_count % PROVENANCES_PER_PAGE] = provenance;
    return (provenance_id)state->provenance_count++;
}

struct placement {
    uint64_t address;
    provenance_id provenance;
    bool known;
};

static const struct placement *place_global(struct launch_state *state, const struct ptx_variable *variable);

static uint64_t address_of(void *state, const struct ptx_variable *variable)
{
    return place_global(state, variable)->address;
}

static const struct placement *place_global(struct launch_state *state, const struct ptx_variable *variable)
{
    struct placement *placement = table_get(&state->variables, (uintptr_t)variable);
    if (placement)
        return placement;
    placement = ARENA_NEW(&state->arena, struct placement, 1);
    table_put(&state->variables, &state->arena, (uintptr_t)variable, placement);
    const struct device_view *device = state->device;
    struct region *region = NULL;
    *LIST_PUSH(&state->arena, state->asked_variables) = variable;
    if (device->variable && device->variable(device->context, variable, &placement->address)) {
        region = find_region(state, placement->address);
        if (!region || region->allocation.freed)
            region =
                region_for(state, (struct allocation){.base = placement->address, .size_bytes = variable->size_bytes});
        else
            region->pinned = true;
    } else if (!variable->is_extern && variable->size_bytes <= MAX_SYNTHETIC_BYTES) {
        region = make_region(state, variable->size_bytes);
        placement->address = region->allocation.base;
        ptx_initial_value(variable, region->own_bytes, address_of, state);
    }
    if (region)
        placement->provenance = add_provenance(
            state, (struct provenance){
                       .region = region, .pointer = placement->address, .argument_offset = NONE, .symbol = variable});
    placement->known = placement->provenance != PROVENANCE_NONE;
    return placement;
}

static struct placement place(struct launch_state *state, const struct ptx_variable *variable)
{
    const struct shared_layout *layout = &state->code->layout;
    if (variable->space == PTX_PARAM)
        return (struct placement){PARAM_WINDOW + variable->param_offset, PROVENANCE_NONE, true};
    if (variable->space != PTX_SHARED)
        return *place_global(state, variable);
    for (size_t i = 0; i < layout->count; i++)
        if (layout->variables[i].variable == variable)
            return (struct placement){layout->variables[i].offset, FIRST_SHARED_PROVENANCE + i,
                                      FIRST_SHARED_PROVENANCE + i < state->provenance_count};
    return (struct placement){0};
}

static void find_provenances(struct launch_state *state)
{
    const struct shared_layout *layout = &state->code->layout;
    uint32_t argument_bytes = state->code->functions.at[0].body->param_bytes;
    while (state->provenance_count < FIRST_SHARED_PROVENANCE)
        add_provenance(state, (struct provenance){.argument_offset = NONE});
    for (size_t i = 0; i < layout->count; i++)
        add_provenance(state, (struct provenance){.variable = &layout->variables[i], .argument_offset = NONE});
    state->argument_use = ARENA_NEW(&state->arena, atomic_uchar, argument_bytes);
    state->argument_provenances = ARENA_NEW(&state->arena, provenance_id, argument_bytes / sizeof(uint64_t) + 1);
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= argument_bytes; offset += sizeof(uint64_t)) {
        uint64_t pointer;
        memcpy(&pointer, state->launch->arguments + offset, sizeof pointer);
        struct region *region = pointer < SYNTHETIC_BASE ? find_region(state, pointer) : NULL;
        /* A pointer to the end of an array belongs to it. */
        if (!region && pointer - 1 < SYNTHETIC_BASE && (region = find_region(state, pointer - 1)))
            region->pinned = true;
        if (region)
            state->argument_provenances[offset / sizeof pointer] = add_provenance(
                state, (struct provenance){.region = region, .pointer = pointer, .argument_offset = offset});
    }
}

static void fill_constants(struct launch_state *state)
{
    const struct code *code = state->code;
    const uint32_t ranks = code->uses_pairs ? state->cluster_blocks : 1;
    state->constants = ARENA_NEW(&state->arena, struct reg, ranks * code->constants.count);
    for (size_t i = 0; i < code->constants.count; i++) {
        const struct constant *constant = &code->constants.at[i];
        struct placement base =
            constant->variable ? place(state, constant->variable) : (struct placement){.known = !constant->unknown};
        if (constant->local_array && !state->executing) {
            base.provenance = add_provenance(
                state, (struct provenance){.local_array = constant->local_array, .argument_offset = NONE});
            base.known = base.provenance != PROVENANCE_NONE;
        }
        const bool is_shared = constant->variable && constant->variable->space == PTX_SHARED;
        for (uint32_t rank = 0; rank < ranks; rank++) {
            struct reg *reg = &state->constants[rank * code->constants.count + i];
            reg_fill(reg, base.address + constant->bits + (is_shared ? rank << RANK_SHIFT : 0), base.provenance);
            reg->unknown = base.known ? 0 : ALL_LANES;
        }
    }
}

static void measure_launch(struct launch_state *state)
{
    const struct launch *launch = state->launch;
    const struct shared_layout *layout = &state->code->layout;
    state->block_threads = launch->block[0] * launch->block[1] * launch->block[2];
    state->block_warps = (state->block_threads + WARP_LANES - 1) / WARP_LANES;
    state->cluster_blocks = launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
    state->cluster_count = 1;
    for (unsigned axis = 0; axis < 3; axis++)
        state->cluster_count *= state->clusters[axis] = launch->grid[axis] / launch->cluster[axis];
    uint32_t static_end = layout->reserved_bytes + layout->static_bytes;
    state->shared_end =
        (layout->dynamic_offset > static_end ? layout->dynamic_offset : static_end) + launch->dynamic_shared_bytes;
    state->tensor_start = (state->shared_end + TMEM_LANE_BYTES - 1) & -TMEM_LANE_BYTES;
    state->on_chip_end = state->code->uses_tensor_memory ? state->tensor_start + TMEM_BYTES : state->shared_end;
}

bool launch_open(struct launch_state *state)
{
    jmp_buf full;
    pthread_mutex_init(&state->lock, NULL);
    for (unsigned i = 0; i < ATOMIC_LOCKS; i++)
        pthread_spin_init(&state->atomic_locks[i].lock, PTHREAD_PROCESS_PRIVATE);
    state->arena = (struct arena){.cap_bytes = MAX_LAUNCH_BYTES, .escape = &full};
    if (setjmp(full))
        return false;
    measure_launch(state);
    find_provenances(state);
    fill_constants(state);
    state->named_provenances = state->provenance_count;
    if (state->code->reads_workspace && state->launch->cooperative) {
        state->workspace = make_region(state, WORKSPACE_BYTES);
        state->workspace->tracked = true;
    }
    return true;
}

void launch_close(struct launch_state *state)
{
    arena_release(&state->arena);
    pthread_mutex_destroy(&state->lock);
}

struct region *launch_region(struct launch_state *state, uint64_t address, bool pin)
{
    jmp_buf full;
    struct region *volatile region = NULL;
    pthread_mutex_lock(&state->lock);
    state->arena.escape = &full;
    if (!setjmp(full))
        region = find_region(state, address);
    if (region && pin)
        region->pinned = true;
    pthread_mutex_unlock(&state->lock);
    return region;
}

provenance_id launch_provenance_of(struct launch_state *state, struct region *region)
{
    jmp_buf full;
    if (region->loaded_provenance)
        return region->loaded_provenance;
    pthread_mutex_lock(&state->lock);
    state->arena.escape = &full;
    if (!setjmp(full))
        if (!region->loaded_provenance)
            region->loaded_provenance = add_provenance(state, (struct provenance){.region = region,
                                                                                  .pointer = region->allocation.base,
                                                                                  .argument_offset = NONE,
                                                                                  .is_loaded = true});
    pthread_mutex_unlock(&state->lock);
    return region->loaded_provenance;
}

bool launch_is_unmapped(struct launch_state *state, uint64_t address)
{
    const struct device_view *device = state->device;
    pthread_mutex_lock(&state->lock);
    bool unmapped = address < SHARED_WINDOW && device->unmapped && device->unmapped(device->context, address);
    pthread_mutex_unlock(&state->lock);
    return unmapped;
}

/* Counting takes a look at every page, so a launch that uses a little of very many is at the limit too. */
static bool has_used_much_data(const struct launch_state *state)
{
    enum { MOST_PAGES = 256 };
    uint64_t used_bytes = 0;
    for (size_t r = 0; r < state->regions.capacity; r++) {
        const struct region *region = state->regions.entries[r].value;
        for (size_t p = 0; region && p < region->pages.capacity; p++) {
            const struct page *page = region->pages.entries[p].value;
            const unsigned end = page ? page->end : 0;
            used_bytes += end ? end - page->lowest : 0;
        }
    }
    return used_bytes > state->data_limit_bytes || state->fetched_pages >= MOST_PAGES;
}

void launch_count_data(struct launch_state *state)
{
    if (!state->data_limit_bytes)
        return;
    pthread_mutex_lock(&state->lock);
    state->is_at_data_limit = state->is_at_data_limit || has_used_much_data(state);
    pthread_mutex_unlock(&state->lock);
}

static struct page *fetch_page(struct launch_state *state, struct region *region, uint64_t number)
{
    const struct device_view *device = state->device;
    struct page *page = table_get(&region->pages, number);
    if (page)
        return page;
    if (state->data_limit_bytes && (state->is_at_data_limit || has_used_much_data(state))) {
        state->is_at_data_limit = true;
        return NULL;
    }
    state->fetched_pages++;
    const uint64_t start = number * PAGE_BYTES, left = region->allocation.size_bytes - start,
                   size_bytes = left < PAGE_BYTES ? left : PAGE_BYTES;
    uint8_t *bytes = region->own_bytes ? region->own_bytes + start : arena_array(&state->arena, size_bytes, 1);
    state->read_device |= !region->own_bytes;
    page = ARENA_NEW(&state->arena, struct page, 1);
    page->lowest = PAGE_BYTES;
    if (region->own_bytes ||
        (device->read && device->read(device->context, region->allocation.base + start, bytes, size_bytes)))
        page->bytes = bytes;
    table_put(&region->pages, &state->arena, number, page);
    return page;
}

struct page *launch_page(struct launch_state *state, struct region *region, uint64_t number)
{
    jmp_buf full;
    struct page *volatile page = NULL;
    pthread_mutex_lock(&state->lock);
    state->arena.escape = &full;
    if (!setjmp(full))
        page = fetch_page(state, region, number);
    state->lacks_data |= !page || !page->bytes;
    pthread_mutex_unlock(&state->lock);
    return page && page->bytes ? page : NULL;
}

uint32_t launch_variable_bytes(const struct launch_state *state, const struct shared_variable *variable)
{
    return variable->is_dynamic ? state->shared_end - variable->offset : variable->size_bytes;
}

const struct shared_variable *launch_variable_at(const struct launch_state *state, uint32_t address)
{
    const struct shared_layout *layout = &state->code->layout;
    for (size_t i = 0; i < layout->count; i++)
        if (address - layout->variables[i].offset < launch_variable_bytes(state, &layout->variables[i]))
            return &layout->variables[i];
    return NULL;
}

static void unflatten(uint64_t linear, const uint32_t extents[3], uint32_t index[3])
{
    index[0] = linear % extents[0];
    index[1] = linear / extents[0] % extents[1];
    index[2] = linear / extents[0] / extents[1];
}

void launch_block_index(const struct launch_state *state, uint64_t cluster, uint32_t rank, uint32_t index[3])
{
    uint32_t within[3];
    unflatten(cluster, state->clusters, index);
    unflatten(rank, state->launch->cluster, within);
    for (unsigned axis = 0; axis < 3; axis++)
        index[axis] = index[axis] * state->launch->cluster[axis] + within[axis];
}

void launch_thread_index(const struct launch_state *state, uint32_t thread, uint32_t index[3])
{
    unflatten(thread, state->launch->block, index);
}

bool launch_has_shared_memory(const struct launch_state *state)
{
    return state->code->uses_tensor_memory || state->code->layout.count || state->launch->dynamic_shared_bytes ||
           state->code->uses_reserved_shared;
}
