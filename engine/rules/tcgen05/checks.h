/* What the checks of tensor memory share. All of them listen through the rule tensor-memory. */
#ifndef ENGINE_RULES_TCGEN05_CHECKS_H
#define ENGINE_RULES_TCGEN05_CHECKS_H

#include "engine/rules/report/rule.h"

/* The latest time that one agent read, or wrote, one tile. */
struct tile_use {
    struct tmem_tile tile;
    struct stamp stamp;
    bool writes;
};

struct block_columns {
    LIST(struct tile_use) uses;
    struct stamp allocated[TMEM_COLUMNS / TMEM_UNIT_COLUMNS], freed[TMEM_COLUMNS / TMEM_UNIT_COLUMNS]; /* by unit */
    struct stamp relinquished, last_allocation;
    uint32_t last_columns, held_units;
};

struct warp_fences {
    uint32_t loads, stores; /* that had been issued at its last fence::before_thread_sync */
    uint32_t *known;        /* of the agents that are no threads, at its last fence::after_thread_sync; or NULL */
    uint32_t load_site;
};

struct tensor_memory {
    struct block_columns *blocks;
    struct warp_fences *warps;
};

static inline bool tiles_overlap(const struct tmem_tile *a, const struct tmem_tile *b)
{
    uint32_t lanes = 0;
    for (unsigned quarter = 0; quarter < TMEM_QUARTERS; quarter++)
        lanes |= a->lanes[quarter] & b->lanes[quarter];
    return lanes && a->column < b->column + b->columns && b->column < a->column + a->columns;
}

/* ---- What the ISA asks for, and the hardware is not known to need (fences.c) ---- */

void fences_event(struct cluster_record *cluster, struct tensor_memory *memory, const struct event *event);

/* ---- Two accesses to tensor memory (conflicts.c) ---- */

void tensor_conflict(struct cluster_record *cluster, const struct cause *cause);
/* What makes an instruction's work over. */
const char *tensor_remedy(const struct insn *insn);

#endif
