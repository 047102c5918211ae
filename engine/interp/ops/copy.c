/* cp.async. Its bytes move at once; only the observer knows that they are in flight. */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { DESTINATION, SOURCE, LIMIT };

/* How many bytes each lane reads. Returns the lanes that read all. */
static uint32_t find_lengths(struct warp *warp, const struct step *step, uint32_t mask, uint8_t lengths[WARP_LANES])
{
    const struct memory_form *form = &step->insn->memory;
    const struct reg *limit = source_of(warp, step, LIMIT);
    uint32_t whole = 0;
    if (limit->uniform && !limit->unknown &&
        (uint32_t)limit->value.at[0] == (form->copy.ignores_source ? 0 : form->element_bytes))
        return mask;
    if (limit->unknown & mask)
        cluster_gap(warp->cluster, step, "a copy's size depends on unknown data");
    FOR_LANES (lane, mask) {
        uint32_t length = (uint32_t)limit->value.at[lane];
        length = limit->unknown >> lane & 1   ? 0
                 : !form->copy.ignores_source ? length
                 : length & 1                 ? 0
                                              : form->element_bytes;
        lengths[lane] = length < form->element_bytes ? length : form->element_bytes;
        whole |= (uint32_t)(length >= form->element_bytes) << lane;
    }
    return whole;
}

/* Returns the lanes whose sources the launch may have written. */
static uint32_t read_sources(struct warp *warp, const struct step *step, uint32_t lanes, uint32_t length,
                             struct datum data[])
{
    struct access access;
    access_begin(&access, warp, step, SOURCE, lanes, ROLE_READ, length, step->insn->memory.element_bytes);
    access.performer = BY_COPY;
    uint32_t changeable = 0;
    while (access_next(&access)) {
        changeable |= access.space == PTX_GLOBAL && access.region->written ? access.mask : 0;
        if (!data && warp->cluster->group->shows_global)
            access_touch(&access);
        FOR_LANES (lane, data ? access.mask : 0) {
            memory_read(&access, access_lane(&access, lane), length, &data[lane]);
            data[lane].unknown &= (1U << length) - 1;
        }
    }
    return changeable;
}

static void name_sources(const struct access *to, uint32_t whole, uint32_t changeable, uint64_t sources[WARP_LANES])
{
    const struct lanes *from = &source_of(to->warp, to->step, SOURCE)->value;
    uint64_t offset = (uint64_t)to->step->insn->memory.addresses[SOURCE].offset;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        sources[lane] = whole >> lane & 1 ? copy_source(from->at[lane] + offset, to->address.at[lane]) : 0;
    FOR_LANES (lane, whole & changeable)
        sources[lane] = source_as_of_now(to->warp, NULL, from->at[lane] + offset, to->size_bytes, sources[lane]);
}

/* Returns false, having moved nothing, unless each side of all lanes lies in one piece of memory. */
static bool copy_directly(struct warp *warp, const struct step *step, uint32_t mask)
{
    const uint32_t size_bytes = step->insn->memory.element_bytes;
    struct access from, to;
    access_begin(&from, warp, step, SOURCE, mask, ROLE_READ, size_bytes, size_bytes);
    access_begin(&to, warp, step, DESTINATION, mask, ROLE_WRITE, size_bytes, size_bytes);
    if (!access_next(&from) || from.mask != mask || !access_next(&to) || to.mask != mask || !access_is_direct(&from) ||
        !access_is_direct(&to))
        return false;
    direct_copy(&to, &from);
    return true;
}

void exec_copy(struct warp *warp, const struct step *step, uint32_t mask)
{
    uint32_t size_bytes = step->insn->memory.element_bytes;
    uint8_t lengths[WARP_LANES];
    struct datum storage[WARP_LANES], *data = step->with_data ? storage : NULL;
    exec_announced(warp, step, mask);
    uint32_t whole = find_lengths(warp, step, mask, lengths), unsure = source_of(warp, step, LIMIT)->unknown;
    if (warp->cluster->state->executing && whole == mask && copy_directly(warp, step, mask))
        return;
    FOR_LANES (lane, data ? mask : 0) {
        memset(data[lane].value, 0, sizeof data[lane].value / 2);
        datum_clear(&data[lane]);
        data[lane].unknown =
            !warp->cluster->state->executing && ((whole | unsure) >> lane & 1 || lengths[lane]) ? UINT32_MAX : 0;
    }
    const uint32_t changeable = read_sources(warp, step, whole, size_bytes, data);
    FOR_LANES (lane, mask & ~whole)
        if (lengths[lane])
            read_sources(warp, step, 1U << lane, lengths[lane], data);

    struct access access;
    access_begin(&access, warp, step, DESTINATION, mask, ROLE_WRITE, size_bytes, size_bytes);
    access.performer = BY_COPY;
    uint64_t sources[WARP_LANES];
    name_sources(&access, whole & ~source_of(warp, step, SOURCE)->unknown, changeable, sources);
    access.lane_sources = sources;
    while (access_next(&access)) {
        if (!data && !warp->cutting && !warp->cluster->is_skipping)
            access_touch(&access);
        FOR_LANES (lane, data ? access.mask : 0)
            memory_write(&access, access_lane(&access, lane), size_bytes, &data[lane]);
    }
}
