/*
 * The interpreter's state. A *unit* is a cluster, or a block outside one; a *group* is the units that run together.
 * Everything here can be suspended: a warp's lanes form *strands*, each at its own step, ready or waiting.
 */
#ifndef ENGINE_MACHINE_MACHINE_H
#define ENGINE_MACHINE_MACHINE_H

#include "engine/machine/world.h"
#include "engine/order/footprint.h"
#include "engine/order/shadow.h"

enum { BLOCK_BARRIERS = 16, MAX_CALL_DEPTH = 1024, MAX_GROUP_DEPTH = 64, SCRATCH_REGISTERS = 12, REGION_CACHE = 8 };
enum { MAX_UNIT_WARPS = 16 * 32 };

/* The bits of a register that came from a bad read, and for each lane which reads: see trace.h. */
struct taint {
    struct lanes bits;
    const struct causes *causes[WARP_LANES];
};

/* A byte's state. Above these: it was written by a store of class `state - BYTE_SKIPPED` that the slice left out. */
enum byte_state { BYTE_UNTOUCHED, BYTE_KNOWN, BYTE_UNKNOWN, BYTE_SKIPPED };

/* Shared or local memory. Each array is NULL if the run has no use for it. */
struct plane {
    uint8_t *value, *state, *taint;
    const struct causes **causes;
    origin_id *origins; /* of each word; made when the first pointer is stored */
    size_t size_bytes;
};

enum strand_state { READY, GATHERING, AT_BARRIER, AT_CLUSTER_BARRIER, AT_WARPGROUP, PARKED, HELD_BACK };

struct strand {
    uint32_t pc, mask;
    uint8_t state;
    const struct step *step; /* where it waits */
    uint64_t subject;        /* what for: a barrier's number, or an address */
};

struct call_frame {
    struct call_frame *caller;
    uint32_t return_pc, caller_sp, callee, depth;
    struct saved_register *saved;
    uint32_t saved_capacity;
};

/* The last groups that each lane committed, as the count of operations issued by then. */
struct commit_ring {
    uint32_t count[WARP_LANES];
    uint32_t marks[MAX_GROUP_DEPTH][WARP_LANES];
};

/* A thread's bulk stores. */
struct bulk_queue {
    uint32_t agent, issued, finished;
    struct stamp newest;
};

struct poll_memory {
    uint64_t digest; /* of the site and the addresses */
    uint64_t value;
};

/* How a loop's last laps compared: see laps.c. */
struct lap_watch {
    uint64_t digest;
    uint32_t laps, steady_laps;
};

struct warp {
    struct reg *regs;
    const struct reg *constants;
    struct unit *unit;
    struct cta *cta;
    uint32_t index; /* within the unit */
    uint32_t live;
    /* The strand that is running, and the step at which it must let another catch up. */
    uint32_t running, pc, limit;
    uint32_t strand_count;
    struct strand *strands;
    uint32_t strand_capacity;
    bool forced;     /* the step in hand goes on without lanes that it waited for */
    bool may_signal; /* it has been held back, and its turn has come */
    bool abandoned;  /* it could not be followed any further */

    const struct lap *cutting; /* the loop whose laps it now cuts, or NULL */
    struct lap_watch laps[MAX_LAP_DEPTH];
    uint64_t cut_digest; /* of all the laps that it has cut */

    uint32_t patience; /* how many polls may fail before it is parked again */
    uint32_t polls;
    struct poll_memory last_polls[2];
    uint64_t clock_ticks, clock_step;

    struct plane local; /* lane after lane */
    uint32_t local_stride;
    struct call_stacks {
        struct call_frame *top[WARP_LANES];
        uint32_t sp[WARP_LANES];
    } * stacks;

    struct warp_order *order; /* NULL if the run tracks no order */
    struct commit_ring *copy_groups, *bulk_groups, *wgmma_groups;
    struct bulk_queue *bulk;
    uint32_t wgmma_issued, wgmma_finished, wgmma_site, wgmma_wait_site;
    bool wgmma_fenced, wgmma_needs_fence; /* since the last product */
    uint32_t cluster_arrived;             /* lanes that have arrived at the cluster barrier's current phase */
    uint32_t fence_time;                  /* its writes up to this time have passed a device-wide fence */
    uint32_t segment;                     /* in the unit's footprint, from 1 */
    uint32_t exit_site;
    /* If its last barrier was one instruction and other warps' another: the first site, and the second plus 1. */
    uint32_t paired_from, paired_with;
    LIST(struct moment) history;
};

struct block_barrier {
    uint32_t expected, arrived; /* threads; `expected` is 0 for all that live */
    uint32_t warps, waiting;    /* as sets */
    uint32_t true_count, voters;
    const struct causes *vote_causes;
    bool vote_unknown;
    uint32_t site, other_site; /* the first warp's instruction, and another's plus 1 */
    struct clock *clock;
};

struct mbarrier {
    uint32_t address, agent;
    bool valid;
    uint32_t expected, pending, phase;
    /* In the current phase. */
    uint64_t promised_bytes, delivered_bytes, bytes_in_flight;
    struct stamp init, last_promise, last_delivery;
    const struct step *last_copy;
    uint32_t completions, awaited; /* phases since its first init, and how many of them a thread has waited out */
    struct stamp *waits;           /* by warp of its block: the last wait for the phase before this one */
    struct clock *gathered, *released;
    struct mbarrier *next;
};

struct warpgroup {
    uint32_t agent;
    struct clock *clock;
};

struct cta {
    uint32_t rank, index[3];
    struct warp *warps;
    uint32_t live_warps, grid_arrivals;
    struct plane shared;
    bool copies_in_flight;
    const struct horizon *glimpsed; /* through relaxed loads: the next fence acquires it */
    struct table glimpsed_by_flag;  /* an acquiring load of the same word does too */
    bool shared_unsure;             /* a store to an unknown address may have written anything */
    struct shadow shadow;
    struct block_barrier barriers[BLOCK_BARRIERS];
    struct table mbarriers;
    struct mbarrier *first_mbarrier;
    struct warpgroup *warpgroups;
    struct clock *departed; /* all that its exited threads knew and did */
    struct stamp *visits;   /* by thread of the unit: the last access to this block from another */
    struct unit *unit;
};

struct unit {
    struct arena arena;
    struct world *world;
    struct group *group;
    struct worker *worker; /* whose thread runs it now */
    const struct program *program;
    const struct step *steps;
    uint64_t id;
    struct cta *ctas;
    struct warp *warps;
    uint32_t warp_count, live_warps;
    uint64_t steps_run, step_limit;
    uint64_t progress; /* counts what might release a waiting thread */
    uint32_t idle_rounds;
    bool impatient; /* lanes may run ahead of parked ones */
    bool halted, incomplete;
    uint32_t memory_pollers;

    struct clocks clocks;
    uint32_t cluster_arrivals;
    struct call_frame *spare_frames;
    struct clock *cluster_gathered, *cluster_released;
    struct table flags; /* see signal.c */
    bool has_narrow_flags, has_fenced;
    uint32_t write_serial;
    struct footprint footprint;
    struct trace *trace; /* NULL in a scan */
    struct suspicion *suspicion;
    bool *address_tested; /* by origin, for shared variables */
    void *rule_state[RULE_COUNT];
    struct unit *next, *next_of_all;
};

enum pass { PASS_EXECUTE, PASS_SCAN, PASS_TRACE, PASS_TRACE_WITH_DATA };

/* Whether a scan cuts laps that repeat. One that has failed tells nothing. */
enum cuts { CUTS_BARRED, CUTS_ALLOWED, CUTS_MADE, CUTS_FAILED };

/* The suspects of a group, which last through its traces: see causes.h. */
struct suspects {
    LIST(struct suspect *) all;
    struct table by_key;
    bool follows_new;
    /* False in a first trace, which takes every late write for harmful while it learns their values, and proves
     * nothing. */
    bool knows_late_values;
};

struct group {
    struct world *world;
    const struct program *program;
    enum pass pass;
    uint32_t pass_number;
    bool is_rescan; /* the same incidents have been counted before */
    enum cuts cuts;
    struct arena arena;      /* lasts for one pass */
    struct arena *lasting;   /* for horizons and releases, which footprints point to */
    struct arena *notes;     /* lasts for all of them */
    struct table suspicions; /* by unit, in `notes` */
    struct suspects suspects;
    struct table overlay, chains, conflicts;
    uint32_t signals_to_hold; /* see signal_is_held_back */
    bool unsure;              /* stores that were not followed may have changed any tracked region */
    struct watches *watched;  /* set if the pass looks into overlaps between blocks */

    /* What it came to. */
    uint64_t signature; /* of the pairs of sites that conflict */
    bool contests;      /* the scan must be made again: see engine/order/shadow.h */
    bool stalled;       /* its blocks wait for something outside the group */
    bool talks;         /* its slice read atomics or flags in global memory */
    bool order_unsure;  /* it made more releases than are followed */
    bool needs_agents, out_of_steps, out_of_memory;
    struct store_set wanted;
    struct reason gap; /* the first thing that went unchecked */
    struct footprint *footprints;
    uint64_t steps_run, units_started, units_finished;
};

struct worker {
    struct reg scratch[SCRATCH_REGISTERS];
    struct taint scratch_taints[SCRATCH_REGISTERS];
    jmp_buf escape;
    struct arena arena; /* what outlives a group */
    struct unit *spare_units, *all_units;
    struct region *recent_regions[REGION_CACHE];
    unsigned next_recent;
    bool *contested; /* for every shadow that it makes, so that later blocks need no second scan */
    struct {
        const struct region *region;
        uint64_t number;
        const uint8_t *bytes;
    } recent_page;
    struct origin_use {
        uint64_t lowest, end; /* of what was accessed through it */
        bool by_value;        /* it was used as a number */
    } * origin_uses;          /* of the named ones */
    uint64_t unmapped_page;   /* the last that was found to be, plus 1 */
    void *context;            /* the observer's */
};

/* ---- Registers (registers.c) ---- */

static inline const struct reg *operand(const struct warp *warp, uint32_t slot)
{
    return is_register(slot) ? &warp->regs[slot] : &warp->constants[slot & ~CONSTANT_FLAG];
}

static inline const struct reg *source_of(const struct warp *warp, const struct step *step, unsigned index)
{
    return operand(warp, step->sources[index]);
}

static inline origin_id origin_of(const struct reg *reg, unsigned lane)
{
    return reg->rooted ? reg->origin[lane] : ORIGIN_NONE;
}

/* Notes that a pointer was used as a number. */
static inline void origin_expose(const struct unit *unit, origin_id origin)
{
    if (origin < unit->world->named_origins)
        unit->worker->origin_uses[origin].by_value = true;
}

/* Notes that something looked at an address's bits, and so may be testing its alignment. */
static inline void origin_test(const struct unit *unit, origin_id origin)
{
    if (origin < FIRST_SHARED_ORIGIN + unit->world->code->layout.count)
        unit->address_tested[origin] = true;
}

void reg_fill(struct reg *reg, uint64_t value, origin_id origin);
void reg_fill_origin(struct reg *reg, origin_id origin);
void reg_set_origin(struct reg *reg, unsigned lane, origin_id origin);
/* Scratch register `index`, known and without origin or taint, its values left as they were. */
struct reg *reg_scratch(struct warp *warp, unsigned index);
/* Copies the lanes in `mask` to a slot, which may be NONE. */
void reg_write(struct warp *warp, uint32_t slot, const struct reg *value, uint32_t mask);
void reg_forget(struct warp *warp, uint32_t slot, uint32_t mask);
/* Marks a register that was written in all lanes as uniform, if it is. */
void reg_settle(struct reg *reg);
/* The lanes in which a predicate is true. */
uint32_t reg_truth(const struct reg *reg);
/* Notes that the pointers in these lanes were used as numbers. */
void reg_expose(struct warp *warp, const struct reg *reg, uint32_t mask);

bool step_has_results(const struct step *step);
/* Scratch registers for a step's results, unknown until they are filled. */
void results_begin(struct warp *warp, const struct step *step, struct reg *out[]);
void results_commit(struct warp *warp, const struct step *step, struct reg *const out[], uint32_t mask);

/* ---- Strands and warps (warp.c) ---- */

void warp_run(struct warp *warp);
/* Takes lanes out of the running strand, to go on at `pc` once they are READY. */
void warp_suspend(struct warp *warp, uint32_t mask, enum strand_state state, uint32_t pc, const struct step *step,
                  uint64_t subject);
/* Wakes the strands in `state` that wait for `subject`, and returns their lanes. */
uint32_t warp_wake(struct warp *warp, enum strand_state state, uint64_t subject);
uint32_t warp_lanes_in(const struct warp *warp, enum strand_state state);
/* Runs a step that waited for lanes which will never come. */
void warp_force(struct warp *warp, struct strand *strand);
/* True if every control source is known in these lanes. If not, the warp is abandoned. */
bool warp_controls_known(struct warp *warp, const struct step *step, uint32_t mask);
/* Stops following the warp. */
void warp_abandon(struct warp *warp, const struct step *step, const char *what);
/* Says that something was not checked at `step`, which may be NULL. */
void unit_gap(struct unit *unit, const struct step *step, const char *what);

static inline uint32_t pc_of(const struct warp *warp, const struct step *step)
{
    return (uint32_t)(step - warp->unit->steps);
}

static inline uint32_t first_lane(uint32_t mask)
{
    return __builtin_ctz(mask);
}

/* What `lane` does at `step`, now. */
struct stamp stamp_now(const struct warp *warp, const struct step *step, unsigned lane);

typedef void handler(struct warp *warp, const struct step *step, uint32_t mask);
#define OP(name, function, traits, shown_as) handler function;
#include "engine/program/ops.def"
#undef OP

/* ---- Laps that repeat (laps.c) ---- */

/* Something has happened that cuts may have caused. Returns whether there were any: the unit has then halted. */
bool laps_object(struct unit *unit);
/* At a unit's end: objects unless all its warps cut the same laps and met no conflict. */
void laps_confirm(struct unit *unit);

/* ---- Barriers (barrier.c, mbarrier.c) ---- */

/* Completes the barriers that waited only for lanes which have exited. */
void barriers_after_exit(struct warp *warp);
/* The barrier at a step's address in `lane`, in the block of `*cta`, or NULL after saying why there is none. */
struct mbarrier *mbarrier_find(struct warp *warp, const struct step *step, unsigned source, unsigned lane,
                               struct cta **cta);
/* As mbarrier_find, for an address that is known to lie in `cta`. */
struct mbarrier *mbarrier_at(struct warp *warp, const struct step *step, unsigned lane, struct cta *cta,
                             uint32_t address);
/* Notes a copy's bytes. They land only once no warp can run, so that a wait which passes too early does. */
void mbarrier_deliver(struct cta *cta, struct mbarrier *barrier, const struct step *step, struct stamp copy,
                      uint64_t bytes);
/* Returns whether any were in flight. */
bool mbarriers_land(struct unit *unit);
/* A new agent. If there is no room the unit halts, and the group asks for more. */
uint32_t unit_new_agent(struct unit *unit);

/* ---- Async groups (copy.c) ---- */

void ring_commit(struct warp *warp, struct commit_ring **ring, unsigned lane, uint32_t issued);
/* How many operations are over once all but the newest `left` groups are. */
uint32_t ring_finished(const struct commit_ring *ring, unsigned lane, uint32_t left);
/* As ring_finished, for a wait. One that reaches further back than the ring leaves a gap. */
uint32_t ring_wait(struct warp *warp, const struct step *step, const struct commit_ring *ring, unsigned lane);

/* ---- Tensor maps (maps.c) ---- */

/* The valid map at a step's address in `lane`. If there is none, the warp is abandoned. */
bool map_read(struct warp *warp, const struct step *step, unsigned source, unsigned lane, struct tensor_map *map);

/* ---- Local memory (call.c) ---- */

uint32_t local_end(const struct warp *warp, const struct step *step, unsigned lane);
/* Makes what the function in hand will return unknown, and dependent on `causes`, which may be NULL. */
void local_smear_results(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes);
/* Makes room for `size_bytes` in each lane. */
void local_reserve(struct warp *warp, uint32_t size_bytes);
void plane_create(struct plane *plane, struct unit *unit, size_t size_bytes);

/* ---- Units (unit.c) ---- */

struct unit *unit_start(struct group *group, struct worker *worker, uint64_t id, uint64_t step_limit);
/* Runs until the unit is over (true) or all of it waits. Failed polls are let through `patience` times a warp. */
bool unit_run(struct unit *unit, struct worker *worker, uint32_t patience);
/* Hands its results to the group, and its memory back to the worker. */
void unit_retire(struct unit *unit, struct worker *worker);
/* The region at an address, live or freed, or NULL. It is pinned. */
struct region *unit_region_at(struct unit *unit, uint64_t address);

struct worker *worker_create(void *context);
void worker_destroy(struct worker *worker);

#endif
