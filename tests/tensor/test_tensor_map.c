/* The walk of a tensor copy against a plain version that places each byte, and what the checks say. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "engine/isa/tensor/elements.h"

enum { TYPE_U32 = 2, TYPE_F32 = 7, TYPE_TF32 = 11, SHARED_BYTES = 16384 };

static unsigned short seed[3];

static int32_t between(int32_t least, int32_t most)
{
    return least + (int32_t)(nrand48(seed) % (most - least + 1));
}

/* For each byte of shared memory, the global address that it is paired with, or one of these. */
enum { UNTOUCHED, FILLED };

struct pairing {
    uint64_t partner[SHARED_BYTES];
    uint32_t total_bytes;
};

static void note_piece(void *context, const struct tensor_piece *piece)
{
    struct pairing *pairing = context;
    assert_in_range(piece->size_bytes, 1, SHARED_BYTES - piece->shared_address);
    for (uint32_t i = 0; i < piece->size_bytes; i++)
        pairing->partner[piece->shared_address + i] =
            piece->inside || piece->overwritten ? piece->global_address + i : FILLED;
    pairing->total_bytes += piece->size_bytes;
}

static void pair_plainly(const struct tensor_map *map, const struct tensor_copy *copy, struct pairing *pairing)
{
    int64_t size = tensor_element_bytes(map), width = map->box[0] * size, extent = (int64_t)map->extents[0] * size;
    uint32_t span = tensor_swizzle_span(map);
    if (copy->is_store)
        extent = (extent + 15) / 16 * 16;
    pairing->total_bytes = tensor_box_bytes(map);
    for (uint32_t byte = 0; byte < pairing->total_bytes; byte++) {
        int64_t row = byte / width, across = copy->coordinates[0] * size + byte % width;
        uint64_t shared = copy->shared_address + row * (span ? span : width) + byte % width;
        uint64_t global = map->address + across;
        bool inside = across >= 0 && across < extent;
        for (unsigned i = 1; i < map->rank; i++) {
            int64_t step = map->element_strides[i], count = (map->box[i] - 1) / step + 1;
            int64_t at = copy->coordinates[i] + row % count * step;
            row /= count;
            inside = inside && at >= 0 && at < (int64_t)map->extents[i];
            global += at * map->strides_bytes[i - 1];
        }
        pairing->partner[span ? shared ^ shared / 128 % (span / 16) * 16 : shared] = inside ? global : FILLED;
    }
}

static void the_walk_pairs_each_byte_as_the_plain_version_does(void **state)
{
    (void)state;
    static struct pairing walked, plain;
    for (unsigned trial = 0; trial < 500; trial++) {
        struct tensor_map map = {.address = 1 << 20, .data_type = between(0, TYPE_PACKED_4_BITS - 1)};
        struct tensor_copy copy = {.shared_address = 128 * between(0, 15), .is_store = trial % 2};
        map.rank = between(1, TENSOR_MAX_RANK);
        map.swizzle = between(SWIZZLE_NONE, SWIZZLE_128B);
        int32_t chunk = TENSOR_CHUNK_BYTES / (int32_t)tensor_element_bytes(&map);
        for (unsigned i = 0; i < map.rank; i++) {
            map.extents[i] = between(1, i ? 5 : 9 * chunk);
            map.box[i] = i ? between(1, 3) : chunk * between(1, map.swizzle ? 1 << map.swizzle : 8);
            map.element_strides[i] = between(1, 2);
            copy.coordinates[i] = between(-1, 3) * (i ? 1 : chunk);
            if (i)
                map.strides_bytes[i - 1] = 16 * (uint64_t)between(0, 999);
        }
        memset(&walked, 0, sizeof walked);
        memset(&plain, 0, sizeof plain);
        assert_true(tensor_copy_walk(&map, &copy, note_piece, &walked));
        pair_plainly(&map, &copy, &plain);
        assert_int_equal(walked.total_bytes, plain.total_bytes);
        assert_int_equal(memcmp(walked.partner, plain.partner, sizeof plain.partner), 0);
    }
}

static void a_plain_box_fills_its_bytes_from_its_span(void **state)
{
    (void)state;
    static struct pairing plain;
    unsigned plain_boxes = 0;
    for (unsigned trial = 0; trial < 2000; trial++) {
        struct tensor_map map = {.address = 1 << 20,
                                 .data_type = TYPE_U32,
                                 .rank = between(1, 3),
                                 .swizzle = between(SWIZZLE_NONE, SWIZZLE_128B)};
        struct tensor_copy copy = {.shared_address = 128 * between(0, 15)};
        struct tensor_piece span;
        for (unsigned i = 0; i < map.rank; i++) {
            map.extents[i] = between(1, i ? 6 : 64);
            map.box[i] = i ? between(1, 3) : 4 << between(0, (int32_t)map.swizzle);
            map.element_strides[i] = between(0, 9) ? 1 : 2;
            map.strides_bytes[i] = 16 * (uint64_t)between(0, 99);
            copy.coordinates[i] = between(-1, 3) * (i ? 1 : 4);
        }
        if (!tensor_copy_is_plain(&map, &copy, &span))
            continue;
        uint64_t lowest = UINT64_MAX, highest = 0;
        memset(&plain, 0, sizeof plain);
        pair_plainly(&map, &copy, &plain);
        for (const uint64_t *at = plain.partner + copy.shared_address, *end = at + plain.total_bytes; at < end; at++) {
            lowest = *at < lowest ? *at : lowest;
            highest = *at > highest ? *at : highest;
        }
        assert_int_equal(lowest, span.global_address);
        assert_int_equal(highest + 1, span.global_address + span.size_bytes);
        plain_boxes++;
    }
    assert_in_range(plain_boxes, 100, 1000);
}

static const struct tensor_map matrix = {.address = 0x1000,
                                         .data_type = TYPE_U32,
                                         .rank = 2,
                                         .extents = {100, 100},
                                         .strides_bytes = {400},
                                         .box = {32, 8},
                                         .element_strides = {1, 1}};

static const struct tensor_map images = {.address = 0x1000,
                                         .data_type = TYPE_U32,
                                         .rank = 3,
                                         .extents = {8, 7, 3},
                                         .strides_bytes = {32, 224},
                                         .element_strides = {1, 1, 1},
                                         .im2col = true,
                                         .lower_corner = {-1},
                                         .upper_corner = {-1},
                                         .channels_per_pixel = 8,
                                         .pixels_per_column = 4};

static void assert_refused(bool accepted, const struct reason *why, const char *expected)
{
    assert_false(accepted);
    if (!strstr(why->text, expected))
        fail_msg("\"%s\" does not say \"%s\"", why->text, expected);
}

#define ASSERT_BROKEN(valid, change, expected)                        \
    do {                                                              \
        struct tensor_map map = (valid);                              \
        struct reason why;                                            \
        assert_true(tensor_map_check(&map, &why));                    \
        (change);                                                     \
        assert_refused(tensor_map_check(&map, &why), &why, expected); \
    } while (0)

static void a_refusal_names_the_argument_and_its_value(void **state)
{
    (void)state;
    ASSERT_BROKEN(matrix, map.address += 8, "globalAddress is 0x1008, and must be a multiple of 16");
    ASSERT_BROKEN(matrix, map.strides_bytes[0] = 100, "globalStrides[0] is 100 bytes, and must be a multiple of 16");
    ASSERT_BROKEN(matrix, map.extents[1] = 0, "globalDim[1] is 0");
    ASSERT_BROKEN(matrix, map.box[1] = 257, "boxDim[1] is 257, and must be from 1 to 256");
    ASSERT_BROKEN(matrix, map.box[0] = 6, "which is 24 bytes, and must be a multiple of 16");
    ASSERT_BROKEN(matrix, map.swizzle = SWIZZLE_64B, "which is 128 bytes, and must fit the swizzle's 64 bytes");
    ASSERT_BROKEN(matrix, map.box[0] = map.box[1] = 256, "the box holds 262144 bytes");
    ASSERT_BROKEN(matrix, map.element_strides[0] = 0, "elementStrides[0] is 0");
    ASSERT_BROKEN(matrix, map.rank = 6, "tensorRank is 6");
    ASSERT_BROKEN(matrix, map.interleave = INTERLEAVE_16B, "an interleaved layout needs at least 3");
    ASSERT_BROKEN(matrix, map.oob_fill = FILL_NAN, "needs a floating-point tensorDataType");
    ASSERT_BROKEN(matrix, map.data_type = 99, "tensorDataType is 99");
    ASSERT_BROKEN(images, map.lower_corner[0] = 6, "leave no pixel of globalDim[1]");
    ASSERT_BROKEN(images, map.pixels_per_column = 1025, "pixelsPerColumn is 1025");
}

/* On the GPU each refused copy ends in an illegal instruction. */
static void coordinates_are_refused_where_the_gpu_faults(void **state)
{
    (void)state;
    static const struct {
        const struct tensor_map *map;
        struct tensor_copy copy;
        const char *fault;
    } copies[] = {
        {&matrix, {.coordinates = {-4, -1}}, NULL},
        {&matrix, {.coordinates = {400, 400}, .is_store = true}, NULL},
        {&matrix, {.coordinates = {2, 0}}, "8 bytes into a row"},
        {&matrix, {.coordinates = {401, 400}}, "coordinate 0 is 401"},
        {&matrix, {.coordinates = {0, -1}, .is_store = true}, "a store cannot start before the tensor"},
        {&images, {.coordinates = {0, -1, -1}}, NULL},
        {&images, {.coordinates = {0, 6, 0}}, "within the bounding box, from -1 to 5"},
        {&images, {.coordinates = {0, -2, 0}}, "within the bounding box"},
        {&images, {.is_store = true}, "reach outside dimension 1"},
    };
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++) {
        struct reason why;
        bool accepted = tensor_copy_check(copies[i].map, &copies[i].copy, &why);
        if (copies[i].fault)
            assert_refused(accepted, &why, copies[i].fault);
        else
            assert_true(accepted);
    }
}

static void count_bytes(void *context, const struct tensor_piece *piece)
{
    *(uint64_t *)context += piece->size_bytes;
}

static void a_damaged_map_is_walked_whole_or_not_at_all(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < 20000; trial++) {
        struct tensor_map map = trial % 2 ? matrix : images;
        struct tensor_copy copy = {.shared_address = jrand48(seed), .is_store = trial % 4 < 2};
        for (int damage = 0; damage < 3; damage++)
            ((uint8_t *)&map)[between(0, sizeof map - 1)] = between(0, 1) ? between(0, 5) : between(0, UINT8_MAX);
        map.im2col = trial % 2 == 0;
        for (unsigned i = 0; i < TENSOR_MAX_RANK; i++)
            copy.coordinates[i] = (int32_t)jrand48(seed) >> between(0, 31);
        uint64_t bytes = 0;
        uint32_t box_bytes = tensor_box_bytes(&map);
        (void)tensor_copy_check(&map, &copy, &(struct reason){0});
        bool walked = tensor_copy_walk(&map, &copy, count_bytes, &bytes);
        assert_int_equal(bytes, walked ? box_bytes : 0);
    }
}

/* A traversal stride above the box's size hides that size from the driver. */
static void a_box_that_only_the_driver_finds_small_is_not_walked(void **state)
{
    (void)state;
    struct tensor_map map = {
        .rank = 5, .extents = {1, 1, 1, 1, 1}, .box = {256, 256, 256, 256, 1}, .element_strides = {1, 1, 1, 1, 2}};
    assert_true(tensor_map_check(&map, &(struct reason){0}));
    assert_int_equal(tensor_box_bytes(&map), UINT32_MAX);
    assert_false(tensor_copy_walk(&map, &(struct tensor_copy){0}, count_bytes, &(uint64_t){0}));
}

static void loads_fill_with_nan_and_round_to_tf32(void **state)
{
    (void)state;
    uint32_t words[] = {0x3f801000, 0x3f803000, 0x3f801001};
    tensor_convert(&(struct tensor_map){.data_type = TYPE_F32}, (uint8_t *)words, sizeof words);
    assert_int_equal(words[2], 0x3f801001);
    tensor_convert(&(struct tensor_map){.data_type = TYPE_TF32}, (uint8_t *)words, sizeof words);
    assert_memory_equal(words, ((uint32_t[]){0x3f800000, 0x3f804000, 0x3f802000}), sizeof words);
    tensor_fill(&(struct tensor_map){.data_type = TYPE_F32, .oob_fill = FILL_NAN}, (uint8_t *)words, sizeof words);
    assert_int_equal(words[1], 0x7ff77ff7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_walk_pairs_each_byte_as_the_plain_version_does),
        cmocka_unit_test(a_plain_box_fills_its_bytes_from_its_span),
        cmocka_unit_test(a_refusal_names_the_argument_and_its_value),
        cmocka_unit_test(coordinates_are_refused_where_the_gpu_faults),
        cmocka_unit_test(a_damaged_map_is_walked_whole_or_not_at_all),
        cmocka_unit_test(a_box_that_only_the_driver_finds_small_is_not_walked),
        cmocka_unit_test(loads_fill_with_nan_and_round_to_tf32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
