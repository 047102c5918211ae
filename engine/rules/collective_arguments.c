/*
 * collective-arguments. A collective copy deals consecutive pieces to consecutive threads, so lanes whose addresses
 * do not follow each other were given different pointers. Where too few threads copy anything for that to show, the
 * copy is blamed for the holes that it leaves, if the user's code made its address from the thread's index.
 */
#include "engine/rules/report/rule.h"

/* This only picks the rule: holes that it misses are shared-uninitialized. */
enum { MAX_VISITS = 64 };

struct doubtful_copy {
    const struct shared_variable *variable;
    struct stamp copy;
};

struct doubtful_copies {
    LIST(struct doubtful_copy) list;
};

static void explain(struct pending_finding *finding, const struct insn *insn)
{
    finding_message(finding,
                    "threads of one group pass different arguments to `%s`, which is one copy that they share out",
                    source_api_name(insn));
    finding_help(finding, "give every thread of the group the same pointers and size, for one contiguous range: for a "
                          "tile, one call for each row, by a warp or the block");
}

/* Whether the user's own code, and not the library's, brings %tid into a value. */
static bool depends_on_thread(const struct code *code, uint32_t value, bool by_user, unsigned *visits)
{
    const struct insn *insn = code_definition(code, value);
    if (!insn || ++*visits > MAX_VISITS)
        return false;
    by_user |= insn->ptx->location && !insn->ptx->location->in_library && insn->op == OP_ALU;
    if (insn->op == OP_SPECIAL)
        return by_user && insn->variant == SPECIAL_TID;
    for (unsigned i = 0; i < insn->source_count; i++)
        if (depends_on_thread(code, insn->sources[i], by_user, visits))
            return true;
    return false;
}

static const struct stamp *collective_suspect(struct cluster_record *cluster, const struct shared_variable *variable)
{
    const struct doubtful_copies *suspects = rule_state(cluster, RULE_COLLECTIVE_ARGUMENTS, sizeof *suspects);
    for (size_t i = 0; i < suspects->list.count; i++)
        if (suspects->list.at[i].variable == variable)
            return &suspects->list.at[i].copy;
    return NULL;
}

static void note_suspect(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct insn *insn = access->step->insn;
    const struct shared_variable *variable =
        launch_variable_at(cluster->state, (uint32_t)access->address.at[first_lane(access->mask)]);
    struct doubtful_copies *suspects = rule_state(cluster, RULE_COLLECTIVE_ARGUMENTS, sizeof *suspects);
    unsigned visits = 0;
    if (collective_suspect(cluster, variable) ||
        !depends_on_thread(cluster->state->code, insn->sources[0], false, &visits))
        return;
    *LIST_PUSH(cluster->arena, suspects->list) = (struct doubtful_copy){variable, event_stamp(cluster, event)};
}

/* The first lane whose address neither follows its neighbour's nor, as a tile's spare lanes do, repeats it. */
static uint32_t stray_lane(const struct access *access, const struct reg *addresses)
{
    const struct insn *insn = access->step->insn;
    uint32_t known = access->mask & ~addresses->unknown,
             piece = insn->promised_bytes > access->size_bytes ? insn->promised_bytes : access->size_bytes;
    FOR_LANES (lane, known & known << 1) {
        uint32_t distance = (uint32_t)(addresses->value.at[lane] - addresses->value.at[lane - 1]);
        if (lane % insn->group_lanes && distance &&
            (distance < access->size_bytes || distance > 16 || (distance != piece && insn->op == OP_COPY)))
            return lane;
    }
    return 0;
}

/* All lanes must give a fragment the same address and stride (PTX ISA, "wmma.load"). */
static void check_fragment(struct cluster_record *cluster, const struct event *event)
{
    enum { ADDRESS, STRIDE };
    const struct reg *address = cluster_operand(cluster->running, event->warp, event->step, ADDRESS),
                     *stride = cluster_operand(cluster->running, event->warp, event->step, STRIDE);
    const uint64_t width = event->memory.access->form.space == PTX_SHARED ? UINT32_MAX : UINT64_MAX;
    const unsigned first = first_lane(event->lanes);
    FOR_LANES (lane, address->uniform && stride->uniform ? 0 : event->memory.all_lanes & ~address->unknown) {
        if (!((address->value.at[lane] ^ address->value.at[first]) & width) &&
            (uint32_t)stride->value.at[lane] == (uint32_t)stride->value.at[first])
            continue;
        struct pending_finding *finding = finding_begin(cluster, RULE_COLLECTIVE_ARGUMENTS, 0, event->step->site, 1);
        if (!finding)
            return;
        finding_site_now(finding, &cluster->warps[event->warp], event->step->site, lane,
                         "given other arguments than the warp's first lane");
        finding_message(finding, "lanes of one warp pass different pointers or strides to `%s`",
                        source_api_name(event->step->insn));
        finding_help(finding, "work out the tile from the warp's index, `threadIdx.x / 32`, and not from the thread's");
        return;
    }
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct insn *insn = access->step->insn;
    if (event->kind == EVENT_FRAGMENT && !cluster->taint_pass)
        check_fragment(cluster, event);
    if (!insn->group_lanes)
        return;
    if (cluster->taint_pass) {
        if (access->role == ROLE_WRITE)
            note_suspect(cluster, event);
        return;
    }
    uint32_t lane = stray_lane(access, access->base);
    lane = lane || insn->op != OP_COPY
               ? lane
               : stray_lane(access, cluster_operand(cluster->running, event->warp, access->step, 1));
    struct pending_finding *finding =
        lane ? finding_begin(cluster, RULE_COLLECTIVE_ARGUMENTS, 0, access->step->site, 1) : NULL;
    if (!finding)
        return;
    finding_site_now(finding, &cluster->warps[event->warp], access->step->site, lane,
                     "given other pointers than its neighbour");
    explain(finding, insn);
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    const struct stamp *copy = cause->kind == CAUSE_UNWRITTEN
                                   ? collective_suspect(cluster, launch_variable_at(cluster->state, cause->address))
                                   : NULL;
    struct pending_finding *finding =
        copy ? finding_begin(cluster, RULE_COLLECTIVE_ARGUMENTS, 0, UINT64_MAX, cause->count) : NULL;
    if (!finding)
        return;
    finding_site(finding, *copy, "given its own address");
    finding_site(finding, cause->read, "read, though never filled,");
    finding_note(finding,
                 "each thread copies only its own share of the range that it names, so most bytes are copied by none");
    conflict_finish(finding, cluster, cause);
    explain(finding, insn_of(cluster->state, copy->site));
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)code;
    return insn->group_lanes || insn->op == OP_FRAGMENT_LOAD || insn->op == OP_FRAGMENT_STORE;
}

const struct rule collective_arguments = {ON(SHARED_ACCESS) | ON(FRAGMENT), on_event, .hears_taint_passes = true,
                                          .on_misuse = on_misuse, .heeds = heeds};
