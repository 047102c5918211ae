#include "engine/analysis/traffic/meter.h"

#include "engine/ir/source.h"

static void add(struct traffic_sums *sums, const struct line_traffic *part, struct arena *arena)
{
    struct line_traffic *line = table_get(&sums->by_key, part->key);
    if (!line) {
        line = *LIST_PUSH(arena, sums->lines) = arena_copy(arena, part, sizeof *part);
        table_put(&sums->by_key, arena, part->key, line);
        return;
    }
    line->traffic.requests += part->traffic.requests;
    line->traffic.transactions += part->traffic.transactions;
    line->traffic.ideal_transactions += part->traffic.ideal_transactions;
    if (part->worst_excess > line->worst_excess ||
        (part->worst_excess == line->worst_excess && part->worst_cluster < line->worst_cluster)) {
        line->traffic.worst = part->traffic.worst;
        line->worst_excess = part->worst_excess;
        line->worst_base = part->worst_base;
        line->worst_cluster = part->worst_cluster;
    }
}

/* The copy engine and the tensor cores have paths of their own, and constants a cache. */
static bool is_metered(const struct access *access)
{
    const enum op op = access->step->op;
    return access->form.space != PTX_CONST &&
           (op == OP_LOAD || op == OP_POLL || op == OP_STORE || op == OP_COPY || op == OP_LDMATRIX ||
            op == OP_STMATRIX || op == OP_FRAGMENT_LOAD || op == OP_FRAGMENT_STORE);
}

static void count(struct cluster_record *cluster, const struct access *access)
{
    const struct insn *insn = access->step->insn;
    const struct ptx_location *place = source_user_frame(insn);
    struct line_traffic one = {.worst_cluster = cluster->id};
    struct memory_request *request = &one.traffic.worst;
    one.traffic = (struct traffic){place ? place->file : NULL, place ? place->line : insn->ptx->line,
                                   access->role == ROLE_WRITE, .requests = 1};
    *request = (struct memory_request){.lanes = access->mask,
                                       .size_bytes = access->size_bytes,
                                       .is_shared = access->space == PTX_SHARED,
                                       .may_pair = insn->op == OP_LOAD || insn->op == OP_POLL};
    FOR_LANES (lane, access->mask)
        request->addresses[lane] = access->address.at[lane];
    const struct request_cost cost = request_cost(request);
    const struct shared_variable *variable =
        request->is_shared ? launch_variable_at(cluster->state, (uint32_t)request->addresses[first_lane(access->mask)])
                           : NULL;
    one.traffic.transactions = cost.transactions;
    one.traffic.ideal_transactions = cost.ideal;
    one.worst_excess = cost.transactions - cost.ideal;
    one.worst_base = variable ? variable->offset : 0;
    one.key = hash_mix(hash_mix((uintptr_t)one.traffic.file, one.traffic.line),
                       request->is_shared << 1 | one.traffic.is_store);
    if (!cluster->traffic)
        cluster->traffic = ARENA_NEW(cluster->arena, struct traffic_sums, 1);
    add(cluster->traffic, &one, cluster->arena);
}

static void hand_over(struct meter *meter, const struct cluster_record *cluster)
{
    jmp_buf escape;
    pthread_mutex_lock(&meter->lock);
    meter->arena.escape = &escape;
    if (setjmp(escape)) {
        meter->out_of_memory = true;
    } else if (!table_get(&meter->counted, cluster->id)) {
        table_put(&meter->counted, &meter->arena, cluster->id, meter);
        for (size_t i = 0; i < cluster->traffic->lines.count; i++)
            add(&meter->sums, cluster->traffic->lines.at[i], &meter->arena);
    }
    meter->arena.escape = NULL;
    pthread_mutex_unlock(&meter->lock);
}

void meter_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->kind == EVENT_END && event->is_complete && cluster->traffic)
        hand_over(cluster->group->meter, cluster);
    else if ((event->kind == EVENT_SHARED_ACCESS || event->kind == EVENT_GLOBAL_ACCESS) &&
             is_metered(event->memory.access))
        count(cluster, event->memory.access);
}
