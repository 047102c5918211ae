/*
 * What has tainted a value. An observer makes the labels; the interpreter only carries them along. A value can have
 * several, so that none hides another. Lists never change, and NULL is the empty one.
 */
#ifndef ENGINE_INTERP_CAUSES_H
#define ENGINE_INTERP_CAUSES_H

#include "base/table.h"

struct label {
    uint64_t kind;    /* one label of a kind stands for the others in a list */
    uint32_t family;  /* a small number. Those of one family may lie side by side without being pooled */
    uint32_t address; /* that a guess was read from */
    bool confirmed;   /* a compare-and-swap found that the word still held this guess */
};

/* Each makes a use prove less. */
enum cause_flag {
    CAUSE_UNSURE = 1, /* whether the value holds the labelled bits depends on unknown data */
    CAUSE_POOLED = 2, /* they lie beside those of another family, and may since have been dropped */
    CAUSE_MOVED = 4,  /* nothing has been computed from them: any arithmetic clears this */
    CAUSE_GUESS = 8,  /* a compare-and-swap of their word takes the label away */
};

struct cause_lists {
    struct arena *arena;
    struct table by_shape;
    size_t count;
};

struct causes {
    struct label *label;
    const struct causes *rest;
    struct cause_lists *lists;
    uint64_t shape;    /* equal in lists that differ only in which labels stand for their kinds */
    uint64_t families; /* a bit for each; the last stands for all higher ones */
    uint8_t flags, common_flags, any_flags;
};

const struct causes *causes_of(struct cause_lists *lists, struct label *label, unsigned flags);
/* For bits that each depend on both. */
const struct causes *causes_join(const struct causes *a, const struct causes *b);
/* For bits that lie side by side. */
const struct causes *causes_pool(const struct causes *a, const struct causes *b);
const struct causes *causes_flagged(const struct causes *causes, unsigned added, unsigned removed);
/* Takes out the guesses at a word that a compare-and-swap is given, and confirms them if it succeeded. */
const struct causes *causes_after_swap(const struct causes *causes, uint64_t address, bool succeeded);

#endif
