#include "preload/state/graphs/order.h"

#include <stdlib.h>

struct vertex {
    CUgraphNode handle;
    CUgraphNode *dependencies, early_after;
    size_t dependency_count, visited_count, place;
    struct vertex *reached_from;
    bool has_dependents, is_reached;
};

struct walk {
    struct arena *arena;
    struct vertex *vertices; /* by handle */
    size_t count;
    /* For the driver's answers. */
    CUgraphNode *answer;
    CUgraphEdgeData *edges;
    size_t capacity;
};

static int by_handle(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct vertex *)left)->handle;
    uintptr_t b = (uintptr_t)((const struct vertex *)right)->handle;
    return (a > b) - (a < b);
}

static struct vertex *vertex_of(const struct walk *walk, CUgraphNode handle)
{
    return bsearch(&(struct vertex){.handle = handle}, walk->vertices, walk->count, sizeof *walk->vertices, by_handle);
}

static bool widen(struct walk *walk)
{
    walk->capacity = 2 * walk->capacity + 2;
    walk->answer = ARENA_NEW(walk->arena, CUgraphNode, walk->capacity);
    walk->edges = ARENA_NEW(walk->arena, CUgraphEdgeData, walk->capacity);
    return walk->answer && walk->edges;
}

/* The driver may refuse a query that leaves out the edges' data, so it is never asked for the count alone. */
static bool read_dependencies(struct walk *walk, struct vertex *vertex)
{
    size_t count;
    for (;;) {
        count = walk->capacity;
        if (driver()->cuGraphNodeGetDependencies_v2(vertex->handle, walk->answer, walk->edges, &count) != CUDA_SUCCESS)
            return false;
        if (count < walk->capacity)
            break;
        if (!widen(walk))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct vertex *dependency = vertex_of(walk, walk->answer[i]);
        if (!dependency)
            return false;
        dependency->has_dependents = true;
        if (walk->edges[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
            vertex->early_after = dependency->handle;
    }
    vertex->dependency_count = count;
    vertex->dependencies = arena_copy(walk->arena, (const void *)walk->answer, count * sizeof(CUgraphNode));
    return vertex->dependencies != NULL;
}

/* Depth first, without recursion: a captured graph may be one chain of a million nodes. */
static void list_from(const struct walk *walk, struct vertex *vertex, struct graph_order *order)
{
    vertex->is_reached = true;
    while (vertex) {
        if (vertex->visited_count == vertex->dependency_count) {
            assert(order->count < walk->count);
            vertex->place = order->count++;
            vertex = vertex->reached_from;
            continue;
        }
        struct vertex *dependency = vertex_of(walk, vertex->dependencies[vertex->visited_count++]);
        if (!dependency->is_reached) {
            dependency->is_reached = true;
            dependency->reached_from = vertex;
            vertex = dependency;
        }
    }
}

static bool describe(const struct walk *walk, const struct vertex *vertex, struct ordered_node *node)
{
    *node = (struct ordered_node){vertex->handle, ARENA_NEW(walk->arena, size_t, vertex->dependency_count + 1),
                                  vertex->dependency_count,
                                  vertex->early_after ? vertex_of(walk, vertex->early_after)->place : SIZE_MAX};
    for (size_t i = 0; node->dependencies && i < vertex->dependency_count; i++)
        node->dependencies[i] = vertex_of(walk, vertex->dependencies[i])->place;
    return node->dependencies != NULL;
}

bool graph_order_read(struct graph_order *order, CUgraph graph, struct arena *arena)
{
    struct walk walk = {.arena = arena};
    *order = (struct graph_order){0};
    if (driver()->cuGraphGetNodes(graph, NULL, &walk.count) != CUDA_SUCCESS)
        return false;
    if (!walk.count)
        return true;
    CUgraphNode *as_added = ARENA_NEW(arena, CUgraphNode, walk.count);
    order->nodes = ARENA_NEW(arena, struct ordered_node, walk.count);
    walk.vertices = ARENA_NEW(arena, struct vertex, walk.count);
    if (!as_added || !order->nodes || !walk.vertices || !widen(&walk) ||
        driver()->cuGraphGetNodes(graph, as_added, &walk.count) != CUDA_SUCCESS)
        return false;
    for (size_t i = 0; i < walk.count; i++)
        walk.vertices[i].handle = as_added[i];
    qsort(walk.vertices, walk.count, sizeof *walk.vertices, by_handle);
    size_t roots = 0;
    for (size_t i = 0; i < walk.count; i++) {
        if (!read_dependencies(&walk, &walk.vertices[i]))
            return false;
        roots += !walk.vertices[i].dependency_count;
    }
    order->has_one_root = roots == 1;
    for (size_t i = 0; i < walk.count; i++) {
        struct vertex *vertex = vertex_of(&walk, as_added[i]);
        if (!vertex->has_dependents) {
            order->exit_count++;
            list_from(&walk, vertex, order);
        }
    }
    bool is_whole = order->count == walk.count;
    for (size_t i = 0; is_whole && i < walk.count; i++)
        is_whole = describe(&walk, &walk.vertices[i], &order->nodes[walk.vertices[i].place]);
    order->count = is_whole ? order->count : 0;
    return is_whole;
}
