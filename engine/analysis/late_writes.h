/* Writes that spoil reads made before them. A detect pass notes them, so that its taint passes can taint those reads.
 */
#ifndef ENGINE_ANALYSIS_LATE_WRITES_H
#define ENGINE_ANALYSIS_LATE_WRITES_H

#include "engine/analysis/analysis.h"

/* A write that is unordered with the reads that an agent made later than `floor`. Listed by reader and group. */
struct late_write {
    struct stamp write;
    uint32_t address, size_bytes, serial, floor;
    uint32_t least_floor; /* of it and all later ones */
    bool concurrent;      /* as in struct conflict */
                          /* What it writes, as a taint pass found. */
    enum pass filled_in_pass;
    struct contents contents;
    bool varies; /* it is an atomic, or lanes of one instruction write different values */

    struct late_write *earlier, *later;
};

struct late_writes {
    struct table lists;
    size_t count;
    bool overflowed;
};

void late_writes_note(struct late_writes *writes, const struct address_space *space, const struct actor *writer,
                      const struct conflict *conflict);
/* In a taint pass: notes the value of the write in hand. */
void late_writes_fill(struct late_writes *writes, const struct address_space *space, const struct actor *writer,
                      const struct conflict *conflict);
/* In a taint pass: the first that is being made now or is still to come, or NULL. */
struct late_write *late_writes_from_now(const struct late_writes *writes, const struct address_space *space,
                                        uint32_t address, uint32_t reader);

#endif
