/*
 * A grid whose blocks meet only at grid.sync() can be covered class by class. A leader runs alone, and is let through
 * each call. The stretch between two calls is an *epoch*, with a footprint of its own: accesses of different epochs are
 * ordered, and those of different blocks in one epoch are not.
 *
 * That holds if every call is a barrier of the whole block, one thread's releasing arrival, its acquiring wait for all
 * others, and such a barrier again, with no global access between; and if no block acts on what another has written.
 * This file checks it. At anything else the grid must be rehearsed together.
 */
#include "engine/analysis/global/global.h"

static void require(struct cluster_record *cluster, bool holds)
{
    if (holds)
        return;
    cluster->group->needs_whole_grid = true;
    cluster_halt(cluster->running, "its blocks signal to each other in other ways than grid.sync()");
}

/* The arrivals of all blocks together flip the counter's top bit. The first block makes up the sum. */
static bool is_arrival(struct cluster_record *cluster, const struct event *event)
{
    const struct insn *insn = event->step->insn;
    const uint32_t others = (uint32_t)cluster->state->cluster_count - 1;
    if (event->step->op != OP_ATOMIC || !event->step->fetches || event->lanes & (event->lanes - 1))
        return false;
    const struct reg *added = cluster_operand(cluster->running, event->warp, event->step, 1);
    if (!cluster->id && cluster->group->class)
        class_dissolve(cluster->group->class);
    return insn->memory.releases && ptx_has(insn->ptx->mnemonic, "add") && !(added->unknown & event->lanes) &&
           (uint32_t)added->value.at[first_lane(event->lanes)] == (cluster->id ? 1 : (UINT32_C(1) << 31) - others);
}

static void note_signal(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct memory_form *form = &event->step->insn->memory;
    struct epochs *epochs = &cluster->epochs;
    const uint64_t address = access->address.at[first_lane(event->lanes)];
    epochs->counter = epochs->counter ? epochs->counter : address;
    require(cluster,
            address == epochs->counter && form->scope >= SCOPE_DEVICE && access->size_bytes == sizeof(uint32_t));
    if (access->role >= ROLE_ATOMIC) {
        require(cluster, epochs->stage == EPOCH_QUIET && is_arrival(cluster, event));
        epochs->stage = EPOCH_ARRIVED;
        return;
    }
    require(cluster, epochs->stage == EPOCH_ARRIVED && form->acquires && event->step->in_slice);
    if (cluster_grid_syncs_over(cluster->running) > cluster->footprint.epoch)
        epochs->stage = EPOCH_ACQUIRED;
}

void epochs_note_access(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct step *step = access->step;
    const bool reads = access->role != ROLE_WRITE;
    if (access->region == cluster->state->workspace) {
        note_signal(cluster, event);
        return;
    }
    if (access->role < ROLE_ATOMIC && !access->region->tracked)
        return;
    /* A copy may outlast its epoch, and grid.sync() does not order a load with .nc. */
    require(cluster,
            cluster->epochs.stage <= EPOCH_QUIET && access->performer == BY_THREAD && !step->insn->memory.noncoherent);
    /* Another block may have given these bytes their values, or written them for the first time. */
    require(cluster, !reads || !(step->fetches || (access->region->allocation.written && cluster->footprint.epoch)));
    cluster->epochs.stage = EPOCH_BUSY;
}

bool epochs_note_barrier(struct cluster_record *cluster, const struct event *event)
{
    const enum epoch_stage stage = cluster->epochs.stage;
    if (event->barrier.state->expected || stage == EPOCH_ARRIVED)
        return false;
    cluster->epochs.stage = EPOCH_QUIET;
    return stage == EPOCH_ACQUIRED;
}

void epochs_finish(struct cluster_record *cluster)
{
    require(cluster, cluster->epochs.stage <= EPOCH_QUIET);
    cluster->group->epoch_count = cluster->footprint.epoch + 1;
    cluster->group->grid_counter = cluster->epochs.counter;
}
