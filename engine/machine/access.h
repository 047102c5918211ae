/*
 * A warp's access to memory:
 *
 *     access_begin(&access, ...);
 *     while (access_next(&access))      once for each state space and block that its lanes fall in
 *         FOR_LANES (lane, access.mask) less those out of bounds
 *             memory_read(&access, access_lane(&access, lane), size, &datum);
 */
#ifndef ENGINE_MACHINE_ACCESS_H
#define ENGINE_MACHINE_ACCESS_H

#include "engine/machine/machine.h"

struct access {
    struct lanes address; /* within `space`; for shared memory, within `cta` */
    struct warp *warp;
    const struct step *step;
    const struct reg *base;
    struct address_form form;
    enum role role;
    uint32_t size_bytes, align;
    uint32_t left; /* lanes still to come */
    uint32_t mask; /* lanes in hand */
    enum ptx_space space;
    struct cta *cta;
    struct region *region;
    struct actor actor;
    bool remote_copy; /* its bytes land under an mbarrier, which keeps the other block alive */
};

enum { ORIGIN_WORD_BYTES = 4 };

/* Up to MAX_ACCESS_BYTES on their way between memory and registers. The masks have a bit for each byte. */
struct datum {
    uint8_t value[MAX_ACCESS_BYTES], taint[MAX_ACCESS_BYTES];
    uint32_t unknown, suspect;
    const struct causes *causes;
    uint8_t rooted; /* a bit for each word that has an origin */
    origin_id origins[MAX_ACCESS_BYTES / ORIGIN_WORD_BYTES];
};

/* Leaves its values as they are, and makes them known and plain. */
static inline void datum_clear(struct datum *datum)
{
    datum->unknown = datum->suspect = 0;
    datum->causes = NULL;
    datum->rooted = 0;
}

static inline origin_id datum_origin(const struct datum *datum, uint64_t word)
{
    return datum->rooted >> word & 1 ? datum->origins[word] : ORIGIN_NONE;
}

static inline uint32_t datum_bytes(uint64_t offset, uint64_t count)
{
    return (uint32_t)(((UINT64_C(1) << count) - 1) << offset);
}

/* `source` is the step's source that holds the address. Lanes whose address is unknown are dropped. */
void access_begin(struct access *access, struct warp *warp, const struct step *step, unsigned source, uint32_t mask,
                  enum role role, uint32_t size_bytes, uint32_t align);
void access_begin_at(struct access *access, struct warp *warp, const struct step *step, const struct reg *base,
                     struct address_form form, uint32_t mask, enum role role, uint32_t size_bytes, uint32_t align);
bool access_next(struct access *access);
/* Makes `lane` the one that acts, and returns its address. */
uint64_t access_lane(struct access *access, unsigned lane);
/* Takes from `*left` its first lane and the others at the same address. */
uint32_t access_take_alike(const struct access *access, uint32_t *left, uint64_t *address);
/* Makes all lanes' access where its values do not matter. */
void access_touch(struct access *access);

/* `datum` may be NULL where the values do not matter. */
void memory_read(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum);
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
/* Fills a datum from a step's data sources, from `first` on. */
void datum_from_sources(struct datum *datum, struct warp *warp, const struct step *step, unsigned first, unsigned lane);

/* Copies that shift by the same distance put the same bytes in the same place: see `source` in struct actor. */
static inline uint64_t copy_source(uint64_t from, uint64_t to)
{
    return (from - to) << 1 | 1;
}

/* ---- Pointers in memory (provenance.c) ---- */

/* Between `count` bytes of a datum and those from `at` on in a memory whose origins, or NULL, are given. */
void datum_take_origins(struct datum *datum, unsigned offset, unsigned count, const origin_id *origins, uint64_t at);
void datum_give_origins(const struct datum *datum, unsigned offset, unsigned count, origin_id *origins, uint64_t at);
void provenance_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg,
                        unsigned lane);
/* The register must be rooted. */
void provenance_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg,
                          unsigned lane);
/* The allocation that a pointer leads into, if there is one. */
origin_id provenance_of(struct warp *warp, const struct step *step, uint64_t pointer);
/* Gives that to each lane in hand which has loaded what may be a pointer, and knows of no origin. */
void provenance_of_loaded(struct access *access, struct reg *reg);

/* ---- Global memory in a rehearsal (overlay.c) ---- */

void overlay_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum);
void overlay_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum);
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
enum touch access_touch_kind(const struct access *access);
/* Adds the lanes in hand to the unit's footprint. */
void overlay_note(struct access *access);

/* ---- Flags and atomics as synchronisation (signal.c) ---- */

void signal_fence(struct warp *warp, uint32_t mask, enum scope scope);
/*
 * A wait orders only the signals that it needs. So the first signals of a small group are held back until nothing else
 * can run, and land one at a time: a thread that waits for too few then goes on before the rest have come.
 */
bool signal_is_held_back(struct warp *warp, const struct step *step, uint32_t mask);
void signal_release(struct access *access);
void signal_acquire(struct access *access);
/* Notes a change that a poll may be waiting for. */
void signal_change(struct unit *unit);
/* After a poll: parks the lanes if they have just seen the same again. */
void signal_polled(struct warp *warp, const struct step *step, uint32_t mask, uint64_t address);

#endif
