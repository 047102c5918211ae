/*
 * A warp's access to memory:
 *
 *     access_begin(&access, ...);
 *     while (access_next(&access))      once for each state space and block that its lanes fall in
 *         FOR_LANES (lane, access.mask) less those out of bounds
 *             memory_read(&access, access_lane(&access, lane), size, &datum);
 */
#ifndef ENGINE_INTERP_MEMORY_ACCESS_H
#define ENGINE_INTERP_MEMORY_ACCESS_H

#include "engine/interp/state.h"

/* Leaves its values as they are, and makes them known and plain. */
static inline void datum_clear(struct datum *datum)
{
    datum->unknown = datum->suspect = 0;
    datum->causes = NULL;
    datum->rooted = 0;
}

static inline provenance_id datum_provenance(const struct datum *datum, uint64_t word)
{
    return datum->rooted >> word & 1 ? datum->provenances[word] : PROVENANCE_NONE;
}

/* `source` is the step's source that holds the address. Lanes whose address is unknown are dropped. */
void access_begin(struct access *access, struct warp *warp, const struct step *step, unsigned source, uint32_t mask,
                  enum role role, uint32_t size_bytes, uint32_t align);
void access_begin_at(struct access *access, struct warp *warp, const struct step *step, const struct reg *base,
                     struct address_form form, uint32_t mask, enum role role, uint32_t size_bytes, uint32_t align);
bool access_next(struct access *access);

static inline void access_announce(struct access *access, enum event_kind kind)
{
    if (access->warp->cluster->observer)
        announce(access->warp, &(struct event){kind, .lanes = access->mask, .step = access->step,
                                               .memory = {access, .grid_syncs = access->warp->cta->grid_arrivals}});
}

/* Makes `lane` the one that acts, and returns its address. */
static inline uint64_t access_lane(struct access *access, unsigned lane)
{
    access->lane = lane;
    return access->address.at[lane];
}

/* Tells the observer of all lanes at once. */
void access_announce_lanes(const struct access *access);
/* Makes all lanes' access where its values do not matter. */
void access_touch(struct access *access);

/* `datum` may be NULL where the values do not matter. */
void memory_read(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum);
/* Of an atomic. `replacement` is what an exchange is about to leave there, and else NULL. */
void memory_read_for_update(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *old,
                            const struct datum *replacement);
void memory_write(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum);
/* Without the checks of order, for an atomic's second half and for the interpreter's own needs. */
void memory_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum);
void memory_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum);
/* Combines memory with `operand`, or for cas with both, and returns whether that changed it. */
bool memory_update(struct access *access, uint64_t address, uint32_t size_bytes, const struct atomic_op *op,
                   const struct datum *operand, const struct datum *second, struct datum *old);
/* Where an execution keeps the bytes at an address of the acting lane. */
uint8_t *memory_bytes(const struct access *access, uint64_t address);
/* Whether the step is to read what the device holds. */
bool memory_fetches(const struct access *access);

void datum_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg, unsigned lane);
/* Datums start as `(struct datum){0}`. */
void datum_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg, unsigned lane);
void datum_copy(struct datum *to, unsigned at, const struct datum *from, unsigned start, unsigned size_bytes);
/* As sub_byte_expand or sub_byte_pack, for its first 16 bytes and all that is known of them. */
void datum_repack(struct datum *datum, unsigned bits, bool expands, unsigned shift);
/* Fills a datum from a step's data sources, from `first` on. */
void datum_from_sources(struct datum *datum, struct warp *warp, const struct step *step, unsigned first, unsigned lane);

/* ---- What copies bring (sources.c) ---- */

/* Copies that shift by the same distance put the same bytes in the same place: see `source` in struct access. */
static inline uint64_t copy_source(uint64_t from, uint64_t to)
{
    return (from - to) << 1 | 1;
}

/*
 * The same for a copy from bytes that the launch may write: in the shared memory of `cta`, or global if that is NULL.
 * Only a taint pass counts their writes. In any other the result is 0, which is like no other source.
 */
uint64_t source_as_of_now(struct warp *warp, const struct cta *cta, uint64_t address, uint32_t size_bytes,
                          uint64_t source);
void source_note_write(const struct access *access, uint64_t address, uint32_t size_bytes);

/* ---- Earlier values of flags (stale.c). The arrays must last until the access has been announced. ---- */

/* Round each strong store and atomic. */
void stale_before_write(struct access *access);
void stale_after_write(struct access *access, struct past_value *replaced[WARP_LANES]);
/* While memory holds what a poll or an atomic has found. A wait's lanes may be given other values in its place. */
void stale_read(struct access *access, struct reg *const out[], const struct past_value *seen[WARP_LANES]);
void stale_fence(struct cluster *cluster);

/* ---- Pointers in memory (provenance.c) ---- */

/* Between `count` bytes of a datum and those from `at` on in a memory whose provenances, or NULL, are given. */
void datum_take_provenances(struct datum *datum, unsigned offset, unsigned count, const provenance_id *provenances,
                            uint64_t at);
void datum_give_provenances(const struct datum *datum, unsigned offset, unsigned count, provenance_id *provenances,
                            uint64_t at);
void provenance_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg,
                        unsigned lane);
/* The register must be rooted. */
void provenance_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg,
                          unsigned lane);
/* The allocation that a pointer leads into, if there is one. */
provenance_id provenance_of_pointer(struct warp *warp, const struct step *step, uint64_t pointer);
/* Gives that to each lane in hand which has loaded what may be a pointer, and knows of no provenance. */
void provenance_of_loaded(struct access *access, struct reg *reg);

/* Calls a function with an element's size as a constant. */
#define BY_SIZE(size_bytes, function, ...)          \
    ((size_bytes) == 4   ? function(__VA_ARGS__, 4) \
     : (size_bytes) == 8 ? function(__VA_ARGS__, 8) \
     : (size_bytes) == 2 ? function(__VA_ARGS__, 2) \
                         : function(__VA_ARGS__, 1))

/* ---- A detect pass's short cuts (plain.c), each for the admitted lanes of an access that is plain ---- */

static inline bool access_is_plain(const struct access *access)
{
    const struct cluster *cluster = access->warp->cluster;
    return HAS_FAST_PATHS && !cluster->state->executing && !cluster->follows_taint &&
           (access->space == PTX_SHARED
                ? !access->cta->shared_unsure
                : access->space == PTX_LOCAL || (access->space == PTX_GLOBAL && !cluster->group->unsure));
}

/* Tells the observer of all lanes, and returns those that are still to get their values. */
uint32_t plain_load(struct access *access, struct reg *const out[]);
/* Returns false, and does nothing, unless it can store all lanes. */
bool plain_store(struct access *access, bool *changes);

/* ---- An execution's short cuts (direct.c), each for the admitted lanes of an access that is direct ---- */

static inline bool access_is_direct(const struct access *access)
{
    return HAS_FAST_PATHS && access->warp->cluster->state->executing &&
           (access->space == PTX_SHARED || access->space == PTX_GLOBAL);
}

/* The elements have at most 8 bytes. */
void direct_load(const struct access *access, struct reg *const out[]);
void direct_store(const struct access *access);
/* The matrices are of 16-bit elements, and all their rows have been admitted. */
void direct_load_matrices(const struct access *access, struct reg *const out[]);
void direct_store_matrices(const struct access *access);
void direct_copy(const struct access *to, const struct access *from);

/* ---- Global memory in a rehearsal (overlay.c) ---- */

bool overlay_covers(const struct access *access);
void overlay_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum);
void overlay_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum);
/* A piece of the overlay, and one of the device's pages, that a warp's lanes are likely to share. Zero-initialise it.
 */
struct overlay_window {
    uint64_t base;
    struct plane plane; /* with no arrays if nothing is kept there */
    uint64_t page_base;
    struct page *page;
    unsigned lowest, end; /* of the page's bytes that have been read */
};

void overlay_look(struct access *access, uint64_t address, bool writes, struct overlay_window *window);
/* Takes the page that holds an address, if it can be known. */
void overlay_turn_page(struct access *access, uint64_t address, struct overlay_window *window);
/* Notes what was read from its page. */
void overlay_leave(struct overlay_window *window);

/* What the device holds at a lane's address, or NULL. */
static inline const uint8_t *overlay_initial(struct access *access, uint64_t address, struct overlay_window *window)
{
    if (!window->page || address - window->page_base >= PAGE_BYTES)
        overlay_turn_page(access, address, window);
    const unsigned offset = (unsigned)(address - window->page_base), end = offset + access->size_bytes;
    if (!window->page || end > PAGE_BYTES)
        return NULL;
    window->lowest = offset < window->lowest ? offset : window->lowest;
    window->end = end > window->end ? end : window->end;
    return window->page->bytes + offset;
}

/* Whether the group has stored to an address. */
bool overlay_written(const struct group *group, uint64_t address);
/* Notes that an atomic has changed a word, and says whether one has. */
void overlay_note_update(struct access *access, uint64_t address);
bool overlay_updated(const struct group *group, uint64_t address);
/* Leaves the counter as the arrival of all blocks would: its top bit flipped, and the rest 0. */
void overlay_complete_grid_sync(struct group *group, uint64_t address);
/* Reads states into a datum, and asks for the stores that the slice should have had. */
void datum_take_states(struct access *access, const uint8_t *states, unsigned offset, unsigned count,
                       struct datum *datum);
void datum_give_states(const struct access *access, uint8_t *states, unsigned offset, unsigned count,
                       const struct datum *datum);
/* Notes which allocations the lanes in hand read and write. */
void overlay_note(struct access *access);

#endif
