/* The shared memory descriptors of tcgen05, and the canonical layouts that they name (PTX ISA 9.7.16.3 and 9.7.16.4.1).
 */
#include "engine/isa/tcgen05/tcgen05.h"
#include "engine/isa/tensor/sub_byte.h"

enum { ADDRESS_MASK = 0x3ffff, PATTERN_ROW_SHIFT = 7 };
enum { LEADING_BIT = 16, STRIDE_BIT = 32, VERSION_BIT = 46, BASE_OFFSET_BIT = 49, MODE_BIT = 61 };
enum { MODE_ATOM_32B = 1 };

/* By mode; 0 if there is no such mode. */
static const uint32_t spans_bytes[] = {16, 128, 128, 0, 64, 0, 32, 0};

static uint32_t address_field(uint64_t descriptor, unsigned first_bit)
{
    return (uint32_t)(descriptor >> first_bit) * CORE_CHUNK_BYTES & ADDRESS_MASK;
}

bool descriptor_check(const struct shared_matrix *matrix, struct reason *why)
{
    const unsigned mode = matrix->descriptor >> MODE_BIT, version = matrix->descriptor >> VERSION_BIT & 7;
    if (version != 1)
        return reason_set(why, "bits 46 to 48 of a matrix descriptor are %u, and must be 1: wgmma's descriptors differ",
                          version);
    if (!spans_bytes[mode])
        return reason_set(why, "a matrix descriptor has the swizzling mode %u, which does not exist", mode);
    if (matrix->transposed && (matrix->element_bytes == 4) != (mode == MODE_ATOM_32B))
        return reason_set(why, "a transposed matrix has the swizzling mode %u, and mode 1 is the one for tf32 alone",
                          mode);
    return true;
}

/* Of a transposed matrix, whose chunks each hold one element of several lines. */
static unsigned chunks_across(const struct shared_matrix *matrix)
{
    return (matrix->lines * matrix->element_bytes + CORE_CHUNK_BYTES - 1) / CORE_CHUNK_BYTES;
}

size_t descriptor_chunks(const struct shared_matrix *matrix, uint32_t chunks[MAX_MATRIX_CHUNKS])
{
    const uint64_t descriptor = matrix->descriptor;
    const unsigned mode = descriptor >> MODE_BIT;
    const uint32_t span = spans_bytes[mode], atom = mode == MODE_ATOM_32B ? 2 * CORE_CHUNK_BYTES : CORE_CHUNK_BYTES;
    const unsigned span_shift = __builtin_ctz(span),
                   pattern_shift = mode == MODE_ATOM_32B && matrix->transposed ? 2 : 3;
    const bool swaps_strides = matrix->transposed && span == CORE_CHUNK_BYTES;
    const uint32_t between_spans = address_field(descriptor, swaps_strides ? STRIDE_BIT : LEADING_BIT),
                   between_patterns = address_field(descriptor, swaps_strides ? LEADING_BIT : STRIDE_BIT);
    const unsigned rows = matrix->transposed ? matrix->line_bytes / matrix->element_bytes : matrix->lines,
                   row_bytes = matrix->transposed ? chunks_across(matrix) * CORE_CHUNK_BYTES : matrix->line_bytes;
    size_t count = 0;
    for (unsigned row = 0; row < rows; row++) {
        const uint32_t start = address_field(descriptor, 0) + (row & ((1U << pattern_shift) - 1)) * span +
                               (row >> pattern_shift) * between_patterns;
        for (unsigned byte = 0; byte < row_bytes; byte += CORE_CHUNK_BYTES) {
            const uint32_t address = start + (byte & (span - 1)) + (byte >> span_shift) * between_spans;
            const uint32_t phase = (address >> PATTERN_ROW_SHIFT) - (descriptor >> BASE_OFFSET_BIT & 7);
            chunks[count++] = (address ^ (phase * atom & (span - atom))) & ADDRESS_MASK;
        }
    }
    return count;
}

void descriptor_gather(const struct shared_matrix *matrix, const uint8_t *shared, uint8_t (*lines)[MAX_LINE_BYTES])
{
    uint32_t chunks[MAX_MATRIX_CHUNKS];
    const size_t count = descriptor_chunks(matrix, chunks), size = matrix->element_bytes;
    const size_t across = matrix->transposed ? chunks_across(matrix) : matrix->line_bytes / CORE_CHUNK_BYTES;
    for (size_t i = 0; i < count; i++) {
        uint8_t chunk[CORE_CHUNK_BYTES];
        memcpy(chunk, shared + chunks[i], sizeof chunk);
        if (matrix->packed_bits)
            sub_byte_expand(chunk, matrix->packed_bits, matrix->packed_bits == 4 ? E2M1_PADDING_BITS : 0);
        if (!matrix->transposed) {
            memcpy(&lines[i / across][i % across * sizeof chunk], chunk, sizeof chunk);
            continue;
        }
        const size_t first = i % across * sizeof chunk / size;
        for (size_t at = 0, line = first; at < sizeof chunk && line < matrix->lines; at += size, line++)
            memcpy(&lines[line][i / across * size], chunk + at, size);
    }
}
