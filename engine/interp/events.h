/*
 * All that an observer sees of the interpreter. Events say what happens, never whether it is a mistake. With no
 * observer the interpreter is a virtual device: it works on real memory, and stops where a GPU would fault.
 */
#ifndef ENGINE_INTERP_EVENTS_H
#define ENGINE_INTERP_EVENTS_H

#include "engine/interp/launch_state.h"
#include "engine/isa/tensor/tensor_map.h"

struct cluster;

/* ---- Memory ---- */

enum role { ROLE_READ, ROLE_POLL /* a read that expects others to write */, ROLE_ATOMIC, ROLE_WRITE };

/* What moves the bytes. From BY_BULK_COPY on, that is the async proxy. */
enum performer {
    BY_THREAD,
    BY_COPY,
    BY_BULK_COPY,
    BY_WGMMA_WARP,
    BY_WGMMA_WARPGROUP,
    BY_TMEM_LOAD,
    BY_TMEM_STORE,
    BY_TENSOR_CORE /* tcgen05.mma, cp or shift */
};

enum { MAX_FLAG_BYTES = 16 };

/* What a flag in global memory has held: see memory/stale.c. */
struct past_value {
    uint64_t written_at, replaced_at;
    uint64_t replacer; /* a cluster */
    uint8_t value[MAX_FLAG_BYTES];
    const void *observed; /* what the observer keeps of it */
};

/* The lanes of one instruction that go to one state space, block and allocation. */
struct access {
    struct lanes address; /* within `space`; for shared memory, within the block of `rank` */
    const struct step *step;
    const struct reg *base;
    enum role role;
    enum ptx_space space;
    uint32_t size_bytes, align;
    uint32_t warp_index, rank, mask;
    unsigned lane;            /* the one that acts now */
    uint32_t past_provenance; /* lanes that leave the shared variable which their address derives from */
    struct region *region;

    enum performer performer;
    const struct mbarrier *barrier; /* that a bulk copy completes on, or NULL */
    bool resets;                    /* it is a compare-and-swap that would leave 0 */
    bool names_barrier;             /* it is a copy, or its mbarrier, and so needs no thread to outlive it */
    bool repeats_store;             /* an earlier lane of this instruction has issued the very same bulk store */
    /* Writes with the same source put the same value in the same place; 0 if there is none. Or one for each lane. */
    uint64_t source;
    const uint64_t *lane_sources;
    const uint8_t *lane_bytes; /* in on_lanes, if they are known: what each lane writes, MAX_ACCESS_BYTES apart */
    /* Of a flag, by lane: the earlier value that it has read, and the one that it has replaced. All may be NULL. */
    const struct past_value *const *stale;
    struct past_value *const *replaced;

    /* The interpreter's own. */
    struct warp *warp;
    struct cta *cta;
    struct address_form form;
    uint32_t left;
    bool has_one_address; /* in all the lanes that it began with */
};

struct byte_span {
    uint64_t lowest, end;
};

/* The least that holds what these lanes touch. There must be one. */
/* Takes from `*left` lanes that are likely to be neighbours in memory. In a matrix's fragment, those lie some lanes
 * apart. */
static inline uint32_t access_take_neighbours(const struct access *access, uint32_t *left)
{
    const unsigned first = first_lane(*left);
    uint32_t taken = *left;
    for (unsigned apart = 2; HAS_FAST_PATHS && first + apart < WARP_LANES && apart <= 8; apart *= 2)
        if (*left >> (first + apart) & 1 &&
            access->address.at[first + apart] == access->address.at[first] + access->size_bytes)
            taken = *left & ALL_LANES / ((1U << apart) - 1) << first;
    *left &= ~taken;
    return taken;
}

static inline struct byte_span access_span(const struct access *access, uint32_t lanes)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    FOR_LANES (lane, lanes) {
        lowest = access->address.at[lane] < lowest ? access->address.at[lane] : lowest;
        highest = access->address.at[lane] > highest ? access->address.at[lane] : highest;
    }
    return (struct byte_span){lowest, highest + access->size_bytes};
}

/* Takes from `*left` its first lane and the others at the same address. */
uint32_t access_take_alike(const struct access *access, uint32_t *left, uint64_t *address);
/* Whether a lane's local access lies outside the array, in every live frame that has it. `offset` is from the oldest.
 */
bool access_leaves_array(const struct access *access, unsigned lane, const struct local_array *array, int64_t *offset);

enum { CHUNK_PAGE_BYTES = 1024 };

/* Aligned chunks of 16 bytes in one aligned kilobyte of a block's memory, a bit for each. */
struct chunk_page {
    uint32_t address;
    uint64_t chunks;
};

/* Why the interpreter has no bytes for an address, or a GPU would not serve it. */
enum bad_address {
    ADDRESS_UNALIGNED,
    ADDRESS_PAST_SHARED,
    ADDRESS_PAST_ALLOCATION,
    ADDRESS_FREED,
    ADDRESS_NULL,
    ADDRESS_UNMAPPED,
    ADDRESS_PAST_FRAME,     /* of local memory, or the arguments */
    ADDRESS_PAST_ARRAY,     /* a local one, but within the frame */
    ADDRESS_PAST_PARAMETER, /* a read, which a GPU serves from whatever lies there */
    ADDRESS_NOT_FOR_ATOMICS,
};

/* What is done with columns of tensor memory. */
enum column_use { COLUMNS_ALLOCATED, COLUMNS_FREED, COLUMNS_READ, COLUMNS_WRITTEN };

/* ---- Barriers ---- */

enum { BLOCK_BARRIERS = 16, MAX_MBARRIER_COUNT = (1 << 20) - 1 };

struct block_barrier {
    uint32_t expected, arrived; /* threads; `expected` is 0 for all that live */
    uint32_t warps;             /* that have arrived, as a set */
    uint32_t site;              /* of the first */
};

struct mbarrier {
    uint32_t address, rank;
    uint32_t index; /* within its cluster, from 0 */
    bool valid;
    uint32_t expected, pending, phase;
    uint64_t promised_bytes, delivered_bytes, bytes_in_flight; /* in this phase */
    uint32_t completions, awaited; /* phases since its first init, and how many of them a thread has waited out */
    struct mbarrier *next, *next_to_land;
    bool is_queued; /* to land */
};

enum wait_state {
    READY,
    GATHERING,
    AT_BARRIER,
    AT_CLUSTER_BARRIER,
    AT_WARPGROUP,
    FOR_REGISTERS,
    FOR_COLUMNS,
    FOR_PEER,
    PARKED,
    HELD_BACK
};

/* Lanes that cannot go on. */
struct wait {
    uint32_t warp, lanes;
    const struct step *step;
    enum wait_state state;
    bool on_global_word;
    const struct mbarrier *mbarrier;         /* or NULL */
    uint32_t barrier, arrived, participants; /* AT_BARRIER */
};

/* ---- Events ---- */

/* Each names the member of struct event that it fills. */
enum event_kind {
    /*
     * A fence, commit, wait for a group, cp.async, bulk copy, wgmma, tcgen05, cancellation, arrival at the cluster
     * barrier, wait for the last grid or exit is about to run; or the arithmetic that gives a copy its size.
     */
    EVENT_INSTRUCTION,
    EVENT_SHARED_ACCESS, /* memory: it is about to be made */
    EVENT_GLOBAL_ACCESS, /* memory: in an allocation that is written, or has unwritten bytes; or any, if the group asks
                          */
    EVENT_FLAG_ACCESS,   /* memory: an atomic, or a volatile or scoped load or store, has been made */
    EVENT_BAD_ADDRESS,   /* memory: it is dropped, unless it is only unaligned */
    EVENT_FRAGMENT,      /* memory: a wmma load or store, whose first row and stride are aligned */
    EVENT_TENSOR_COPY,   /* tensor */
    EVENT_BULK_STORE,    /* a copy joins its thread's open bulk group */
    EVENT_ILLEGAL,       /* text: why the copy engine or the tensor core refuses */
    EVENT_TRAP,          /* or a failed assertion */

    EVENT_WARP_SYNC,
    EVENT_EXCHANGE, /* exchange: lanes meet at a shuffle, vote or the like, and not as a whole warp with full masks */
    EVENT_UNDEFINED_RESULT, /* exchange: a shuffle may read a lane that does not take part; or a failed cancellation is
                               asked for its block */
    EVENT_PART_OF_WARP, /* absent: it runs a warp-wide instruction. These live lanes never came; others may not exist */
    EVENT_BARRIER_ARRIVE,   /* barrier, as it was before */
    EVENT_BARRIER_COMPLETE, /* barrier; `warp` is its block's first */
    EVENT_CLUSTER_COMPLETE,
    EVENT_CLUSTER_RESUME,

    /* These have `mbarrier`, as it was before. */
    EVENT_MBARRIER_INIT,    /* as it is after, with its count */
    EVENT_MBARRIER_USE,     /* before each of the rest. The object is NULL if there is none that is valid */
    EVENT_MBARRIER_UPDATE,  /* by one lane that opens a phase, counts bytes, or brings more arrivals than are pending */
    EVENT_MBARRIER_ARRIVED, /* any lanes, after their updates and before the phase ends */
    EVENT_MBARRIER_DELIVER, /* a copy's bytes set out; `rank` is the block that they go to */
    EVENT_MBARRIER_COMPLETE,
    EVENT_MBARRIER_WAITED,

    EVENT_WGMMA_STARTED,    /* all four warps have come, and the operands in registers have been read */
    EVENT_ACCUMULATOR_READ, /* flight: the warp's latest wgmma or tcgen05.ld that writes a source, from 1 */
    EVENT_COLUMNS,          /* columns: before that is done, which it is only if they are held */

    EVENT_DEADLOCK, /* deadlock: all threads wait, and that is certain to last */
    EVENT_END,      /* is_complete: all its threads have exited, and were followed all the way */
    EVENT_KINDS,
};

struct event {
    enum event_kind kind;
    uint32_t warp, lanes; /* the warp within its cluster */
    const struct step *step;
    enum gpu_fault fault; /* that a GPU is certain to raise */
    struct {
        const struct access *access;
        enum bad_address problem;
        const struct region *region; /* that a bad address was meant for */
        uint64_t stride_bytes;
        uint32_t all_lanes;  /* of a fragment */
        uint32_t grid_syncs; /* that its block has arrived at */
    } memory;
    union {
        const char *text;
        uint32_t absent, flight;
        bool is_complete;
        const struct deadlock *deadlock;
        struct {
            const struct lanes *masks;
            uint32_t live;
            uint32_t source;     /* the absent lane; NONE if it is not known */
            struct datum *value; /* NULL unless taint is followed; it may be tainted */
        } exchange;
        struct {
            const struct tensor_map *map;
            uint32_t address;
        } tensor;
        struct {
            const struct tmem_tile *tile;
            enum column_use use;
            uint32_t rank, held_units;
        } columns;
        struct {
            const struct block_barrier *state;
            uint32_t number, threads;
            const struct step *other; /* by which `other_lanes` came, if the warp is split; else NULL */
            uint32_t other_lanes;
            /* On completion, for each warp of the block: the lanes that go on, and where they waited. */
            const uint32_t *resumed, *sites;
        } barrier;
        struct {
            const struct mbarrier *object;
            uint32_t rank, address, count, bytes;
        } mbarrier;
    };
};

struct deadlock {
    const struct wait *waits; /* of the first cluster that waits */
    size_t wait_count;
    uint64_t clusters_unstarted; /* that would release them, but cannot start while they hold the device */
    uint64_t clusters_finished;
    uint64_t exit_cluster; /* if any has: one that ended without releasing them, and where */
    uint32_t exit_site;
};

/* What a tainted value has reached. */
enum use { USE_OPERAND, USE_STORED, USE_STEERS };

/* `start` gives the first argument of the others. The accesses to memory have calls of their own, for speed. */
struct observer {
    void *(*start)(void *context, struct cluster *cluster, uint64_t id, struct arena *arena);
    void (*on_event)(void *cluster, const struct event *event);
    /* All lanes make an access that can be judged without taint; or a wgmma reads these chunks of 16 bytes. */
    void (*on_lanes)(void *cluster, const struct access *access);
    void (*on_chunks)(void *cluster, const struct access *access, const struct chunk_page *pages, size_t count);
    /* One lane reads or writes. Either datum may be NULL; the one that is read may be tainted. */
    void (*on_bytes)(void *cluster, const struct access *access, uint64_t address, uint32_t size_bytes,
                     struct datum *read, const struct datum *written);
    /* Only if the group shows its steps: a slot decides what happens next, or a step is about to be run, in these
     * lanes. */
    void (*on_guard)(void *cluster, uint32_t warp, uint32_t slot, uint32_t lanes);
    void (*on_run)(void *cluster, uint32_t warp, const struct step *step, uint32_t lanes);
    /* A digest of what it holds beside these registers. Iterations repeat only if that does too. */
    uint64_t (*digest)(void *cluster, uint32_t warp, const uint32_t *slots, size_t count);
    /* Only while taint is followed. */
    void (*on_step)(void *cluster, uint32_t warp, const struct step *step);
    void (*on_use)(void *cluster, uint32_t thread, const struct step *step, const struct causes *causes, enum use use);
};

/* ---- What an observer may ask ---- */

const struct reg *cluster_operand(const struct cluster *cluster, uint32_t warp, const struct step *step,
                                  unsigned source);
const struct reg *cluster_register(const struct cluster *cluster, uint32_t warp, uint32_t slot);
/* Those of a warp's lanes that wait for a word or an mbarrier to change. */
uint32_t cluster_parked_lanes(const struct cluster *cluster, uint32_t warp);
/* How many calls of grid.sync() its group has been let through, once it waited for the blocks that were left out. */
uint32_t cluster_grid_syncs_over(const struct cluster *cluster);
/* The sites of the calls that a thread is in, innermost first. Returns how many. */
unsigned cluster_callers(const struct cluster *cluster, uint32_t thread, uint32_t *sites, unsigned most);
/* Whether it is certain that nothing has stored to a shared byte, not even an atomic. Only while taint is followed. */
bool cluster_is_untouched(const struct cluster *cluster, uint32_t rank, uint32_t address);
/* Before a global write: a bit for each byte that it may change. The datum may be NULL. */
uint32_t cluster_changed_bytes(const struct access *access, uint64_t address, uint32_t size_bytes,
                               const struct datum *written);
/* Whether the kernel has looked at the bits of an address in a shared variable, as a test of alignment would. */
bool cluster_has_tested(const struct cluster *cluster, provenance_id provenance);

/* ---- What an observer may do ---- */

/* Says that something was not checked at `step`, which may be NULL. */
void cluster_gap(struct cluster *cluster, const struct step *step, const char *what);
/* These do so too, and stop following the warp, or the whole cluster. */
void cluster_abandon(struct cluster *cluster, uint32_t warp, const struct step *step, const char *what);
void cluster_halt(struct cluster *cluster, const char *what);
/* Halts it, and asks for a slice that says whether each use of a register in flight is made. */
void cluster_want_uses(struct cluster *cluster);
/* Says that other clusters, for which this one stands, reach these bytes through the base of a lane's access. */
void cluster_widen_span(const struct access *access, unsigned lane, uint64_t lowest, uint64_t end);
/* It tells these shared bytes apart by where they were copied from, so a tensor copy to them must come row by row. */
void cluster_want_rows(struct cluster *cluster, struct byte_span span);
/* It has no more use for on_guard and on_run. */
void cluster_hide_steps(struct cluster *cluster);
/* From on_run of a formula: it is to be shown each part too. */
void cluster_want_parts(struct cluster *cluster);
/* Counts the observer's own work towards the budget. */
void cluster_charge(struct cluster *cluster, uint64_t steps);
/* Something was seen that need not repeat from iteration to iteration. If it `spoils` them, iterations that were cut
 * must be run too. */
void cluster_keep_iterations(struct cluster *cluster, bool spoils);
/* Something has happened that cut iterations may have caused. Returns whether there were any: the run is then void. */
bool iterations_object(struct cluster *cluster);

#endif
