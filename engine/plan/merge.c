/* Ranks what the rules found, and folds the findings of each cause into one finding. */
#include "engine/plan/rehearsal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SITES = 8 };
/* Past this many findings of one rule, further ones are folded into one that the same change is likely to cure. */
enum { MANY_OF_ONE_RULE = 2 };

static int by_rank(const void *left, const void *right)
{
    const struct pending_finding *a = *(struct pending_finding *const *)left,
                                 *b = *(struct pending_finding *const *)right;
    const uint64_t keys[][2] = {
        {a->is_silenced, b->is_silenced}, {!a->data.fault, !b->data.fault}, {b->data.severity, a->data.severity},
        {a->data.rule, b->data.rule},     {b->weight, a->weight},           {a->cluster, b->cluster},
        {a->sequence, b->sequence}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static bool has_trait(const struct pending_finding *finding, enum rule_trait trait)
{
    return rule_rows[finding->data.rule].traits & trait;
}

static bool same_place(const struct site *a, const struct site *b)
{
    if (!a->frame_count || !b->frame_count)
        return a->ptx_line == b->ptx_line;
    return a->frames->line == b->frames->line && strcmp(a->frames->file, b->frames->file) == 0;
}

static bool has_place(const struct pending_finding *finding, const struct site *site)
{
    for (size_t i = 0; i < finding->sites.count; i++)
        if (same_place(&finding->sites.at[i], site))
            return true;
    return false;
}

/* How many of its first sites are at fault. The others only explain. */
static size_t blamed_count(const struct pending_finding *finding)
{
    size_t most = has_trait(finding, TWO_SITES) ? 2 : 1;
    return finding->sites.count < most ? finding->sites.count : most;
}

/* How many of the places that `later` blames are blamed by `kept`, or by a finding that was folded into it. */
static size_t common_places(const struct pending_finding *later, const struct pending_finding *kept)
{
    size_t count = 0;
    for (size_t i = 0; i < blamed_count(later); i++) {
        size_t at = 0;
        while (at < kept->blamed.count && !same_place(&kept->blamed.at[at], &later->sites.at[i]))
            at++;
        count += at < kept->blamed.count;
    }
    return count;
}

static bool shows_place_of(const struct pending_finding *later, const struct pending_finding *kept)
{
    for (size_t i = 0; i < kept->blamed.count; i++)
        if (has_place(later, &kept->blamed.at[i]))
            return true;
    return false;
}

static bool lacks_lines(const struct pending_finding *finding)
{
    return !finding->sites.count || !finding->sites.at[0].frame_count;
}

/* Whether the one blames an instruction between the other's two accesses. */
static bool lies_between(const struct pending_finding *kept, const struct pending_finding *later)
{
    for (size_t i = 0; blamed_count(later) == 2 && i < kept->blamed.count; i++)
        if ((kept->blamed.at[i].ptx_line < later->sites.at[0].ptx_line) !=
            (kept->blamed.at[i].ptx_line < later->sites.at[1].ptx_line))
            return true;
    return false;
}

/* Whether `later` is only a consequence of `kept`, which ranks higher and has another rule. */
static bool follows_from(const struct pending_finding *later, const struct pending_finding *kept)
{
    bool same_subject = later->subject == kept->subject;
    if (kept->data.severity != SEVERITY_ERROR || !(rule_rows[kept->data.rule].explains >> later->data.rule & 1))
        return false;
    if (has_trait(later, BY_SUBJECT))
        return same_subject;
    if (has_trait(kept, BY_SPAN))
        return lies_between(kept, later);
    if (!has_trait(kept, ORDERING))
        return shows_place_of(later, kept);
    size_t common = common_places(later, kept);
    if (!has_trait(later, ORDERING))
        return common;
    /* The same two lines can be told either way round, and what a race leaves unwritten is no news. */
    return same_subject && (lacks_lines(later) || common == blamed_count(later) ||
                            (later->data.severity == SEVERITY_WARNING && common));
}

static bool same_cause(const struct pending_finding *later, const struct pending_finding *kept)
{
    return later->subject == kept->subject &&
           (has_trait(later, BY_SUBJECT) || lacks_lines(later) || common_places(later, kept) ||
            (later->bad_address && later->bad_address == kept->bad_address));
}

/* Whether the code between the one's two accesses overlaps that between the other's, so that one wait may serve both.
 */
static bool spans_overlap(const struct pending_finding *a, const struct pending_finding *b)
{
    if (blamed_count(a) < 2 || blamed_count(b) < 2)
        return false;
    const struct site *x = a->sites.at, *y = b->sites.at;
    bool x_first = x[0].ptx_line < x[1].ptx_line, y_first = y[0].ptx_line < y[1].ptx_line;
    return x[!x_first].ptx_line < y[y_first].ptx_line && y[!y_first].ptx_line < x[x_first].ptx_line;
}

static void add_blame(struct arena *arena, struct pending_finding *kept, const struct pending_finding *from)
{
    for (size_t i = 0; i < blamed_count(from); i++) {
        size_t at = 0;
        while (at < kept->blamed.count && !same_place(&kept->blamed.at[at], &from->sites.at[i]))
            at++;
        if (at == kept->blamed.count)
            *LIST_PUSH(arena, kept->blamed) = from->sites.at[i];
    }
}

/* Each kind of instruction gets a site, and so does each other line while there is room. */
static void fold(struct arena *arena, struct pending_finding *kept, const struct pending_finding *later)
{
    kept->data.count += later->data.count;
    add_blame(arena, kept, later);
    bool new_kind = later->kind && kept->kind && !strstr(kept->kinds ? kept->kinds : kept->kind, later->kind);
    if (new_kind)
        kept->kinds = arena_format(arena, "%s, %s", kept->kinds ? kept->kinds : kept->kind, later->kind);
    bool new_line = later->sites.count && later->sites.at[0].frame_count && kept->sites.count < MAX_SITES - 2;
    if (new_kind ? kept->sites.count < MAX_SITES : new_line && !has_place(kept, &later->sites.at[0]))
        *LIST_PUSH(arena, kept->sites) = later->sites.at[0];
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

static struct finding publish(struct arena *arena, const struct pending_finding *finding)
{
    struct finding shown = finding->data;
    const char **notes = ARENA_NEW(arena, const char *, finding->notes.count + 1);
    struct site *sites = arena_copy(arena, finding->sites.at, finding->sites.count * sizeof *sites);
    struct timeline_event *timeline =
        arena_copy(arena, finding->timeline.at, finding->timeline.count * sizeof *timeline);
    shown.message = copy_text(arena, shown.message);
    shown.help = copy_text(arena, shown.help);
    for (; shown.note_count < finding->notes.count; shown.note_count++)
        notes[shown.note_count] = copy_text(arena, finding->notes.at[shown.note_count]);
    if (finding->kinds)
        notes[shown.note_count++] = arena_format(arena, "the same cause breaks each of: %s", finding->kinds);
    for (size_t i = 0; i < finding->sites.count; i++) {
        sites[i].label = copy_text(arena, sites[i].label);
        sites[i].ptx = copy_text(arena, sites[i].ptx);
        sites[i].frames = arena_copy(arena, sites[i].frames, sites[i].frame_count * sizeof *sites[i].frames);
    }
    for (size_t i = 0; i < finding->timeline.count; i++) {
        timeline[i].actor = copy_text(arena, timeline[i].actor);
        timeline[i].text = copy_text(arena, timeline[i].text);
    }
    shown.notes = notes;
    shown.sites = sites;
    shown.site_count = finding->sites.count;
    shown.timeline = timeline;
    shown.timeline_count = finding->timeline.count;
    shown.memory = shown.memory ? arena_copy(arena, shown.memory, sizeof *shown.memory) : NULL;
    shown.residency = shown.residency ? arena_copy(arena, shown.residency, sizeof *shown.residency) : NULL;
    return shown;
}

/* Returns whether `later` was absorbed by one of the findings kept so far. */
static bool absorb(struct arena *arena, struct pending_finding *const *kept, size_t count,
                   const struct pending_finding *later)
{
    struct pending_finding *related = NULL;
    unsigned of_its_rule = 0;
    for (size_t i = 0; i < count; i++) {
        bool same_rule = kept[i]->data.rule == later->data.rule;
        if (kept[i]->is_silenced != later->is_silenced)
            continue;
        if (same_rule && same_cause(later, kept[i])) {
            fold(arena, kept[i], later);
            return true;
        }
        if (!same_rule && follows_from(later, kept[i]))
            return true;
        /* A bulk copy that is cut short leaves its mbarrier waiting: the size is the cause, and is fatal. */
        if (kept[i]->data.rule == RULE_DEADLOCK && later->data.rule == RULE_COPY_SIZE &&
            has_place(kept[i], later->sites.at)) {
            enum gpu_fault fault = kept[i]->data.fault;
            *kept[i] = *later;
            kept[i]->data.fault = fault;
            add_blame(arena, kept[i], later);
            return true;
        }
        of_its_rule += same_rule;
        if (same_rule && (later->subject == kept[i]->subject || spans_overlap(later, kept[i])))
            related = kept[i];
    }
    if (related && of_its_rule >= MANY_OF_ONE_RULE)
        fold(arena, related, later);
    return related && of_its_rule >= MANY_OF_ONE_RULE;
}

bool finding_is_silenced(const struct attempt *attempt, const struct pending_finding *finding)
{
    const struct rehearsal_options *options = attempt->options;
    struct finding shown = finding->data;
    shown.sites = finding->sites.at;
    shown.site_count = finding->sites.count;
    return options->silences && options->silences(options->context, &shown);
}

void findings_merge(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    LIST(struct pending_finding *) pending = {0};
    for (unsigned i = 0; i < attempt->jobs; i++)
        for (struct pending_finding *finding = attempt->examiners[i].findings.newest; finding; finding = finding->older)
            if (finding->data.help)
                *LIST_PUSH(&attempt->arena, pending) = finding;
    if (!pending.count)
        return;
    for (size_t i = 0; i < pending.count; i++)
        pending.at[i]->is_silenced = finding_is_silenced(attempt, pending.at[i]);
    qsort(pending.at, pending.count, sizeof *pending.at, by_rank);
    size_t kept = 0;
    for (size_t i = 0; i < pending.count; i++)
        if (!absorb(&attempt->arena, pending.at, kept, pending.at[i])) {
            add_blame(&attempt->arena, pending.at[i], pending.at[i]);
            pending.at[kept++] = pending.at[i];
        }
    struct finding *all = ARENA_NEW(arena, struct finding, kept);
    for (size_t i = 0; i < kept; i++)
        all[i] = publish(arena, pending.at[i]);
    result->findings = all;
    result->finding_count = kept;
}
