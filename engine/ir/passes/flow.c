/*
 * A function's control flow: its loops, an order for its blocks, and which branches decide which blocks.
 * Diverged lanes run lowest address first. With forward edges going forward and each loop contiguous, that makes
 * them meet again as early as they can.
 */
#include "engine/ir/code.h"

struct graph {
    uint32_t count;
    uint32_t *start, *targets; /* the edges of node n are targets[start[n]] up to those of n + 1 */
};

/* Nodes are numbered from 0 within the function. */
struct flow_graph {
    struct basic_block *blocks;
    uint32_t base;
    struct graph forward, backward;
    struct arena *arena;
};

static struct graph build_graph(const struct flow_graph *flow, uint32_t count, bool reversed)
{
    struct graph graph = {.count = count, .start = ARENA_NEW(flow->arena, uint32_t, (size_t)count + 2)};
    for (uint32_t n = 0; n < count; n++)
        for (uint32_t i = 0; i < flow->blocks[n].successor_count; i++)
            graph.start[(reversed ? flow->blocks[n].successors[i] - flow->base : n) + 2]++;
    for (uint32_t n = 0; n < count; n++)
        graph.start[n + 2] += graph.start[n + 1];
    graph.targets = ARENA_NEW(flow->arena, uint32_t, graph.start[count + 1]);
    for (uint32_t n = 0; n < count; n++)
        for (uint32_t i = 0; i < flow->blocks[n].successor_count; i++) {
            uint32_t successor = flow->blocks[n].successors[i] - flow->base;
            graph.targets[graph.start[(reversed ? successor : n) + 1]++] = reversed ? n : successor;
        }
    return graph;
}

/* A depth-first search. Nodes that it does not reach have number 0. */
struct search {
    uint32_t *postorder;
    uint32_t count;
    uint32_t *entered, *left; /* by node, from 1 */
};

static struct search search_from(const struct graph *graph, uint32_t root, struct arena *arena)
{
    struct search search = {.postorder = ARENA_NEW(arena, uint32_t, graph->count),
                            .entered = ARENA_NEW(arena, uint32_t, graph->count),
                            .left = ARENA_NEW(arena, uint32_t, graph->count)};
    uint32_t *stack = ARENA_NEW(arena, uint32_t, graph->count), *taken = ARENA_NEW(arena, uint32_t, graph->count);
    uint32_t depth = 0, entered = 0;
    search.entered[stack[depth++] = root] = ++entered;
    while (depth) {
        uint32_t node = stack[depth - 1];
        if (graph->start[node] + taken[node] == graph->start[node + 1]) {
            search.postorder[search.count++] = stack[--depth];
            search.left[node] = search.count;
            continue;
        }
        uint32_t next = graph->targets[graph->start[node] + taken[node]++];
        if (!search.entered[next])
            search.entered[stack[depth++] = next] = ++entered;
    }
    return search;
}

static bool descends_from(const struct search *search, uint32_t node, uint32_t ancestor)
{
    return search->entered[node] >= search->entered[ancestor] && search->left[node] <= search->left[ancestor];
}

static uint32_t outermost(uint32_t *merged_into, uint32_t node)
{
    while (merged_into[node] != node)
        node = merged_into[node] = merged_into[merged_into[node]];
    return node;
}

struct loop_search {
    struct flow_graph *flow;
    const struct search *search;
    uint32_t *merged_into, *pending, depth;
    /* By header: the nodes that jump into the middle of its loop. A loop round it may hold them. */
    LIST(uint32_t) *entries;
};

/* Takes in a node that leads into the loop of `header`. */
static void add_to_loop(struct loop_search *loops, uint32_t header, uint32_t node)
{
    struct flow_graph *flow = loops->flow;
    if (!descends_from(loops->search, node, header)) {
        *LIST_PUSH(flow->arena, loops->entries[header]) = node;
        return;
    }
    uint32_t member = outermost(loops->merged_into, node);
    flow->blocks[header].loop = flow->base + header;
    if (member == header)
        return;
    struct basic_block *block = &flow->blocks[member];
    *(block->loop == NONE ? &block->loop : &block->outer_loop) = flow->base + header;
    loops->merged_into[loops->pending[loops->depth++] = member] = header;
}

/* Inner loops come first in postorder. Each is collapsed into its header before the next is looked for. */
static void find_loops(struct flow_graph *flow, const struct search *search)
{
    const struct graph *backward = &flow->backward;
    struct loop_search loops = {.flow = flow,
                                .search = search,
                                .merged_into = ARENA_NEW(flow->arena, uint32_t, backward->count),
                                .pending = ARENA_NEW(flow->arena, uint32_t, backward->count),
                                .entries = arena_array(flow->arena, backward->count, sizeof *loops.entries)};
    for (uint32_t n = 0; n < backward->count; n++) {
        loops.merged_into[n] = n;
        flow->blocks[n].loop = flow->blocks[n].outer_loop = NONE;
    }
    for (uint32_t i = 0; i < search->count; i++) {
        uint32_t header = search->postorder[i];
        for (uint32_t edge = backward->start[header]; edge < backward->start[header + 1]; edge++)
            if (descends_from(search, backward->targets[edge], header))
                add_to_loop(&loops, header, backward->targets[edge]);
        while (loops.depth) {
            uint32_t node = loops.pending[--loops.depth];
            for (uint32_t edge = backward->start[node]; edge < backward->start[node + 1]; edge++)
                add_to_loop(&loops, header, backward->targets[edge]);
            for (size_t entry = 0; entry < loops.entries[node].count; entry++)
                add_to_loop(&loops, header, loops.entries[node].at[entry]);
        }
    }
}

/* The header of the innermost loop that holds a block and does not start at it, as a node, or `count`. */
static uint32_t enclosing(const struct flow_graph *flow, uint32_t node)
{
    const struct basic_block *block = &flow->blocks[node];
    uint32_t header = block->loop == flow->base + node ? block->outer_loop : block->loop;
    return header == NONE ? flow->forward.count : header - flow->base;
}

/* Reverse postorder, except that each loop takes a contiguous range, as large as it and its inner loops. */
static void order_blocks(struct flow_graph *flow, const struct search *search, struct function *function)
{
    uint32_t *size = ARENA_NEW(flow->arena, uint32_t, (size_t)flow->forward.count + 1);
    uint32_t *next_place = ARENA_NEW(flow->arena, uint32_t, (size_t)flow->forward.count + 1);
    function->order = ARENA_NEW(flow->arena, uint32_t, search->count);
    function->order_count = search->count;
    for (uint32_t i = 0; i < search->count; i++)
        size[enclosing(flow, search->postorder[i])] += ++size[search->postorder[i]];
    for (uint32_t i = search->count; i--;) {
        uint32_t node = search->postorder[i], *place = &next_place[enclosing(flow, node)];
        function->order[*place] = flow->base + node;
        next_place[node] = *place + 1;
        *place += size[node];
    }
}

static uint32_t common_postdominator(const struct search *search, const uint32_t *parent, uint32_t a, uint32_t b)
{
    while (a != b)
        if (search->left[a] < search->left[b])
            a = parent[a];
        else
            b = parent[b];
    return a;
}

/* The iteration of Cooper, Harvey and Kennedy. A block that never returns is treated as returning at once. */
static void find_postdominators(struct flow_graph *flow, uint32_t last)
{
    const struct graph *forward = &flow->forward;
    struct search search = search_from(&flow->backward, last, flow->arena);
    uint32_t *parent = ARENA_NEW(flow->arena, uint32_t, forward->count);
    for (uint32_t n = 0; n < forward->count; n++)
        parent[n] = n == last || !search.left[n] ? last : NONE;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = search.count - 1; i--;) {
            uint32_t node = search.postorder[i], best = NONE;
            for (uint32_t edge = forward->start[node]; edge < forward->start[node + 1]; edge++) {
                uint32_t next = forward->targets[edge];
                if (parent[next] != NONE)
                    best = best == NONE ? next : common_postdominator(&search, parent, best, next);
            }
            changed |= parent[node] != best;
            parent[node] = best;
        }
    }
    for (uint32_t n = 0; n < forward->count; n++) {
        flow->blocks[n].postdominator = n == last ? NONE : flow->base + parent[n];
        flow->blocks[n].never_returns = !search.left[n];
    }
}

static void find_deciders(struct flow_graph *flow)
{
    for (uint32_t n = 0; n < flow->forward.count; n++) {
        const struct basic_block *branch = &flow->blocks[n];
        for (uint32_t i = 0; branch->successor_count > 1 && i < branch->successor_count; i++)
            for (uint32_t at = branch->successors[i]; at != branch->postdominator && at != NONE;) {
                struct basic_block *block = &flow->blocks[at - flow->base];
                *LIST_PUSH(flow->arena, block->deciders) = flow->base + n;
                at = block->postdominator;
            }
    }
}

void flow_analyse(struct code *code, struct function *function, struct arena *arena)
{
    struct flow_graph flow = {
        .blocks = &code->blocks.at[function->first_block], .base = function->first_block, .arena = arena};
    flow.forward = build_graph(&flow, function->block_count, false);
    flow.backward = build_graph(&flow, function->block_count, true);
    struct search search = search_from(&flow.forward, 0, arena);
    find_loops(&flow, &search);
    order_blocks(&flow, &search, function);
    find_postdominators(&flow, function->last_block - function->first_block);
    find_deciders(&flow);
}
