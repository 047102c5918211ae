/* A hash of 128 bits, for telling contents apart by. It is no defence against someone who chooses them. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. */
struct digest {
    uint64_t low, high;
};

void digest_add(struct digest *digest, const void *bytes, size_t size_bytes);
/* `text` may be NULL. */
void digest_add_text(struct digest *digest, const char *text);

#define DIGEST_ADD_NUMBERS(digest, ...) \
    digest_add(digest, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static inline bool digests_are_equal(struct digest a, struct digest b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
