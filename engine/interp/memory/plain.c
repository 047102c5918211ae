/*
 * A detect pass's loads and stores of bytes that are known, for all lanes at once. memory_read and memory_write are
 * their twins, and take the lanes that are left.
 */
#include "engine/interp/memory/access.h"

#include <string.h>

#define ALL_KNOWN (UINT64_C(0x0101010101010101) * BYTE_KNOWN)

/* Inlined for each size, like the functions that call it. */
static inline bool has_states(const uint8_t *states, uint64_t wanted, unsigned elements, unsigned size_bytes)
{
    uint64_t differences = 0;
    for (unsigned i = 0; i < elements; i++) {
        uint64_t own = wanted;
        memcpy(&own, states + i * size_bytes, size_bytes);
        differences |= own ^ wanted;
    }
    return !differences;
}

static inline void take_values(const uint8_t *bytes, const struct memory_form *form, struct reg *const out[],
                               unsigned lane, unsigned size_bytes)
{
    const uint64_t sign = (uint64_t)form->is_signed << (8 * size_bytes - 1);
    for (unsigned i = 0; i < form->elements; i++) {
        uint64_t value = 0;
        memcpy(&value, bytes + i * size_bytes, size_bytes);
        out[i]->value.at[lane] = (value ^ sign) - sign;
    }
}

static inline void take_provenances(const provenance_id *words, unsigned elements, struct reg *const out[],
                                    unsigned lane, unsigned size_bytes)
{
    const unsigned each = size_bytes / PROVENANCE_WORD_BYTES;
    for (unsigned i = 0; each && i < elements; i++)
        if (words[i * each] && words[i * each] == words[(i + 1) * each - 1])
            reg_set_provenance(out[i], lane, words[i * each]);
}

/* The memory that holds a lane's bytes, and their place in it. */
static inline struct plane *plane_of_lane(struct access *access, struct overlay_window *window, unsigned lane,
                                          bool writes, uint64_t *at)
{
    *at = access->address.at[lane];
    if (access->space == PTX_SHARED)
        return &access->cta->shared;
    if (access->space == PTX_LOCAL) {
        *at += (uint64_t)lane * access->warp->local_stride;
        return &access->warp->local;
    }
    if (*at - window->base >= window->plane.size_bytes)
        overlay_look(access, *at, writes, window);
    *at -= window->base;
    return &window->plane;
}

static inline __attribute__((always_inline)) uint32_t load_elements(struct access *access, struct reg *const out[],
                                                                    unsigned size_bytes)
{
    const struct memory_form form = access->step->insn->memory;
    const bool is_global = access->space == PTX_GLOBAL;
    struct overlay_window window = {0};
    uint32_t taken = 0;
    FOR_LANES (lane, access->mask) {
        uint64_t at;
        const struct plane *plane = plane_of_lane(access, &window, lane, false, &at);
        const uint8_t *bytes = NULL;
        if (at & (access->size_bytes - 1))
            continue;
        if (plane->state && has_states(plane->state + at, ALL_KNOWN, form.elements, size_bytes)) {
            bytes = plane->value + at;
            if (plane->provenances)
                take_provenances(plane->provenances + at / PROVENANCE_WORD_BYTES, form.elements, out, lane, size_bytes);
        } else if (is_global && (!plane->state || has_states(plane->state + at, 0, form.elements, size_bytes))) {
            bytes = overlay_initial(access, access->address.at[lane], &window);
        }
        if (bytes)
            take_values(bytes, &form, out, lane, size_bytes);
        taken |= (uint32_t)(bytes != NULL) << lane;
    }
    overlay_leave(&window);
    for (unsigned i = 0; i < form.elements; i++)
        out[i]->unknown &= ~taken;
    return access->mask & ~taken;
}

uint32_t plain_load(struct access *access, struct reg *const out[])
{
    access_announce_lanes(access);
    return BY_SIZE(access->step->insn->memory.element_bytes, load_elements, access, out);
}

static inline void give_provenances(provenance_id *words, const struct reg *const in[], unsigned elements,
                                    unsigned lane, unsigned size_bytes)
{
    const unsigned each = (size_bytes + PROVENANCE_WORD_BYTES - 1) / PROVENANCE_WORD_BYTES;
    for (unsigned word = 0; word * PROVENANCE_WORD_BYTES < elements * size_bytes; word++)
        words[word] = size_bytes < PROVENANCE_WORD_BYTES ? PROVENANCE_NONE : provenance_of(in[word / each], lane);
}

/* Returns whether that may have changed anything. */
static inline __attribute__((always_inline)) bool store_elements(struct access *access, const struct reg *const in[],
                                                                 unsigned size_bytes)
{
    const unsigned elements = access->step->insn->memory.elements;
    uint8_t values[WARP_LANES][MAX_ACCESS_BYTES];
    struct overlay_window window = {0};
    bool changes = false;
    for (unsigned i = 0; access->space == PTX_SHARED && i < elements; i++)
        FOR_LANES (lane, access->mask)
            memcpy(values[lane] + i * size_bytes, &in[i]->value.at[lane], size_bytes);
    access->lane_bytes = values[0];
    access_announce_lanes(access);
    access->lane_bytes = NULL;
    FOR_LANES (lane, access->mask) {
        uint64_t at;
        struct plane *plane = plane_of_lane(access, &window, lane, true, &at);
        changes = changes || !plane->state || !has_states(plane->state + at, ALL_KNOWN, elements, size_bytes);
        for (unsigned i = 0; plane->state && i < elements; i++) {
            changes = changes || memcmp(plane->value + at + i * size_bytes, &in[i]->value.at[lane], size_bytes) != 0;
            memcpy(plane->value + at + i * size_bytes, &in[i]->value.at[lane], size_bytes);
            memset(plane->state + at + i * size_bytes, BYTE_KNOWN, size_bytes);
        }
        if (plane->provenances)
            give_provenances(plane->provenances + at / PROVENANCE_WORD_BYTES, in, elements, lane, size_bytes);
    }
    return changes;
}

bool plain_store(struct access *access, bool *changes)
{
    const struct memory_form *form = &access->step->insn->memory;
    const struct plane *plane = access->space == PTX_LOCAL    ? &access->warp->local
                                : access->space == PTX_SHARED ? &access->cta->shared
                                                              : NULL;
    const struct reg *in[MAX_ELEMENTS];
    uint64_t addresses = 0;
    for (unsigned i = 0; i < form->elements; i++) {
        in[i] = source_of(access->warp, access->step, 1 + i);
        if (in[i]->unknown & access->mask || (in[i]->rooted && !(plane && plane->provenances)))
            return false;
    }
    FOR_LANES (lane, access->mask)
        addresses |= access->address.at[lane];
    if (addresses & (access->size_bytes - 1) ||
        (access->space == PTX_GLOBAL && access->warp->cluster->group->shows_global))
        return false;
    *changes = BY_SIZE(form->element_bytes, store_elements, access, in);
    return true;
}
