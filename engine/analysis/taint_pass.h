/*
 * Following bad reads to their use.
 *
 * A *detect pass* runs the control slice and only suspects: it notes that two accesses conflict. If it does, a *taint
 * pass* runs the cluster again, on the same schedule, with every instruction. Each bad read then gets a *cause*, which
 * taints the bits that it loads. A read that is bad because of a write that came after it is known from the detect
 * pass's notes. A cause is harmless only if its taint dies: in a register, in shared or local memory, or in a select
 * that drops it.
 */
#ifndef ENGINE_ANALYSIS_TAINT_PASS_H
#define ENGINE_ANALYSIS_TAINT_PASS_H

#include "engine/analysis/analysis.h"
#include "engine/analysis/late_writes.h"

/* What a detect pass found in a cluster that has conflicts. */
struct suspicion {
    struct late_writes late_writes;
};

struct taint_pass {
    LIST(struct cause *) causes;
    struct cause_lists lists;
    struct table by_sites;
    struct table moved; /* see global/unwritten.c */

    /* The read in hand, for the shadow's conflicts. */
    uint64_t address;
    struct datum *incoming;
    uint32_t awaited; /* its bytes that another warp writes later, with nothing ordering the two */
};

/* The shadow's handler; its context is the address space. */
void taint_pass_conflict(void *context, const struct actor *actor, const struct conflict *conflict);
/* Taints the read in hand, if a later write will spoil it. */
void taint_pass_late_writes(struct address_space *space, const struct actor *actor, enum role role, uint32_t address,
                            uint32_t size_bytes);
/* In a detect pass: there is something for a taint pass to follow. The two numbers tell it from other such things. */
void taint_pass_suspect(struct cluster_record *cluster, uint64_t kind, uint64_t sites);
void taint_pass_undefined(struct cluster_record *cluster, const struct event *event);
bool cause_is_in_tensor_memory(const struct cluster_record *cluster, const struct cause *cause);
/* What stands for the variable, allocation or tensor memory that a cause is about, or NULL. */
const void *cause_subject(const struct cluster_record *cluster, const struct cause *cause);
/* Taints some bytes that are being read. */
void taint_bytes_read(struct cluster_record *cluster, struct datum *datum, uint64_t first, uint64_t count,
                      struct cause cause, unsigned flags);
/* Hands on the causes that were used. */
void taint_pass_finish(struct cluster_record *cluster);

#endif
