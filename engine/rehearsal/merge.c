/* Ranks what the rules drafted, and folds the drafts of each cause into one finding. */
#include "engine/rehearsal/rehearsal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SITES = 8 };
/* Past this many findings of one rule, further ones are folded into one that the same change is likely to cure. */
enum { MANY_OF_ONE_RULE = 2 };

static int by_rank(const void *left, const void *right)
{
    const struct draft *a = *(struct draft *const *)left, *b = *(struct draft *const *)right;
    const uint64_t keys[][2] = {{a->is_silenced, b->is_silenced},
                                {!a->finding.fault, !b->finding.fault},
                                {b->finding.severity, a->finding.severity},
                                {a->finding.rule, b->finding.rule},
                                {b->weight, a->weight},
                                {a->unit, b->unit},
                                {a->sequence, b->sequence}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static bool is_order_rule(enum rule_id rule)
{
    return rule >= RULE_READ_BEFORE_WAIT && rule <= RULE_SHARED_UNINITIALIZED;
}

static bool same_place(const struct site *a, const struct site *b)
{
    if (!a->frame_count || !b->frame_count)
        return a->ptx_line == b->ptx_line;
    return a->frames->line == b->frames->line && strcmp(a->frames->file, b->frames->file) == 0;
}

static bool has_place(const struct draft *draft, const struct site *site)
{
    for (size_t i = 0; i < draft->sites.count; i++)
        if (same_place(&draft->sites.at[i], site))
            return true;
    return false;
}

/* How many of its first sites are at fault. The others only explain. */
static size_t blamed_count(const struct draft *draft)
{
    enum rule_id rule = draft->finding.rule;
    bool has_two = (is_order_rule(rule) && rule != RULE_SHARED_UNINITIALIZED) || rule == RULE_GLOBAL_RACE ||
                   rule == RULE_MISSING_PROXY_FENCE || rule == RULE_BARRIER_DIVERGENCE ||
                   rule == RULE_COLLECTIVE_ARGUMENTS;
    size_t most = has_two ? 2 : 1;
    return draft->sites.count < most ? draft->sites.count : most;
}

/* How many of the places that `later` blames are blamed by `kept`, or by a draft that was folded into it. */
static size_t common_places(const struct draft *later, const struct draft *kept)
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

static bool shows_place_of(const struct draft *later, const struct draft *kept)
{
    for (size_t i = 0; i < kept->blamed.count; i++)
        if (has_place(later, &kept->blamed.at[i]))
            return true;
    return false;
}

static bool lacks_lines(const struct draft *draft)
{
    return !draft->sites.count || !draft->sites.at[0].frame_count;
}

/* Whether the one blames an instruction between the other's two accesses. */
static bool lies_between(const struct draft *kept, const struct draft *later)
{
    for (size_t i = 0; blamed_count(later) == 2 && i < kept->blamed.count; i++)
        if ((kept->blamed.at[i].ptx_line < later->sites.at[0].ptx_line) !=
            (kept->blamed.at[i].ptx_line < later->sites.at[1].ptx_line))
            return true;
    return false;
}

/* Whether `later` is only a consequence of `kept`, which ranks higher and has another rule. */
static bool follows_from(const struct draft *later, const struct draft *kept)
{
    enum rule_id rule = later->finding.rule;
    bool same_subject = later->subject == kept->subject, meets = shows_place_of(later, kept);
    if (kept->finding.severity != SEVERITY_ERROR)
        return false;
    switch (kept->finding.rule) {
    case RULE_MISALIGNED:
        return (same_subject && rule == RULE_ALIGNMENT_BY_LUCK) || (is_order_rule(rule) && meets);
    case RULE_SHARED_OUT_OF_BOUNDS:
    case RULE_COLLECTIVE_ARGUMENTS:
        return is_order_rule(rule) && meets;
    case RULE_BARRIER_DIVERGENCE:
        return is_order_rule(rule) && lies_between(kept, later);
    case RULE_COPY_SIZE:
        return rule == RULE_SHARED_UNINITIALIZED && meets;
    default:
        if (rule == RULE_EXIT_IN_FLIGHT)
            return kept->finding.rule == RULE_READ_BEFORE_WAIT && common_places(later, kept);
        if (!is_order_rule(kept->finding.rule) || !is_order_rule(rule) || !same_subject)
            return false;
        /* The same two lines can be told either way round, and what a race leaves unwritten is no news. */
        return lacks_lines(later) || common_places(later, kept) == blamed_count(later) ||
               (later->finding.severity == SEVERITY_WARNING && common_places(later, kept));
    }
}

static bool same_cause(const struct draft *later, const struct draft *kept)
{
    enum rule_id rule = later->finding.rule;
    bool is_about_declaration =
        rule == RULE_MISALIGNED || rule == RULE_ALIGNMENT_BY_LUCK || rule == RULE_SWIZZLE_OFF_PERIOD;
    return later->subject == kept->subject &&
           (is_about_declaration || lacks_lines(later) || common_places(later, kept) ||
            (later->bad_address && later->bad_address == kept->bad_address));
}

/* Whether the code between the one's two accesses overlaps that between the other's, so that one wait may serve both.
 */
static bool spans_overlap(const struct draft *a, const struct draft *b)
{
    if (blamed_count(a) < 2 || blamed_count(b) < 2)
        return false;
    const struct site *x = a->sites.at, *y = b->sites.at;
    bool x_first = x[0].ptx_line < x[1].ptx_line, y_first = y[0].ptx_line < y[1].ptx_line;
    return x[!x_first].ptx_line < y[y_first].ptx_line && y[!y_first].ptx_line < x[x_first].ptx_line;
}

static void add_blame(struct arena *arena, struct draft *kept, const struct draft *from)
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
static void fold(struct arena *arena, struct draft *kept, const struct draft *later)
{
    kept->finding.count += later->finding.count;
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

static struct finding publish(struct arena *arena, const struct draft *draft)
{
    struct finding finding = draft->finding;
    const char **notes = ARENA_NEW(arena, const char *, draft->notes.count + 1);
    struct site *sites = arena_copy(arena, draft->sites.at, draft->sites.count * sizeof *sites);
    struct timeline_event *timeline = arena_copy(arena, draft->timeline.at, draft->timeline.count * sizeof *timeline);
    finding.message = copy_text(arena, finding.message);
    finding.help = copy_text(arena, finding.help);
    for (; finding.note_count < draft->notes.count; finding.note_count++)
        notes[finding.note_count] = copy_text(arena, draft->notes.at[finding.note_count]);
    if (draft->kinds)
        notes[finding.note_count++] = arena_format(arena, "the same cause breaks each of: %s", draft->kinds);
    for (size_t i = 0; i < draft->sites.count; i++) {
        sites[i].label = copy_text(arena, sites[i].label);
        sites[i].ptx = copy_text(arena, sites[i].ptx);
        sites[i].frames = arena_copy(arena, sites[i].frames, sites[i].frame_count * sizeof *sites[i].frames);
    }
    for (size_t i = 0; i < draft->timeline.count; i++) {
        timeline[i].actor = copy_text(arena, timeline[i].actor);
        timeline[i].text = copy_text(arena, timeline[i].text);
    }
    finding.notes = notes;
    finding.sites = sites;
    finding.site_count = draft->sites.count;
    finding.timeline = timeline;
    finding.timeline_count = draft->timeline.count;
    finding.memory = finding.memory ? arena_copy(arena, finding.memory, sizeof *finding.memory) : NULL;
    finding.residency = finding.residency ? arena_copy(arena, finding.residency, sizeof *finding.residency) : NULL;
    return finding;
}

/* Returns whether `later` was absorbed by one of the drafts kept so far. */
static bool absorb(struct arena *arena, struct draft *const *kept, size_t count, const struct draft *later)
{
    struct draft *related = NULL;
    unsigned of_its_rule = 0;
    for (size_t i = 0; i < count; i++) {
        bool same_rule = kept[i]->finding.rule == later->finding.rule;
        if (kept[i]->is_silenced != later->is_silenced)
            continue;
        if (same_rule && same_cause(later, kept[i])) {
            fold(arena, kept[i], later);
            return true;
        }
        if (!same_rule && follows_from(later, kept[i]))
            return true;
        /* A bulk copy that is cut short leaves its mbarrier waiting: the size is the cause, and is fatal. */
        if (kept[i]->finding.rule == RULE_DEADLOCK && later->finding.rule == RULE_COPY_SIZE &&
            has_place(kept[i], later->sites.at)) {
            enum gpu_fault fault = kept[i]->finding.fault;
            *kept[i] = *later;
            kept[i]->finding.fault = fault;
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

bool draft_is_silenced(const struct attempt *attempt, const struct draft *draft)
{
    const struct rehearsal_options *options = attempt->options;
    struct finding finding = draft->finding;
    finding.sites = draft->sites.at;
    finding.site_count = draft->sites.count;
    return options->silences && options->silences(options->context, &finding);
}

void findings_merge(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    LIST(struct draft *) drafts = {0};
    for (unsigned i = 0; i < attempt->jobs; i++)
        for (struct draft *draft = attempt->notebooks[i].newest; draft; draft = draft->older)
            if (draft->finding.help)
                *LIST_PUSH(&attempt->arena, drafts) = draft;
    if (!drafts.count)
        return;
    for (size_t i = 0; i < drafts.count; i++)
        drafts.at[i]->is_silenced = draft_is_silenced(attempt, drafts.at[i]);
    qsort(drafts.at, drafts.count, sizeof *drafts.at, by_rank);
    size_t kept = 0;
    for (size_t i = 0; i < drafts.count; i++)
        if (!absorb(&attempt->arena, drafts.at, kept, drafts.at[i])) {
            add_blame(&attempt->arena, drafts.at[i], drafts.at[i]);
            drafts.at[kept++] = drafts.at[i];
        }
    struct finding *findings = ARENA_NEW(arena, struct finding, kept);
    for (size_t i = 0; i < kept; i++)
        findings[i] = publish(arena, drafts.at[i]);
    result->findings = findings;
    result->finding_count = kept;
}
