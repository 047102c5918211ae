/* Tensor maps in memory. One that a kernel changes is written back in our own form, whatever form it had. */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { TENSOR_MAP_ALIGN = 64 };

/* False if its bytes cannot all be known. */
static bool move_map(struct warp *warp, const struct step *step, unsigned source, unsigned lane, enum role role,
                     uint8_t opaque[TENSOR_MAP_BYTES])
{
    struct step fetching = *step;
    struct access access;
    uint32_t unknown = 0;
    fetching.fetches = true;
    access_begin(&access, warp, &fetching, source, 1U << lane, role, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGN);
    if (!access_next(&access))
        return false;
    for (unsigned at = 0; at < TENSOR_MAP_BYTES; at += MAX_ACCESS_BYTES) {
        struct datum datum = {0};
        uint64_t address = access_lane(&access, lane) + at;
        if (role == ROLE_WRITE) {
            memcpy(datum.value, opaque + at, MAX_ACCESS_BYTES);
            memory_write(&access, address, MAX_ACCESS_BYTES, &datum);
        } else {
            memory_get(&access, address, MAX_ACCESS_BYTES, &datum);
            memcpy(opaque + at, datum.value, MAX_ACCESS_BYTES);
        }
        unknown |= datum.unknown;
    }
    return !unknown;
}

static bool decode(struct launch_state *state, const uint8_t opaque[TENSOR_MAP_BYTES], struct tensor_map *map)
{
    static const uint8_t zeros[TENSOR_MAP_BYTES];
    if (tensor_map_unpack(opaque, map))
        return true;
    /* Triton builds its maps from zeros, field by field. */
    *map = (struct tensor_map){0};
    if (memcmp(opaque, zeros, sizeof zeros) == 0)
        return true;
    pthread_mutex_lock(&state->lock);
    bool known = state->device->tensor_map && state->device->tensor_map(state->device->context, opaque, map);
    pthread_mutex_unlock(&state->lock);
    return known;
}

static bool load_map(struct warp *warp, const struct step *step, unsigned source, unsigned lane, struct tensor_map *map)
{
    uint8_t opaque[TENSOR_MAP_BYTES];
    bool known = move_map(warp, step, source, lane, ROLE_READ, opaque) && decode(warp->cluster->state, opaque, map);
    if (!known)
        warp_abandon(warp, step, "a tensor map was not seen being encoded");
    return known;
}

bool map_read(struct warp *warp, const struct step *step, unsigned source, unsigned lane, struct tensor_map *map)
{
    struct reason why, what;
    if (!load_map(warp, step, source, lane, map))
        return false;
    if (tensor_map_check(map, &why))
        return true;
    reason_set(&what, "a tensor map is none that the driver would encode: %.160s", why.text);
    warp_abandon(warp, step, what.text);
    return false;
}

void exec_map_replace(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct reg *value = source_of(warp, step, 1);
    reg_expose(warp, value, mask);
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        struct tensor_map map;
        uint8_t opaque[TENSOR_MAP_BYTES];
        if (!load_map(warp, step, 0, lane, &map))
            return;
        tensor_map_replace(&map, step->insn->variant, step->insn->number, value->value.at[lane]);
        tensor_map_pack(&map, opaque);
        move_map(warp, step, 0, lane, ROLE_WRITE, opaque);
    }
}

void exec_map_copy(struct warp *warp, const struct step *step, uint32_t mask)
{
    uint8_t opaque[TENSOR_MAP_BYTES];
    if (!warp_controls_known(warp, step, mask))
        return;
    announce_lanes(warp, EVENT_WARP_SYNC, step, mask);
    if (move_map(warp, step, 1, first_lane(mask), ROLE_READ, opaque))
        move_map(warp, step, 0, first_lane(mask), ROLE_WRITE, opaque);
    else
        warp_abandon(warp, step, "a tensor map depends on unknown data");
}
