/*
 * The interpreter's state, which is private to it. A block outside a cluster counts as one; a *group* is the
 * clusters that run together. Everything here can be suspended: a warp's lanes form *lane groups*, each at its own
 * step, ready or waiting.
 */
#ifndef ENGINE_INTERP_STATE_H
#define ENGINE_INTERP_STATE_H

#include <assert.h>

#include "engine/interp/run.h"

enum { MAX_CALL_DEPTH = 1024 };

/* A byte's state. Above these: it was written by a store of class `state - BYTE_SKIPPED` that the slice left out. */
enum byte_state { BYTE_UNTOUCHED, BYTE_KNOWN, BYTE_UNKNOWN, BYTE_SKIPPED };

/* Shared or local memory. Each array is NULL if the run has no use for it. */
struct plane {
    uint8_t *value, *state, *taint;
    const struct causes **causes;
    provenance_id *provenances; /* of each word; made when the first pointer is stored */
    size_t size_bytes;
};

struct lane_group {
    uint32_t pc, mask;
    uint8_t state;
    const struct step *step; /* where it waits */
    uint64_t subject;        /* what for: a barrier's number, or an address */
};

struct call_frame {
    struct call_frame *caller;
    uint32_t return_pc, caller_sp, caller_allocated, callee, depth;
    struct saved_register *saved;
    uint32_t saved_capacity;
};

struct poll_memory {
    uint64_t digest; /* of the site and the addresses */
    uint64_t value;
};

/* How a loop's last iterations compared: see iterations.c. */
struct iteration_watch {
    uint64_t digest;
    uint32_t iterations, steady_iterations;
};

struct warp {
    struct reg *regs;
    const struct reg *constants;
    struct cluster *cluster;
    struct cta *cta;
    uint32_t index; /* within the cluster */
    uint32_t live;
    /* The lane group that is running, and the step at which it must let another catch up. */
    uint32_t running, pc, limit;
    uint32_t lane_group_count;
    struct lane_group *lane_groups;
    uint32_t lane_group_capacity;
    bool forced;     /* the step in hand goes on without lanes that it waited for */
    bool may_signal; /* it has been held back, and its turn has come */
    bool has_parted; /* some of its lanes have waited without the others */
    uint32_t replicated_stores;
    bool abandoned; /* it could not be followed any further */

    const struct iteration *cutting; /* the loop whose iterations it now cuts, or NULL */
    struct iteration_watch iterations[MAX_ITERATION_DEPTH];
    uint64_t cut_digest; /* of all the iterations that it has cut */

    uint32_t patience; /* how many polls may fail before it is parked again */
    uint32_t polls;
    struct poll_memory last_polls[2];
    /* See memory/stale.c: its last poll that was given an earlier value, and the time of that poll's next try. */
    const struct step *stale_step;
    uint64_t retry_time;
    bool has_stale_value;
    uint64_t clock_ticks, clock_step;

    struct plane local; /* lane after lane */
    uint32_t local_stride;
    struct call_stacks {
        struct call_frame *top[WARP_LANES];
        uint32_t sp[WARP_LANES];
        uint32_t allocated[WARP_LANES]; /* by alloca, after the frame */

    } * stacks;

    int32_t gained_registers;     /* by setmaxnreg, for each thread */
    uint32_t flights, wgmma_site; /* the former counts its wgmma, or its tcgen05.ld */
    uint32_t cluster_arrived;     /* lanes that have arrived at the cluster barrier's current phase */
    uint32_t exit_site;
};

struct barrier_state {
    struct block_barrier counts;
    uint32_t waiting; /* warps, as a set */
    uint32_t true_count, voters;
    const struct causes *vote_causes;
    bool vote_unknown;
};

struct cta {
    uint32_t rank, index[3];
    struct warp *warps;
    uint32_t live_warps, grid_arrivals;
    int32_t free_registers; /* for one thread of each of some warps */
    struct plane shared;    /* and tensor memory after it */
    uint32_t held_units;    /* of tensor memory, as a set */

    bool shared_unsure; /* a store to an unknown address may have written anything */
    struct barrier_state barriers[BLOCK_BARRIERS];
    struct table mbarriers;
    struct mbarrier *first_mbarrier;
    struct mbarrier *first_to_land, *last_to_land; /* of those with copies in flight */
    struct cluster *cluster;
};

struct cluster {
    struct arena arena;
    struct launch_state *state;
    struct group *group;
    struct worker *worker; /* whose thread runs it now */
    const struct program *program;
    const struct step *steps;
    const struct observer *observer;
    void *observed; /* what the observer keeps of it */
    bool follows_taint, shows_steps;
    bool shows_parts;            /* see cluster_want_parts */
    struct byte_span shown_rows; /* see cluster_want_rows */
    uint64_t id;
    struct cta *ctas;
    struct warp *warps;
    uint32_t warp_count, live_warps;

    uint64_t steps_run, step_limit;
    uint64_t progress; /* counts what might release a waiting thread */
    uint32_t idle_rounds;
    bool impatient; /* lanes may run ahead of parked ones */
    bool halted, incomplete;
    bool keeps_iterations, spoils_cuts; /* see cluster_keep_iterations */
                                        /* See periods/periods.h. */
    uint64_t trail, parities; /* hashes: of this round's shared addresses, and of the mbarriers in odd phases */
    struct period_watch *period_watch;
    struct period *recorded; /* or NULL */
    bool is_skipping;
    bool holds_signals;
    bool has_signalled; /* these two are of memory/stale.c */
    uint64_t flag_time;
    uint32_t memory_pollers, cluster_arrivals, mbarrier_count;

    struct call_frame *spare_frames;
    struct remembered_result *results; /* see ops/formula.c */
    bool *address_tested;              /* by provenance, for shared variables */
    uint8_t *operand_taint;            /* of the bytes that the wgmma or tcgen05.mma in hand reads */
    uint64_t last_accumulator;         /* see tcgen05/mma.c */
    uint64_t cancellations;
    struct cluster *next, *next_of_all;
};

/* The top byte of a shared address that leads a warp to a block of its cluster: see RANK_SHIFT. */
static inline uint32_t shared_rank_bits(const struct warp *warp, uint32_t rank)
{
    const uint32_t named = warp->cluster->state->code->uses_pairs ? rank : rank == warp->cta->rank ? 0 : rank + 1;
    return (rank < UINT8_MAX ? named : UINT8_MAX) << RANK_SHIFT;
}

static inline uint32_t shared_rank_of(const struct warp *warp, uint32_t address)
{
    const uint32_t named = address >> RANK_SHIFT;
    return warp->cluster->state->code->uses_pairs ? named : named ? named - 1 : warp->cta->rank;
}

/* ---- Events (events.c) ---- */

static inline void announce(struct warp *warp, struct event *event)
{
    event->warp = warp->index;
    if (warp->cluster->observer)
        warp->cluster->observer->on_event(warp->cluster->observed, event);
}

static inline void announce_lanes(struct warp *warp, enum event_kind kind, const struct step *step, uint32_t lanes)
{
    if (warp->cluster->observer && lanes)
        announce(warp, &(struct event){kind, .lanes = lanes, .step = step});
}

/* For what makes a GPU fault, which may be FAULT_NONE. That ends an execution, even if it is only likely. */
void announce_fault(struct warp *warp, struct event *event, enum gpu_fault fault, bool is_certain);
/* Ends an execution. */
void cluster_fault(struct cluster *cluster, const struct step *step, enum gpu_fault fault, const char *what);

/* ---- Registers (registers.c) ---- */

static inline const struct reg *operand(const struct warp *warp, uint32_t slot)
{
    return is_register(slot) ? &warp->regs[slot] : &warp->constants[slot & ~CONSTANT_FLAG];
}

static inline const struct reg *source_of(const struct warp *warp, const struct step *step, unsigned index)
{
    return operand(warp, step->sources[index]);
}

/* Notes that a pointer was used as a number. */
static inline void provenance_expose(const struct cluster *cluster, provenance_id provenance)
{
    if (provenance < cluster->state->named_provenances)
        cluster->worker->provenance_uses[provenance].by_value = true;
}

/* Notes that something looked at an address's bits, and so may be testing its alignment. */
static inline void provenance_test(const struct cluster *cluster, provenance_id provenance)
{
    if (provenance < FIRST_SHARED_PROVENANCE + cluster->state->code->layout.count)
        cluster->address_tested[provenance] = true;
}

void reg_fill(struct reg *reg, uint64_t value, provenance_id provenance);
void reg_fill_provenance(struct reg *reg, provenance_id provenance);
void reg_set_provenance(struct reg *reg, unsigned lane, provenance_id provenance);
/* Scratch register `index`, known and without provenance or taint, its values left as they were. */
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

/* ---- Lane groups and warps (warp.c) ---- */

void warp_run(struct warp *warp);
/* Takes lanes out of the running lane group, to go on at `pc` once they are READY. */
void warp_suspend(struct warp *warp, uint32_t mask, enum wait_state state, uint32_t pc, const struct step *step,
                  uint64_t subject);
/* Wakes the lane groups in `state` that wait for `subject`, and returns their lanes. */
uint32_t warp_wake(struct warp *warp, enum wait_state state, uint64_t subject);
uint32_t warp_lanes_in(const struct warp *warp, enum wait_state state);
/* These run one step out of turn, which must not make its lanes wait or branch. The observer is shown the first. */
void warp_run_step(struct warp *warp, const struct step *step, uint32_t mask);
void warp_run_unseen(struct warp *warp, const struct step *step, uint32_t mask);
/* Runs a step that waited for lanes which will never come. */
void warp_force(struct warp *warp, struct lane_group *lane_group);
/* True if every control source is known in these lanes. If not, the warp is abandoned. */
bool warp_controls_known(struct warp *warp, const struct step *step, uint32_t mask);
/* Stops following the warp. */
void warp_abandon(struct warp *warp, const struct step *step, const char *what);

static inline uint32_t pc_of(const struct warp *warp, const struct step *step)
{
    return (uint32_t)(step - warp->cluster->steps);
}

typedef void handler(struct warp *warp, const struct step *step, uint32_t mask);
#define OP(name, function, traits, shown_as) handler function;
#include "engine/ir/ops.def"
#undef OP

/* ---- Iterations that repeat (iterations.c) ---- */

/* At a cluster's end: objects unless all its warps cut the same iterations and met no conflict. */
void iterations_confirm(struct cluster *cluster);

/* ---- Periods that repeat (periods/) ---- */

/* Before each step while a period is recorded, also if its guard leaves no lane. */
void periods_note_step(struct warp *warp, const struct step *step, uint32_t mask);
/* After each turn of all warps. It may skip periods. */
void periods_end_round(struct cluster *cluster);

/* ---- Barriers (barrier.c, mbarrier.c) ---- */

/* Completes the barriers that waited only for lanes which have exited. */
void barriers_after_exit(struct warp *warp);
/* The barrier at a step's address in `lane`, in the block of `*cta`, or NULL after saying why there is none. */
struct mbarrier *mbarrier_find(struct warp *warp, const struct step *step, unsigned source, unsigned lane,
                               struct cta **cta);
/* As mbarrier_find, for an address that is known to lie in `cta`. */
struct mbarrier *mbarrier_at(struct warp *warp, const struct step *step, uint32_t lanes, struct cta *cta,
                             uint32_t address);
/* Notes a copy's bytes. They land only once no warp can run, so that a wait which passes too early does. */
void mbarrier_deliver(struct warp *warp, const struct step *step, unsigned lane, struct cta *cta,
                      struct mbarrier *barrier, uint32_t filled_rank, uint64_t bytes);
/* Lands some copies. Returns whether any were in flight. */
bool mbarriers_land(struct cluster *cluster);

/* Leaves a warp so many registers for each thread (register_pool.c). */
void registers_give_back(struct warp *warp, uint32_t kept);

/* ---- Polls and signals (polling.c) ---- */

/*
 * A wait orders only the signals that it needs. So the first signals of a small group are held back until nothing else
 * can run, and land one at a time: a thread that waits for too few then goes on before the rest have come.
 */
bool signal_is_held_back(struct warp *warp, const struct step *step, uint32_t mask);
/* In a contrary schedule, a warp that has drawn a ticket waits for the next round, lest it drain a queue alone. */
void signal_drawn(struct warp *warp, const struct step *step, uint32_t mask);
enum { HAS_DRAWN = 1 }; /* the subject of its wait */

/* Notes a change that a poll may be waiting for. */
void signal_change(struct cluster *cluster);
/* Whether the second order has cost so many failed polls that it is no longer kept to. */
bool polls_are_mostly_vain(const struct group *group);
/* After a poll: parks the lanes if they have just seen the same again. */
void signal_polled(struct warp *warp, const struct step *step, uint32_t mask, uint64_t address);

/* ---- Taint (taint.c) ---- */

/* Tells the observer what tainted values reach. */
void taint_use(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes, enum use use);
void taint_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask, enum use use);
/* Before each step, whose control sources are uses. */
void taint_step(struct warp *warp, const struct step *step, uint32_t mask);
/* For these lanes, if there are any, the step's first source is taken as the condition of an OP_SMEAR. */
void smear_in_place_of(struct warp *warp, const struct step *step, uint32_t mask);
void taint_lane(struct reg *reg, unsigned lane, uint64_t bits, const struct causes *causes);
/* Makes all bits of a warp's register depend on `causes` too. The slot may be NONE. */
void taint_slot(struct warp *warp, uint32_t slot, unsigned lane, const struct causes *causes);
void taint_arithmetic(const struct step *step, const struct reg *const sources[], struct reg *const results[],
                      uint32_t mask);
/* The masks of suspect bits, 0 in the other lanes. */
void taint_bits(const struct reg *reg, struct lanes *bits);
/* Taints the lanes that have bits set in `bits`. */
void taint_from_bits(struct reg *reg, const struct lanes *bits, const struct causes *causes);
/* For a value that is computed from all of these lanes. */
const struct causes *taint_causes(const struct reg *reg, uint32_t mask);
/* For results that each take only some of them. */
const struct causes *taint_pooled_causes(const struct reg *reg, uint32_t mask);

/* ---- Tensor maps (maps.c) ---- */

/* The valid map at a step's address in `lane`. If there is none, the warp is abandoned. */
bool map_read(struct warp *warp, const struct step *step, unsigned source, unsigned lane, struct tensor_map *map);

/* ---- Local memory (call.c) ---- */

uint32_t local_end(const struct warp *warp, const struct step *step, unsigned lane);
/* Whether the bytes lie in a variable of the thread's stack, for which it then makes room. */
bool local_holds(struct warp *warp, const struct step *step, unsigned lane, uint64_t address, uint32_t size_bytes);
/* Makes what the function in hand will return unknown, and dependent on `causes`, which may be NULL. */
void local_smear_results(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes);
/* Makes room for `size_bytes` in each lane. */
void local_reserve(struct warp *warp, uint32_t size_bytes);
void plane_create(struct plane *plane, struct cluster *cluster, size_t size_bytes);

/* ---- Clusters (cluster.c) ---- */

struct cluster *cluster_start(struct group *group, struct worker *worker, uint64_t id, uint64_t step_limit);
/* Runs until the cluster is over (true) or all of it waits. Failed polls are let through `patience` times a warp. */
bool cluster_run(struct cluster *cluster, struct worker *worker, uint32_t patience);
/* Hands its results to the group, and its memory back to the worker. */
void cluster_retire(struct cluster *cluster, struct worker *worker);
/* The region at an address, live or freed, or NULL. It is pinned. */
struct region *cluster_region_at(struct cluster *cluster, uint64_t address);

#endif
