/* Moves, packing and unpacking, and selection. */
#include <string.h>

#include "engine/isa/alu/floats.h"

#define FOUR(x) x, x, x, x
const struct lanes alu_low_words = {{FOUR(FOUR(UINT32_MAX)), FOUR(FOUR(UINT32_MAX))}};

VECTOR_LOOP(alu_move_predicate, 1, a != 0)
VECTOR_LOOP(alu_move_16, 1, low_bits(a, 16))
WORD_LOOP(alu_move_32, 1, a)
VECTOR_LOOP(alu_move_64, 1, a)

VECTOR_LOOP(alu_pack_halves, 2,
            low_bits(a, op->source_bits) | low_bits(b, op->source_bits) << (uint64_t)op->source_bits)

static inline void split(uint64_t *restrict low, uint64_t *restrict high, const uint64_t *restrict whole, unsigned bits,
                         unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        low[i] = low_bits(whole[i], bits);
        high[i] = low_bits(whole[i] >> bits, bits);
    }
}

VECTOR_CLONES __attribute__((flatten)) HANDLER(alu_unpack_halves)
{
    /* Two sinks may be the same lanes. */
    if (results[0] == results[1])
        return;
    if (count == 1)
        split(results[0]->at, results[1]->at, sources[0]->at, op->result_bits, 1);
    else
        split(results[0]->at, results[1]->at, sources[0]->at, op->result_bits, WARP_LANES);
}

/* Lays the sources end to end, and cuts the results from them. */
HANDLER(alu_repack)
{
    size_t source_bytes = op->source_bits / 8, result_bytes = op->result_bits / 8;
    for (unsigned lane = 0; lane < count; lane++) {
        uint8_t bytes[(ALU_MAX_SOURCES + 1) * sizeof(uint64_t)] = {0};
        for (unsigned i = 0; i < op->source_count; i++)
            memcpy(bytes + i * source_bytes, &sources[i]->at[lane], sizeof(uint64_t));
        for (unsigned i = 0; i < op->result_count; i++) {
            uint64_t value;
            memcpy(&value, bytes + i * result_bytes, sizeof value);
            results[i]->at[lane] = to_result(op, value);
        }
    }
}

VECTOR_LOOP(alu_select, 3, to_result(op, b ^ ((a ^ b) & -(c & 1))))
PLAIN_LOOP(alu_select_by_sign, 3, to_result(op, (int32_t)c >= 0 ? a : b))
PLAIN_LOOP(alu_select_by_float_sign, 3, to_result(op, float_read(PTX_F32, c, op->flags) >= 0 ? a : b))
