/*
 * A wait orders only what it needs. If its flag has moved on by the time that it is polled, it would seem to order
 * more. So a wait in global memory is first given the flag's earlier values, one at each try, as far as they are kept.
 *
 * That is a run which the memory model allows: a cluster has a *time*, the latest write to a flag that it can have
 * heard of, and sees no value that had been replaced by then, or that it has replaced itself.
 */
#include "engine/interp/memory/access.h"

#include <string.h>

/* These bound a choice among schedules, and cost no check that another schedule would have made. */
enum { KEPT_VALUES = 4, MOST_FLAGS = 1 << 16, MOST_STALE_POLLS = 1 << 14 };

struct flag_history {
    uint32_t size_bytes; /* 0 once it has been written in a way that is not followed */
    bool has_value;
    uint64_t written_at; /* by any strong write, even one that changed nothing */
    uint8_t value[MAX_FLAG_BYTES];
    uint64_t count;
    struct past_value past[KEPT_VALUES];
};

static bool keeps_histories(const struct access *access)
{
    const struct group *group = access->warp->cluster->group;
    return access->space == PTX_GLOBAL && group->observer && group->program->coupled && group->program->awaits &&
           !group->unsure && access->region->tracked && access->size_bytes <= MAX_FLAG_BYTES;
}

static bool read_value(struct access *access, uint64_t address, uint8_t *value)
{
    struct datum datum;
    memory_get(access, address, access->size_bytes, &datum);
    memcpy(value, datum.value, access->size_bytes);
    return !datum.unknown;
}

/* NULL unless it is of just these bytes, and nothing has changed them unseen. */
static struct flag_history *history_of(struct access *access, uint64_t address)
{
    struct flag_history *history = table_get(&access->warp->cluster->group->flag_histories, address);
    uint8_t value[MAX_FLAG_BYTES];
    return history && history->has_value && history->size_bytes == access->size_bytes &&
                   read_value(access, address, value) && memcmp(value, history->value, access->size_bytes) == 0
               ? history
               : NULL;
}

static void start_history(struct access *access, uint64_t address)
{
    struct group *group = access->warp->cluster->group;
    const struct allocation *allocation = &access->region->allocation;
    struct flag_history *history = table_get(&group->flag_histories, address);
    const bool is_initial = !overlay_written(group, address);
    if (!history && group->flag_histories.count < MOST_FLAGS)
        table_put(&group->flag_histories, &group->arena, address,
                  history = ARENA_NEW(&group->arena, struct flag_history, 1));
    if (!history)
        return;
    /* What a plain store has left is known to some passes only, and all must run alike. */
    *history = (struct flag_history){access->size_bytes, .written_at = is_initial ? 0 : group->flag_time};
    history->has_value = is_initial &&
                         !(allocation->written &&
                           written_missing(allocation->written, address - allocation->base, access->size_bytes)) &&
                         read_value(access, address, history->value);
}

void stale_before_write(struct access *access)
{
    uint64_t address;
    for (uint32_t left = keeps_histories(access) && access->step->fetches ? access->mask : 0; left;) {
        access_take_alike(access, &left, &address);
        if (!history_of(access, address))
            start_history(access, address);
    }
}

static struct past_value *note_write(struct access *access, uint64_t address)
{
    struct cluster *cluster = access->warp->cluster;
    struct flag_history *history = table_get(&cluster->group->flag_histories, address);
    uint8_t value[MAX_FLAG_BYTES];
    struct past_value *past = NULL;
    if (!history)
        return NULL;
    if (history->size_bytes != access->size_bytes || !access->step->fetches || !read_value(access, address, value)) {
        history->size_bytes = 0;
        return NULL;
    }
    if (history->has_value && memcmp(value, history->value, access->size_bytes) != 0) {
        past = &history->past[history->count++ % KEPT_VALUES];
        *past = (struct past_value){history->written_at, cluster->group->flag_time, cluster->id, .observed = NULL};
        memcpy(past->value, history->value, access->size_bytes);
    }
    memcpy(history->value, value, access->size_bytes);
    history->has_value = true;
    history->written_at = cluster->group->flag_time;
    return past;
}

void stale_after_write(struct access *access, struct past_value *replaced[WARP_LANES])
{
    struct cluster *cluster = access->warp->cluster;
    if (access->space != PTX_GLOBAL || !cluster->observer)
        return;
    cluster->group->flag_time++;
    cluster->has_signalled = true;
    if (!keeps_histories(access))
        return;
    for (uint32_t left = access->mask; left;) {
        uint64_t address;
        const uint32_t lanes = access_take_alike(access, &left, &address);
        struct past_value *past = note_write(access, address);
        FOR_LANES (lane, lanes)
            replaced[lane] = past;
    }
    access->replaced = replaced;
}

/* The oldest that the cluster may see at its time, or NULL for the value that is there now. */
static const struct past_value *oldest_visible(const struct flag_history *history, uint64_t cluster, uint64_t time)
{
    const struct past_value *oldest = NULL;
    for (uint64_t back = 1; back <= KEPT_VALUES && back <= history->count; back++) {
        const struct past_value *past = &history->past[(history->count - back) % KEPT_VALUES];
        if (past->replaced_at <= time || past->replacer == cluster)
            break;
        oldest = past;
    }
    return oldest;
}

static void give_value(const struct access *access, const struct past_value *past, uint32_t lanes,
                       struct reg *const out[])
{
    const struct memory_form *form = &access->step->insn->memory;
    for (unsigned i = 0; i < access->step->result_count; i++) {
        uint64_t value = 0;
        memcpy(&value, past->value + i * form->element_bytes, form->element_bytes);
        FOR_LANES (lane, lanes) {
            out[i]->value.at[lane] = access->role == ROLE_ATOMIC ? value : element_extend(form, value);
            reg_set_provenance(out[i], lane, PROVENANCE_NONE);
        }
    }
}

void stale_read(struct access *access, struct reg *const out[], const struct past_value *seen[WARP_LANES])
{
    struct warp *warp = access->warp;
    struct cluster *cluster = warp->cluster;
    struct group *group = cluster->group;
    const struct step *step = access->step;
    if (access->space != PTX_GLOBAL || !cluster->observer || !step->in_slice)
        return;
    if (warp->stale_step == step && warp->retry_time > cluster->flag_time)
        cluster->flag_time = warp->retry_time;
    const bool may_be_stale =
        step->may_be_stale && access->region != cluster->state->workspace && group->stale_polls < MOST_STALE_POLLS;
    const uint64_t time = cluster->flag_time;
    uint64_t retry_time = 0;
    for (uint32_t left = access->mask; left;) {
        uint64_t address;
        const uint32_t lanes = access_take_alike(access, &left, &address);
        const struct flag_history *history = keeps_histories(access) ? history_of(access, address) : NULL;
        const struct past_value *past = history && may_be_stale ? oldest_visible(history, cluster->id, time) : NULL;
        const uint64_t heard = past ? past->written_at : history ? history->written_at : group->flag_time;
        cluster->flag_time = heard > cluster->flag_time ? heard : cluster->flag_time;
        FOR_LANES (lane, lanes)
            seen[lane] = past;
        if (!past)
            continue;
        give_value(access, past, lanes, out);
        retry_time = past->replaced_at > retry_time ? past->replaced_at : retry_time;
    }
    if (!retry_time)
        return;
    for (unsigned i = 0; i < step->result_count; i++)
        provenance_of_loaded(access, out[i]);
    access->stale = seen;
    group->stale_polls++;
    warp->stale_step = step;
    warp->retry_time = retry_time;
    warp->has_stale_value = true;
}

/* Of two threads that each write a flag, fence and read the other's, one must see the write. */
void stale_fence(struct cluster *cluster)
{
    if (cluster->has_signalled)
        cluster->flag_time = cluster->group->flag_time;
}
