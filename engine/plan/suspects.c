/* The taint passes that settle which suspects of a group are used: see engine/analysis/taint_pass.h. */
#include "engine/plan/rehearsal.h"

static bool is_reached(const struct suspect *suspect)
{
    return suspect->used || suspect->used_in_pool || suspect->maybe_used;
}

static bool has_late_writes(const struct examination *group)
{
    for (size_t i = 0; i < group->analysis.suspicions.capacity; i++) {
        const struct suspicion *suspicion = group->analysis.suspicions.entries[i].value;
        if (suspicion && suspicion->late_writes.count)
            return true;
    }
    return false;
}

/* Follows only the suspects that are still open, from the start. Returns whether there are any. */
static bool follow_again(struct suspects *suspects, bool (*is_open)(const struct suspect *))
{
    bool any = false;
    for (size_t i = 0; i < suspects->all.count; i++) {
        struct suspect *suspect = suspects->all.at[i];
        suspect->is_followed = suspect->is_followed && is_open(suspect);
        any |= suspect->is_followed;
        if (suspect->is_followed)
            suspect->used = suspect->used_in_pool = suspect->maybe_used = false;
    }
    suspects->follows_new = false;
    return any;
}

/* A suspect that was used only in a pool with others is followed once more, alone. */
static void follow_each_alone(struct following *following, enum pass pass)
{
    struct suspects *suspects = &following->group->analysis.suspects;
    suspects->follows_new = false;
    for (size_t i = 0; i < suspects->all.count; i++)
        suspects->all.at[i]->is_followed = false;
    for (size_t i = 0; i < suspects->all.count; i++) {
        struct suspect *suspect = suspects->all.at[i];
        if (suspect->used || !suspect->used_in_pool)
            continue;
        suspect->used_in_pool = suspect->maybe_used = false;
        suspect->is_followed = true;
        following->run(following, pass);
        suspect->is_followed = false;
    }
}

static void follow(struct following *following, enum pass pass)
{
    struct suspects *suspects = &following->group->analysis.suspects;
    suspects->knows_late_values = !has_late_writes(following->group);
    following->run(following, pass);
    if (!suspects->knows_late_values) {
        suspects->knows_late_values = true;
        if (follow_again(suspects, is_reached))
            following->run(following, pass);
    }
    follow_each_alone(following, pass);
}

bool suspects_follow(struct following *following, enum pass pass)
{
    struct suspects *suspects = &following->group->analysis.suspects;
    suspects->follows_new = !suspects->all.count;
    for (size_t i = 0; i < suspects->all.count; i++) {
        struct suspect *suspect = suspects->all.at[i];
        suspect->is_followed = suspect->maybe_used && !suspect->used;
        suspect->maybe_used = false;
    }
    follow(following, pass);

    bool in_doubt = false;
    for (size_t i = 0; i < suspects->all.count; i++)
        in_doubt |= suspects->all.at[i]->maybe_used && !suspects->all.at[i]->used;
    return !in_doubt;
}
