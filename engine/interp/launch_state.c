#include "engine/interp/state.h"

#include <string.h>

enum { WORKSPACE_BYTES = 256, MAX_SYNTHETIC_BYTES = 64 << 20 };
#define MAX_WORLD_BYTES (UINT64_C(2) << 30)

/* The functions here that allocate are called with the lock held, and with an escape set. */
static struct region *region_for(struct world *world, struct allocation allocation)
{
    uint64_t key = allocation.base + allocation.freed;
    struct region *region = table_get(&world->regions, key);
    if (!region) {
        region = ARENA_NEW(&world->arena, struct region, 1);
        region->allocation = allocation;
        table_put(&world->regions, &world->arena, key, region);
    }
    return region;
}

static struct region *find_region(struct world *world, uint64_t address)
{
    struct allocation found;
    if (address >= SYNTHETIC_BASE)
        return table_get(&world->regions, address & WINDOW_MASK);
    if (world->workspace && region_holds(world->workspace, address, 1))
        return world->workspace;
    bool plausible = address >= NULL_LIMIT && address < SHARED_WINDOW;
    return plausible && world->device->find(world->device->context, address, &found) ? region_for(world, found) : NULL;
}

static struct region *make_region(struct world *world, uint64_t size_bytes)
{
    uint8_t *bytes = arena_array(&world->arena, size_bytes / 64 + 1, 64);
    uint64_t base = world->executing ? (uintptr_t)bytes : SYNTHETIC_BASE + ((uint64_t)world->regions.count << 32);
    struct region *region = region_for(world, (struct allocation){.base = base, .size_bytes = size_bytes});
    region->own_bytes = bytes;
    return region;
}

static origin_id add_origin(struct world *world, struct origin origin)
{
    if (world->origin_count == ORIGIN_PAGES * ORIGINS_PER_PAGE)
        return ORIGIN_NONE;
    struct origin **page = &world->origin_pages[world->origin_count / ORIGINS_PER_PAGE];
    if (!*page)
        *page = ARENA_NEW(&world->arena, struct origin, ORIGINS_PER_PAGE);
    (*page)[world->origin_count % ORIGINS_PER_PAGE] = origin;
    return (origin_id)world->origin_count++;
}

struct placement {
    uint64_t address;
    origin_id origin;
    bool known;
};

static const struct placement *place_global(struct world *world, const struct ptx_variable *variable);

static uint64_t address_of(void *world, const struct ptx_variable *variable)
{
    return place_global(world, variable)->address;
}

static const struct placement *place_global(struct world *world, const struct ptx_variable *variable)
{
    struct placement *placement = table_get(&world->variables, (uintptr_t)variable);
    if (placement)
        return placement;
    placement = ARENA_NEW(&world->arena, struct placement, 1);
    table_put(&world->variables, &world->arena, (uintptr_t)variable, placement);
    const struct device_view *device = world->device;
    struct region *region = NULL;
    if (device->variable && device->variable(device->context, variable, &placement->address)) {
        region = find_region(world, placement->address);
        if (!region || region->allocation.freed)
            region =
                region_for(world, (struct allocation){.base = placement->address, .size_bytes = variable->size_bytes});
        else
            region->pinned = true;
    } else if (!variable->is_extern && variable->size_bytes <= MAX_SYNTHETIC_BYTES) {
        region = make_region(world, variable->size_bytes);
        placement->address = region->allocation.base;
        ptx_initial_value(variable, region->own_bytes, address_of, world);
    }
    if (region)
        placement->origin = add_origin(
            world, (struct origin){
                       .region = region, .pointer = placement->address, .argument_offset = NONE, .symbol = variable});
    placement->known = placement->origin != ORIGIN_NONE;
    return placement;
}

static struct placement place(struct world *world, const struct ptx_variable *variable)
{
    const struct shared_layout *layout = &world->code->layout;
    if (variable->space == PTX_PARAM)
        return (struct placement){PARAM_WINDOW + variable->param_offset, ORIGIN_NONE, true};
    if (variable->space != PTX_SHARED)
        return *place_global(world, variable);
    for (size_t i = 0; i < layout->count; i++)
        if (layout->variables[i].variable == variable)
            return (struct placement){layout->variables[i].offset, FIRST_SHARED_ORIGIN + i,
                                      FIRST_SHARED_ORIGIN + i < world->origin_count};
    return (struct placement){0};
}

static void find_origins(struct world *world)
{
    const struct shared_layout *layout = &world->code->layout;
    uint32_t argument_bytes = world->code->functions.at[0].body->param_bytes;
    while (world->origin_count < FIRST_SHARED_ORIGIN)
        add_origin(world, (struct origin){.argument_offset = NONE});
    for (size_t i = 0; i < layout->count; i++)
        add_origin(world, (struct origin){.variable = &layout->variables[i], .argument_offset = NONE});
    world->argument_use = ARENA_NEW(&world->arena, atomic_uchar, argument_bytes);
    world->argument_origins = ARENA_NEW(&world->arena, origin_id, argument_bytes / sizeof(uint64_t) + 1);
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= argument_bytes; offset += sizeof(uint64_t)) {
        uint64_t pointer;
        memcpy(&pointer, world->launch->arguments + offset, sizeof pointer);
        struct region *region = pointer < SYNTHETIC_BASE ? find_region(world, pointer) : NULL;
        /* A pointer to the end of an array belongs to it. */
        if (!region && pointer - 1 < SYNTHETIC_BASE && (region = find_region(world, pointer - 1)))
            region->pinned = true;
        if (region)
            world->argument_origins[offset / sizeof pointer] =
                add_origin(world, (struct origin){.region = region, .pointer = pointer, .argument_offset = offset});
    }
}

static void fill_constants(struct world *world)
{
    const struct code *code = world->code;
    world->constants = ARENA_NEW(&world->arena, struct reg, code->constants.count);
    for (size_t i = 0; i < code->constants.count; i++) {
        const struct constant *constant = &code->constants.at[i];
        struct placement base =
            constant->variable ? place(world, constant->variable) : (struct placement){.known = !constant->unknown};
        reg_fill(&world->constants[i], base.address + constant->bits, base.origin);
        world->constants[i].unknown = base.known ? 0 : ALL_LANES;
    }
}

static void measure_launch(struct world *world)
{
    const struct launch *launch = world->launch;
    const struct shared_layout *layout = &world->code->layout;
    world->block_threads = launch->block[0] * launch->block[1] * launch->block[2];
    world->block_warps = (world->block_threads + WARP_LANES - 1) / WARP_LANES;
    world->cluster_blocks = launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
    world->unit_count = 1;
    for (unsigned axis = 0; axis < 3; axis++)
        world->unit_count *= world->units[axis] = launch->grid[axis] / launch->cluster[axis];
    uint32_t static_end = layout->reserved_bytes + layout->static_bytes;
    world->shared_end =
        (layout->dynamic_offset > static_end ? layout->dynamic_offset : static_end) + launch->dynamic_shared_bytes;
}

bool world_open(struct world *world)
{
    jmp_buf full;
    pthread_mutex_init(&world->lock, NULL);
    for (unsigned i = 0; i < ATOMIC_LOCKS; i++)
        pthread_spin_init(&world->atomic_locks[i].lock, PTHREAD_PROCESS_PRIVATE);
    world->arena = (struct arena){.cap_bytes = MAX_WORLD_BYTES, .escape = &full};
    if (setjmp(full))
        return false;
    measure_launch(world);
    find_origins(world);
    fill_constants(world);
    world->named_origins = world->origin_count;
    if (world->code->reads_workspace && world->launch->cooperative) {
        world->workspace = make_region(world, WORKSPACE_BYTES);
        world->workspace->tracked = true;
    }
    return true;
}

void world_close(struct world *world)
{
    arena_release(&world->arena);
    pthread_mutex_destroy(&world->lock);
}

struct region *world_region(struct world *world, uint64_t address, bool pin)
{
    jmp_buf full;
    struct region *volatile region = NULL;
    pthread_mutex_lock(&world->lock);
    world->arena.escape = &full;
    if (!setjmp(full))
        region = find_region(world, address);
    if (region && pin)
        region->pinned = true;
    pthread_mutex_unlock(&world->lock);
    return region;
}

origin_id world_origin_of(struct world *world, struct region *region)
{
    jmp_buf full;
    if (region->loaded_origin)
        return region->loaded_origin;
    pthread_mutex_lock(&world->lock);
    world->arena.escape = &full;
    if (!setjmp(full))
        if (!region->loaded_origin)
            region->loaded_origin = add_origin(world, (struct origin){.region = region,
                                                                      .pointer = region->allocation.base,
                                                                      .argument_offset = NONE,
                                                                      .is_loaded = true});
    pthread_mutex_unlock(&world->lock);
    return region->loaded_origin;
}

bool world_is_unmapped(struct world *world, uint64_t address)
{
    const struct device_view *device = world->device;
    pthread_mutex_lock(&world->lock);
    bool unmapped = address < SHARED_WINDOW && device->unmapped && device->unmapped(device->context, address);
    pthread_mutex_unlock(&world->lock);
    return unmapped;
}

static const uint8_t unknowable;

static const uint8_t *fetch_page(struct world *world, struct region *region, uint64_t page)
{
    const struct device_view *device = world->device;
    const uint8_t *known = table_get(&region->pages, page);
    if (known)
        return known;
    uint64_t left = region->allocation.size_bytes - page * PAGE_BYTES,
             size_bytes = left < PAGE_BYTES ? left : PAGE_BYTES;
    uint8_t *bytes = arena_array(&world->arena, size_bytes, 1);
    world->read_device = true;
    if (!device->read || !device->read(device->context, region->allocation.base + page * PAGE_BYTES, bytes, size_bytes))
        bytes = (uint8_t *)&unknowable;
    table_put(&region->pages, &world->arena, page, bytes);
    return bytes;
}

const uint8_t *world_page(struct world *world, struct region *region, uint64_t page)
{
    if (region->own_bytes)
        return region->own_bytes + page * PAGE_BYTES;
    jmp_buf full;
    const uint8_t *volatile bytes = NULL;
    pthread_mutex_lock(&world->lock);
    world->arena.escape = &full;
    if (!setjmp(full))
        bytes = fetch_page(world, region, page);
    pthread_mutex_unlock(&world->lock);
    return bytes == &unknowable ? NULL : bytes;
}

uint32_t world_variable_bytes(const struct world *world, const struct shared_variable *variable)
{
    return variable->is_dynamic ? world->shared_end - variable->offset : variable->size_bytes;
}

const struct shared_variable *world_variable_at(const struct world *world, uint32_t address)
{
    const struct shared_layout *layout = &world->code->layout;
    for (size_t i = 0; i < layout->count; i++)
        if (address - layout->variables[i].offset < world_variable_bytes(world, &layout->variables[i]))
            return &layout->variables[i];
    return NULL;
}

static void unflatten(uint64_t linear, const uint32_t extents[3], uint32_t index[3])
{
    index[0] = linear % extents[0];
    index[1] = linear / extents[0] % extents[1];
    index[2] = linear / extents[0] / extents[1];
}

void world_block_index(const struct world *world, uint64_t unit, uint32_t rank, uint32_t index[3])
{
    uint32_t within[3];
    unflatten(unit, world->units, index);
    unflatten(rank, world->launch->cluster, within);
    for (unsigned axis = 0; axis < 3; axis++)
        index[axis] = index[axis] * world->launch->cluster[axis] + within[axis];
}

void world_thread_index(const struct world *world, uint32_t thread, uint32_t index[3])
{
    unflatten(thread, world->launch->block, index);
}

bool world_has_shared_memory(const struct world *world)
{
    return world->code->layout.count || world->launch->dynamic_shared_bytes || world->code->uses_reserved_shared;
}
