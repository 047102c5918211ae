#include "engine/analysis/shadow/cell.h"

/* Unlinks the user that `*link` names. */
static void free_user(struct shadow *shadow, uint32_t *link)
{
    uint32_t index = *link;
    *link = shadow->users.at[index].next;
    shadow->users.at[index].next = shadow->free_users;
    shadow->free_users = index;
}

void cell_clear_users(struct shadow *shadow, struct cell *cell)
{
    while (cell->users)
        free_user(shadow, &cell->users);
    cell->user_count = cell->prune_at = cell->roles = 0;
}

void cell_prune(struct shadow *shadow, struct cell *cell)
{
    struct shadow_user *users = shadow->users.at;
    cell->user_count = 0;
    for (uint32_t newer = cell->users; newer; newer = users[newer].next, cell->user_count++)
        for (uint32_t *link = &users[newer].next; *link;) {
            struct shadow_user *older = &users[*link];
            if (older->first_agent == users[newer].first_agent && older->role == users[newer].role &&
                older->time <= users[newer].time)
                older->lanes &= ~users[newer].lanes;
            if (older->lanes)
                link = &older->next;
            else
                free_user(shadow, link);
        }
    cell->prune_at = 4 * cell->user_count;
}

uint32_t users_copy(struct shadow *shadow, uint32_t from)
{
    uint32_t first = 0, last = 0;
    for (; from; from = shadow->users.at[from].next) {
        struct shadow_user user = shadow->users.at[from];
        user.next = 0;
        uint32_t copy = user_create(shadow, user);
        *(last ? &shadow->users.at[last].next : &first) = copy;
        last = copy;
    }
    return first;
}
