/* Sixteen elements of 4 or 6 bits, which lie together at the start of 16 bytes or have a byte each (PTX ISA 5.5.1.1).
 */
#ifndef ENGINE_ISA_TENSOR_SUB_BYTE_H
#define ENGINE_ISA_TENSOR_SUB_BYTE_H

#include <stdint.h>
#include <string.h>

enum { SUB_BYTE_ELEMENTS = 16 };

/* Gives each a byte, in which it lies `shift` bits up. */
static inline void sub_byte_expand(uint8_t bytes[SUB_BYTE_ELEMENTS], unsigned bits, unsigned shift)
{
    unsigned __int128 packed;
    memcpy(&packed, bytes, sizeof packed);
    for (unsigned i = 0; i < SUB_BYTE_ELEMENTS; i++, packed >>= bits)
        bytes[i] = (uint8_t)((packed & ((1U << bits) - 1)) << shift);
}

static inline void sub_byte_pack(uint8_t bytes[SUB_BYTE_ELEMENTS], unsigned bits)
{
    unsigned __int128 packed = 0;
    for (unsigned i = SUB_BYTE_ELEMENTS; i--;)
        packed = packed << bits | (bytes[i] & ((1U << bits) - 1));
    memcpy(bytes, &packed, sizeof packed);
}

#endif
