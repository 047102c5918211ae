/* The graph of which values come from which reads. A node comes only from older nodes. */
#include "tests/oracle/reference/state.h"

static taint node_add(struct machine *m, taint one, taint other, bool computed)
{
    *LIST_PUSH(m->arena, m->taints) = (struct taint_node){.from = {one, other}, .computed = computed};
    return (taint)m->taints.count - 1;
}

taint taint_of_read(struct machine *m)
{
    return node_add(m, 0, 0, false);
}

taint taint_gathered(struct machine *m, taint one, taint other)
{
    if (!one || !other || one == other)
        return one ? one : other;
    return node_add(m, one, other, false);
}

taint taint_computed(struct machine *m, taint one, taint other)
{
    return one || other ? node_add(m, one, other, true) : 0;
}

void reference_use(struct machine *m, taint node, enum use use)
{
    if (m->taints.at[node].use < use)
        m->taints.at[node].use = use;
}

void taint_settle(struct machine *m)
{
    for (size_t i = m->taints.count; i-- > 1;) {
        const struct taint_node *node = &m->taints.at[i];
        const enum use use = node->computed && node->use == USE_COPIED_OUT ? USE_FULL : node->use;
        reference_use(m, node->from[0], use);
        reference_use(m, node->from[1], use);
    }
}
