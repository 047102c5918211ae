/* Seeded numbers (SplitMix64). Each user has a stream of its own, so that one's draws do not move another's. */
#ifndef TESTS_ORACLE_RANDOM_H
#define TESTS_ORACLE_RANDOM_H

#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint32_t draw_bits(struct random *random)
{
    return (uint32_t)(scramble(random->state += 0x9e3779b97f4a7c15) >> 32);
}

static inline uint32_t draw_below(struct random *random, uint32_t end)
{
    return (uint32_t)((uint64_t)draw_bits(random) * end >> 32);
}

#endif
