/*
 * Bounds the memory of decoded kernels. A cached verdict does not need its kernel's code, so the kernels that were
 * rehearsed longest ago shed theirs, and are decoded again if they come with a new shape.
 */
#ifndef PRELOAD_DECODED_H
#define PRELOAD_DECODED_H

#include <stdbool.h>
#include <stddef.h>

struct function;

/* A function's place in the list. Zero-initialise. The process's lock guards it. */
struct decoded {
    struct function *earlier, *later;
    size_t held_bytes; /* 0 if it is not listed */
    bool is_exempt;
};

/* After a use of the function's kernel. Needs its `judging`. */
void decoded_note_use(struct function *function);
/* Its kernel is never shed from now on: findings point into it, or it is leaving the table. Needs the process's lock.
 */
void decoded_exempt(struct function *function);
void decoded_after_fork(void);

#endif
