#include "preload/state/tensor_maps.h"

#include "preload/process/process.h"
#include "preload/state/hash_table.h"

/* Beyond this, the map that was used longest ago is forgotten. */
enum { MAPS_REMEMBERED = 32768 };

struct known_map {
    uint8_t opaque[TENSOR_MAP_BYTES];
    struct tensor_map map;
    UT_hash_handle hh;
};

static struct known_map *maps; /* in order of use */

static struct known_map *take_out(const void *opaque)
{
    assert(process_is_locked());
    struct known_map *known;
    HASH_FIND(hh, maps, opaque, TENSOR_MAP_BYTES, known);
    if (known)
        HASH_DEL(maps, known);
    return known;
}

static void put_last(struct known_map *known)
{
    HASH_ADD(hh, maps, opaque, TENSOR_MAP_BYTES, known);
    if (!HASH_HOLDS(known))
        free(known);
}

void tensor_maps_add(const void *opaque, const struct tensor_map *map)
{
    process_lock();
    struct known_map *known = take_out(opaque);
    if (!known)
        known = HASH_COUNT(maps) < MAPS_REMEMBERED ? malloc(sizeof *known) : take_out(maps->opaque);
    if (known) {
        memcpy(known->opaque, opaque, TENSOR_MAP_BYTES);
        known->map = *map;
        put_last(known);
    }
    process_unlock();
}

bool tensor_maps_find(const void *opaque, struct tensor_map *map)
{
    process_lock();
    struct known_map *known = take_out(opaque);
    bool found = known != NULL;
    if (found) {
        *map = known->map;
        put_last(known);
    }
    process_unlock();
    return found;
}

bool tensor_maps_have_overflowed(void)
{
    process_lock();
    bool is_full = HASH_COUNT(maps) >= MAPS_REMEMBERED;
    process_unlock();
    return is_full;
}
