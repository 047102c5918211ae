/* Horizons, and the search for conflicts between blocks, against brute force. */
#include "engine/analysis/order/overlaps.h"

#include <string.h>

#include "tests/engine/support.h"

static struct arena arena;

/* ---- Horizons ---- */

enum { FEW_CHAINS = 40, MANY_CHAINS = 700, POSITIONS = 6, HOLDERS = 5, CHANGES = 200 };

struct holder {
    const struct horizon *horizon;
    uint32_t known[MANY_CHAINS];
};

static struct chain_mark random_mark(uint32_t chains)
{
    uint32_t chain = random_below(chains);
    return (struct chain_mark){chain, 1 + random_below(POSITIONS)};
}

static void change(struct holder *holder, const struct holder *other, uint32_t chains)
{
    if (one_in(4)) {
        holder->horizon = horizon_join(&arena, holder->horizon, other->horizon);
        for (uint32_t chain = 0; chain < chains; chain++)
            holder->known[chain] =
                other->known[chain] > holder->known[chain] ? other->known[chain] : holder->known[chain];
        return;
    }
    /* Low numbers must be common, for horizons of different heights to meet. */
    struct chain_mark mark = random_mark(1 + (chains - 1) / (1U << random_below(8)));
    holder->horizon = horizon_with(&arena, holder->horizon, mark);
    if (mark.position > holder->known[mark.chain])
        holder->known[mark.chain] = mark.position;
}

static void check_holder(const struct holder *holder, uint32_t chains)
{
    for (uint32_t chain = 0; chain < chains; chain++) {
        uint32_t known = holder->known[chain];
        assert_true(!known || horizon_covers(holder->horizon, (struct chain_mark){chain, known}));
        assert_false(horizon_covers(holder->horizon, (struct chain_mark){chain, known + 1}));
    }
}

static void horizons_are_exact(void **state)
{
    (void)state;
    FOR_SEEDS (seed, 60) {
        struct holder holders[HOLDERS] = {0};
        uint32_t chains = seed % 2 ? FEW_CHAINS : MANY_CHAINS;

        for (unsigned i = 0; i < CHANGES; i++) {
            struct holder *holder = &holders[random_below(HOLDERS)];
            change(holder, &holders[random_below(HOLDERS)], chains);
            check_holder(holder, chains);
        }

        arena_release(&arena);
    }
}

/* ---- Footprints ---- */

enum { CLUSTERS = 4, SEGMENTS = 3, WARPS = 2, TIMES = 3, RELEASES = 2, CHAINS = 2, BYTES = 256, LONGEST_RUN = 24 };
#define BASE UINT64_C(0x7f00fffffff0) /* runs cross a multiple of 4 GiB */

static struct block {
    struct footprint footprint;
    uint32_t reads[RELEASES][WARPS], writes[RELEASES][WARPS];
    bool touched[SEGMENTS][TOUCH_KINDS][BYTES];
} blocks[CLUSTERS];

static void add_order(struct block *block)
{
    for (unsigned i = 0; i < SEGMENTS; i++) {
        struct segment *segment = LIST_PUSH(&arena, block->footprint.segments);
        segment->horizon = one_in(4) ? NULL : horizon_with(&arena, NULL, random_mark(CHAINS));
        segment->warp = random_below(WARPS);
        segment->releases = 1;
        segment->time = segment->done_time = 1 + random_below(TIMES);
    }
    for (unsigned i = 0; i < RELEASES; i++) {
        for (unsigned warp = 0; warp < WARPS; warp++) {
            block->reads[i][warp] = random_below(TIMES + 1);
            block->writes[i][warp] = random_below(block->reads[i][warp] + 1);
        }
        *LIST_PUSH(&arena, block->footprint.releases) =
            (struct release){random_mark(CHAINS), 0, block->reads[i], .writes = block->writes[i]};
    }
}

static void fill_block(uint32_t cluster, unsigned runs, bool with_order)
{
    struct block *block = &blocks[cluster];
    *block = (struct block){.footprint = {.cluster = cluster, .next = cluster ? &blocks[cluster - 1].footprint : NULL}};
    if (with_order)
        add_order(block);
    while (runs--) {
        struct run run = {.address = BASE + random_below(BYTES - LONGEST_RUN)};
        run.size_bytes = 1 + random_below(LONGEST_RUN);
        run.segment = with_order ? random_below(SEGMENTS) : 0;
        run.touch = random_below(TOUCH_KINDS);
        uint32_t stride_bytes = run.size_bytes + random_below(LONGEST_RUN);
        do {
            footprint_add(&block->footprint, &arena, run);
            memset(&block->touched[run.segment][run.touch][run.address - BASE], true, run.size_bytes);
            run.address += stride_bytes;
        } while (run_end(run) < BASE + BYTES && one_in(2));
    }
    footprint_close(&block->footprint);
}

static void compaction_keeps_exactly_the_bytes_touched(void **state)
{
    enum { FEW_RUNS = 60, RUNS_THAT_COMPACT_ON_THE_WAY = 20000 };
    (void)state;
    FOR_SEEDS (seed, 100) {
        bool kept[SEGMENTS][TOUCH_KINDS][BYTES] = {0};
        fill_block(0, seed == 1 ? RUNS_THAT_COMPACT_ON_THE_WAY : random_below(FEW_RUNS), true);
        for (size_t i = 0; i < blocks[0].footprint.runs.count; i++) {
            for (uint32_t piece = 0; piece <= blocks[0].footprint.runs.at[i].repeats; piece++) {
                struct run run = run_piece(blocks[0].footprint.runs.at[i], piece);
                bool *bytes = &kept[run.segment][run.touch][run.address - BASE];
                assert_false(bytes[0] || (run.address > BASE && bytes[-1]));
                memset(bytes, true, run.size_bytes);
            }
        }
        assert_memory_equal(kept, blocks[0].touched, sizeof kept);
        arena_release(&arena);
    }
}

static void a_strided_store_is_one_run(void **state)
{
    enum { WORDS = 50000, STRIDE_BYTES = 8 };
    struct footprint footprint = {0};
    (void)state;
    for (uint64_t i = WORDS; i--;)
        footprint_add(&footprint, &arena, (struct run){BASE + i * STRIDE_BYTES, 4, .touch = TOUCH_WRITE});
    footprint_close(&footprint);
    assert_int_equal(footprint.runs.count, 1);
    assert_int_equal(footprint.runs.at[0].repeats, WORDS - 1);
    arena_release(&arena);
}

static bool is_released_to(struct overlap_side from, struct overlap_side to)
{
    const struct footprint *footprint = &blocks[from.cluster].footprint;
    for (size_t i = 0; i < footprint->releases.count; i++) {
        const struct release *release = &footprint->releases.at[i];
        if ((from.touch == TOUCH_WRITE ? release->writes : release->reads)[from.segment.warp] >= from.segment.time &&
            horizon_covers(to.segment.horizon, release->mark))
            return true;
    }
    return false;
}

static bool sides_race(struct overlap_side a, struct overlap_side b)
{
    static const bool conflicts[TOUCH_KINDS][TOUCH_KINDS] = {
        [TOUCH_READ] = {[TOUCH_WRITE] = true, [TOUCH_STRONG_WRITE] = true},
        [TOUCH_WRITE] = {true, true, true, true},
        [TOUCH_STRONG_READ] = {[TOUCH_WRITE] = true},
        [TOUCH_STRONG_WRITE] = {[TOUCH_READ] = true, [TOUCH_WRITE] = true}};
    return a.cluster != b.cluster && conflicts[a.touch][b.touch] && !is_released_to(a, b) && !is_released_to(b, a);
}

static struct overlap_side side_of(const struct footprint *footprint, struct run run)
{
    struct segment segment = footprint->segments.count ? footprint->segments.at[run.segment] : (struct segment){0};
    return (struct overlap_side){footprint->cluster, segment, run.touch};
}

static bool is_listed(const struct overlaps *found, struct overlap_side side, uint64_t address)
{
    bool listed = false;
    for (size_t i = 0; i < 2 * found->list.count; i++) {
        const struct overlap *overlap = &found->list.at[i / 2];
        struct overlap_side own = i % 2 ? overlap->writer : overlap->other;
        listed |= address >= overlap->address && address < overlap->end && own.cluster == side.cluster &&
                  own.touch == side.touch && own.segment.warp == side.segment.warp &&
                  own.segment.time == side.segment.time;
    }
    return listed;
}

static bool check_ranges(const struct overlaps *found, const struct footprint *a, struct run x,
                         const struct footprint *b, struct run y)
{
    bool any = false;
    for (uint64_t address = x.address; address < run_end(x); address++)
        if (address >= y.address && address < run_end(y) && sides_race(side_of(a, x), side_of(b, y))) {
            any = true;
            assert_true(x.touch == TOUCH_STRONG_WRITE || is_listed(found, side_of(a, x), address) ||
                        (x.touch == TOUCH_WRITE && !touch_writes(y.touch)));
        }
    return any;
}

/* Returns whether any of a's runs races with one of b's. */
static bool check_listed(const struct overlaps *found, const struct footprint *a, const struct footprint *b)
{
    bool any = false;
    for (const struct run *x = a->runs.at; x && x < a->runs.at + a->runs.count; x++)
        for (const struct run *y = b->runs.at; y && y < b->runs.at + b->runs.count; y++)
            for (uint32_t i = 0; i < (x->repeats + 1) * (y->repeats + 1); i++)
                any |=
                    check_ranges(found, a, run_piece(*x, i / (y->repeats + 1)), b, run_piece(*y, i % (y->repeats + 1)));
    return any;
}

static bool touches(struct overlap_side side, uint64_t address)
{
    bool found = false;
    for (unsigned segment = 0; segment < SEGMENTS; segment++)
        found |= blocks[side.cluster].touched[segment][side.touch][address - BASE];
    return found;
}

static struct overlaps find_overlaps(const struct footprint *first)
{
    struct arena scratch = {0};
    struct overlaps found = overlaps_find(first, (struct agreed){0}, UINT64_MAX, &arena, &scratch);
    arena_release(&scratch);
    return found;
}

enum { MATRIX_BYTES = 1 << 14 };

/* A box of clusters with one strided run. Returns whether it shares a byte with another cluster's. */
static bool fill_class(struct footprint *footprint, uint64_t first, uint32_t pitch_bytes, uint64_t owners[MATRIX_BYTES])
{
    struct cluster_set *members = ARENA_NEW(&arena, struct cluster_set, 1);
    struct offsets *offsets = ARENA_NEW(&arena, struct offsets, 1);
    struct run run = {BASE + MATRIX_BYTES / 4 + random_below(MATRIX_BYTES / 4), 1 + random_below(6),
                      .touch = TOUCH_WRITE, .repeats = random_below(3), .stride_bytes = pitch_bytes};
    *members =
        cluster_box((struct cluster_set){.first = first,
                                         .extents = {1 + random_below(5), 1 + random_below(4), 1 + random_below(2)},
                                         .pitches = {1, 5, 20}});
    offsets->per_axis[0] = (one_in(4) ? -1 : 1) * (int64_t)(run.size_bytes + random_below(3) - one_in(8));
    offsets->per_axis[1] = (int64_t)(run.repeats + 1 - one_in(8)) * pitch_bytes + random_below(2);
    offsets->per_axis[2] = one_in(4) ? (int)random_below(500) : -600;
    bool overlaps = false;
    int64_t *listed = ARENA_NEW(&arena, int64_t, members->count);
    for (uint64_t place = 0; place < members->count; place++) {
        const int64_t offset = listed[place] = offset_at(offsets, members, place);
        offsets->least = offset < offsets->least ? offset : offsets->least;
        offsets->most = offset > offsets->most ? offset : offsets->most;
        for (uint64_t byte = 0; byte < (uint64_t)run.size_bytes * (run.repeats + 1); byte++) {
            uint64_t *owner =
                &owners[run_piece(run, byte / run.size_bytes).address + byte % run.size_bytes + offset - BASE];
            overlaps |= *owner != 0;
            *owner = 1;
        }
    }
    offsets->at = one_in(4) ? listed : NULL;
    *footprint = (struct footprint){first, .members = members, .offsets = offsets};
    *LIST_PUSH(&arena, footprint->runs) = run;
    return overlaps;
}

static void classes_overlap_just_where_their_members_do(void **state)
{
    unsigned counts[2] = {0};
    (void)state;
    FOR_SEEDS (seed, 3000) {
        static uint64_t owners[MATRIX_BYTES];
        struct footprint classes[3];
        const uint32_t count = 1 + random_below(3), pitch_bytes = 10 + random_below(30);
        bool overlaps = false;
        memset(owners, 0, sizeof owners);
        for (uint32_t i = 0; i < count; i++) {
            overlaps |= fill_class(&classes[i], 100 * i, pitch_bytes, owners);
            classes[i].next = i ? &classes[i - 1] : NULL;
        }
        assert_int_equal(find_overlaps(&classes[count - 1]).list.count != 0, overlaps);
        counts[overlaps]++;
        arena_release(&arena);
    }
    assert_true(counts[0] > 500 && counts[1] > 500);
}

static void overlaps_are_races_and_cover_them_all(void **state)
{
    enum { MOST_RUNS = 8, CROWDED_RUNS = 60 };
    unsigned race_free = 0, racy = 0;
    (void)state;
    FOR_SEEDS (seed, 1000) {
        bool any = false;
        for (uint32_t cluster = 0; cluster < CLUSTERS; cluster++)
            fill_block(cluster, random_below(seed % 5 ? MOST_RUNS : CROWDED_RUNS), seed % 2);
        struct overlaps found = find_overlaps(&blocks[CLUSTERS - 1].footprint);
        for (unsigned i = 0; i < CLUSTERS * CLUSTERS; i++)
            any |= check_listed(&found, &blocks[i / CLUSTERS].footprint, &blocks[i % CLUSTERS].footprint);
        assert_int_equal(found.list.count != 0, any);
        assert_false(found.gave_up);
        for (size_t i = 0; i < found.list.count; i++) {
            const struct overlap *overlap = &found.list.at[i];
            assert_true(touch_writes(overlap->writer.touch) && sides_race(overlap->writer, overlap->other));
            for (uint64_t address = overlap->address; address < overlap->end; address++)
                assert_true(touches(overlap->writer, address) && touches(overlap->other, address));
        }
        *(any ? &racy : &race_free) += 1;
        arena_release(&arena);
    }
    assert_true(racy && race_free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(horizons_are_exact), cmocka_unit_test(compaction_keeps_exactly_the_bytes_touched),
        cmocka_unit_test(a_strided_store_is_one_run), cmocka_unit_test(classes_overlap_just_where_their_members_do),
        cmocka_unit_test(overlaps_are_races_and_cover_them_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
