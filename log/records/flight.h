/*
 * The flight recorder: each thread's last launches, and the launch counts, in a file mapping that outlives the process.
 * Recording takes no lock and no system call. Each thread gets a ring of its own, called a lane (no relation to a
 * warp's), so that threads do not contend. They share lanes only when all are taken.
 */
#ifndef LOG_RECORDS_FLIGHT_H
#define LOG_RECORDS_FLIGHT_H

#include "log/records/tally.h"

#include <assert.h>
#include <string.h>

enum {
    FLIGHT_LANES = 32,
    FLIGHT_SLOTS = 64,                 /* launches that a lane remembers */
    FLIGHT_MARKS = 16,                 /* streams whose last synchronisation a lane remembers */
    FLIGHT_ARGUMENT_BYTES = 4096,      /* of one launch; more are cut */
    FLIGHT_ARGUMENT_RING_BYTES = 16384 /* of a lane's launches together */
};

struct flight_launch {
    uint64_t launch;          /* the id of a launch record of this kernel: of this shape, if it has one */
    uint64_t stream, context; /* handles, as numbers */
    uint64_t token;           /* the caller's own, handed back by flight_read */
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    uint16_t argument_bytes;
    uint8_t outcome; /* enum verdict, or OUTCOME_EXCLUDED */
    uint8_t rejected;
};

struct flight_slot {
    _Atomic uint64_t cursor; /* the lane's, after this launch; 0 while the slot is being written */
    uint64_t ticks;
    struct flight_launch launch;
};

struct flight_mark {
    _Atomic uint64_t handle, ticks;
};

struct flight_lane {
    /* Launches in the high half and argument bytes in the low, so that one addition reserves both. */
    _Alignas(64) _Atomic uint64_t cursor;
    _Atomic uint64_t outcomes[OUTCOME_COUNT];
    struct flight_mark marks[FLIGHT_MARKS];
    struct flight_slot slots[FLIGHT_SLOTS];
    /* With room at the end, so that no launch's arguments wrap. */
    uint8_t arguments[FLIGHT_ARGUMENT_RING_BYTES + FLIGHT_ARGUMENT_BYTES];
    struct rehearsing rehearsing;
};

struct flight {
    uint64_t magic;
    int64_t pid;
    _Atomic uint32_t lanes_taken;
    _Atomic uint32_t exited; /* on purpose, but with no time for a summary */
    char log_path[4096];
    struct flight_lane lanes[FLIGHT_LANES];
};

/* A thread's handle: see reporter_flight_writer. */
struct flight_writer {
    struct flight_lane *lane;
    struct tally_lane *tally_lane;
};

extern __attribute__((visibility("hidden"))) _Atomic uint64_t flight_clock;

/* Orders what this process's threads do. It counts, since reading the time costs a launch more than all else here. */
static inline uint64_t flight_ticks(void)
{
    return atomic_fetch_add_explicit(&flight_clock, 1, memory_order_relaxed);
}

static inline uint32_t flight_kept_bytes(const struct flight_launch *launch)
{
    return launch->argument_bytes < FLIGHT_ARGUMENT_BYTES ? launch->argument_bytes : FLIGHT_ARGUMENT_BYTES;
}

/* Call for EVERY launch, cached, refused or excluded, before it goes on: this is also what counts it. */
static inline void flight_record(const struct flight_writer *writer, const struct flight_launch *launch,
                                 const void *arguments)
{
    assert(launch->outcome < OUTCOME_COUNT);
    struct flight_lane *lane = writer->lane;
    uint32_t size_bytes = flight_kept_bytes(launch);
    uint64_t step = (UINT64_C(1) << 32) + size_bytes;
    /* The additions come first: each would wait for the stores before it, which are seldom in the cache. */
    uint64_t cursor = atomic_fetch_add_explicit(&lane->cursor, step, memory_order_relaxed), ticks = flight_ticks();
    atomic_fetch_add_explicit(&lane->outcomes[launch->outcome], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&writer->tally_lane->outcomes[launch->outcome], 1, memory_order_relaxed);
    struct flight_slot *slot = &lane->slots[(cursor >> 32) % FLIGHT_SLOTS];
    atomic_store_explicit(&slot->cursor, 0, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    slot->ticks = ticks;
    slot->launch = *launch;
    if (size_bytes)
        memcpy(lane->arguments + cursor % FLIGHT_ARGUMENT_RING_BYTES, arguments, size_bytes);
    atomic_store_explicit(&slot->cursor, cursor + step, memory_order_release);
}

/* Takes back this thread's last flight_record, when the launch is to be judged and recorded again. */
static inline void flight_retract(const struct flight_writer *writer, unsigned outcome)
{
    struct flight_lane *lane = writer->lane;
    lane->slots[((lane->cursor >> 32) - 1) % FLIGHT_SLOTS].cursor = 0;
    lane->outcomes[outcome]--;
    writer->tally_lane->outcomes[outcome]--;
}

/* A synchronisation of a stream or context succeeded. `began` is flight_ticks() from before the call. */
static inline void flight_synchronized(const struct flight_writer *writer, uint64_t handle, uint64_t began)
{
    struct flight_mark *mark = &writer->lane->marks[(handle * UINT64_C(0x9e3779b97f4a7c15) >> 32) % FLIGHT_MARKS];
    atomic_store_explicit(&mark->ticks, 0, memory_order_relaxed);
    atomic_store_explicit(&mark->handle, handle, memory_order_release);
    atomic_store_explicit(&mark->ticks, began, memory_order_release);
}

/* Round a rehearsal: see rehearsing.h. */
void flight_rehearsal_begin(const struct flight_writer *writer, enum rehearsing_extent extent, const char *kernel,
                            const uint32_t grid[3], const uint32_t block[3]);
void flight_rehearsal_end(const struct flight_writer *writer);

struct flight_entry {
    struct flight_launch launch;
    uint64_t ticks;
    const uint8_t *arguments; /* flight_kept_bytes of them, or NULL if later launches have overwritten them */
    bool finished;            /* it was refused, or a good synchronisation followed it */
};

struct arena;

/* The launches remembered, oldest first, copied into `arena`. Safe on a ring that is being written, or is corrupt. */
size_t flight_read(const struct flight *flight, struct arena *arena, struct flight_entry **entries);
/* Likewise, those that are not `finished`. */
size_t flight_read_unfinished(const struct flight *flight, struct arena *arena, struct flight_entry **entries);
void flight_count(const struct flight *flight, uint64_t outcomes[OUTCOME_COUNT]);
/* The rehearsals that have not ended, which flight_count leaves out. Returns their number. */
size_t flight_cut_rehearsals(const struct flight *flight, struct cut_rehearsal cuts[FLIGHT_LANES]);

/* Maps a new ring at `path`. NULL if it cannot be made. */
struct flight *flight_create(const char *path, const char *log_path);
/* A private copy of the ring at `path`, to be freed; NULL if that is no ring of this release. */
struct flight *flight_load(const char *path);

#endif
