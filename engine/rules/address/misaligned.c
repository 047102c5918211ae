/* misaligned: says whether the base, a row pitch or a common offset is to blame, and the nearest value that works. */
#include "engine/rules/report/rule.h"

static uint64_t round_up(uint64_t value, uint32_t align)
{
    return (value + align - 1) & -(uint64_t)align;
}

/*
 * The distance from the first lane's address to the first that is off by another amount, or 0 if there is none. Lanes
 * of one row are equally far off, so these are the starts of two rows.
 */
static uint64_t bad_pitch(const struct access *access)
{
    uint64_t first = access->address.at[__builtin_ctz(access->mask)];
    FOR_LANES (lane, access->mask) {
        uint64_t address = access->address.at[lane], distance = address > first ? address - first : first - address;
        if (distance % access->align)
            return distance;
    }
    return 0;
}

static void explain_base(struct pending_finding *finding, const struct provenance *provenance, uint64_t base,
                         uint32_t align)
{
    const char *name = words_provenance(finding, provenance);
    uint64_t off = base % align;
    if (provenance->variable) {
        finding_note(finding, "%s is declared with %u-byte alignment, and starts at shared address %llu", name,
                     provenance->variable->align, (unsigned long long)base);
        finding_help(finding, "declare %s with `__align__(%u)`", name, align);
        return;
    }
    uint64_t into = base - provenance->region->allocation.base;
    finding_note(finding, "%s is itself %llu bytes past a %u-byte boundary, %llu bytes into its allocation", name,
                 (unsigned long long)off, align, (unsigned long long)into);
    finding_help(
        finding,
        "pass a pointer %llu or %llu bytes into the allocation, or use narrower accesses up to the first boundary",
        (unsigned long long)(into - off), (unsigned long long)(into - off + align));
}

static void explain(struct pending_finding *finding, const struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct provenance *provenance = event_provenance(cluster, event);
    uint64_t base = provenance->variable ? provenance->variable->offset : provenance->pointer,
             pitch = bad_pitch(access), lowest = event_address(event);
    uint32_t align = access->align;
    FOR_LANES (lane, event->lanes)
        lowest = access->address.at[lane] < lowest ? access->address.at[lane] : lowest;
    unsigned long long offset = lowest - base, off = lowest % align;
    if (provenance->variable || provenance->region)
        finding_note(finding,
                     provenance->is_loaded ? "the address is at offset %lld of the allocation behind %s"
                                           : "the address is at offset %lld of %s",
                     (long long)(event_address(event) - base), words_provenance(finding, provenance));
    if (pitch) {
        finding_note(finding, "rows of this access lie %llu bytes apart, which is no multiple of %u",
                     (unsigned long long)pitch, align);
        finding_help(finding, "make the row pitch a multiple of %u bytes: %llu instead of %llu", align,
                     (unsigned long long)round_up(pitch, align), (unsigned long long)pitch);
    } else if ((provenance->variable || provenance->region) && base % align && offset % align == 0) {
        explain_base(finding, provenance, base, align);
    } else if (provenance->variable || provenance->region) {
        finding_note(
            finding,
            "every address of this access is %llu bytes past a boundary: the offset added to the base is to blame",
            off);
        finding_help(finding,
                     "make that offset (a header, padding or the start of a row) a multiple of %u bytes: here %llu or "
                     "%llu instead of %llu",
                     align, offset - off + align, offset >= off ? offset - off : offset - off + 2 * align, offset);
    } else {
        finding_help(finding, "move the address %llu bytes down or %llu up, or use a narrower access", off,
                     align - off);
    }
}

/* Nearly always a box that starts off a 16-byte boundary. */
static void explain_coordinates(struct cluster_record *cluster, const struct event *event)
{
    struct pending_finding *finding = finding_event(cluster, event, RULE_MISALIGNED, event->step->site, "issued");
    if (!finding)
        return;
    if (event->step->op == OP_BULK_FILL) {
        finding_message(finding, "an st.bulk is not valid: %s", event->text);
        finding_help(finding, "round the size up to a multiple of 8, and the buffer with it");
        return;
    }
    finding_message(finding, "the copy engine refuses this copy: %s", event->text);
    finding_help(finding, "start each box on a 16-byte boundary of its row, and a store's box inside the tensor; "
                          "the map must have the rank and an element type that the instruction takes");
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->kind == EVENT_ILLEGAL) {
        if (!op_is_tcgen05(event->step->op))
            explain_coordinates(cluster, event);
        return;
    }
    /* The hardware rounds a fragment's row pitch down. */
    uint32_t pitch_unit = event->kind == EVENT_FRAGMENT ? event->step->insn->memory.fragment.stride_unit : 0;
    if (event->kind == EVENT_FRAGMENT ? !pitch_unit || event->memory.stride_bytes % pitch_unit == 0
                                      : event->memory.problem != ADDRESS_UNALIGNED)
        return;
    const struct access *access = event->memory.access;
    const struct provenance *provenance = event_provenance(cluster, event);
    const struct insn *insn = event->step->insn;
    const struct shared_variable *variable = access->space != PTX_SHARED ? NULL
                                             : provenance->variable
                                                 ? provenance->variable
                                                 : launch_variable_at(cluster->state, (uint32_t)event_address(event));
    struct pending_finding *finding =
        finding_event(cluster, event, RULE_MISALIGNED, variable ? (uintptr_t)variable : (uintptr_t)provenance, NULL);
    if (!finding)
        return;
    finding->kind = source_api_name(insn);
    finding->sites.at[0].label =
        arena_format(finding->arena, "%s, which needs %u-byte alignment,", finding->kind, access->align);
    if (event->kind == EVENT_FRAGMENT) {
        finding_message(finding, "%s is given rows %llu bytes apart, and silently uses the wrong ones", finding->kind,
                        (unsigned long long)event->memory.stride_bytes);
        finding_help(finding, "make the leading dimension a multiple of 16 bytes: %llu instead of %llu",
                     (unsigned long long)round_up(event->memory.stride_bytes, 16),
                     (unsigned long long)event->memory.stride_bytes);
        return;
    }
    finding_message(finding, "%s needs an address aligned to %u bytes, but its address in %s is %u bytes off",
                    words_instruction(finding, insn), access->align,
                    variable                      ? words_variable(finding, variable)
                    : access->space == PTX_GLOBAL ? "global memory"
                    : access->space == PTX_SHARED ? "shared memory"
                                                  : "the thread's own memory",
                    (unsigned)(event_address(event) % access->align));
    if (access->space == PTX_SHARED)
        finding_picture(finding, variable, (int64_t)event_address(event), access->size_bytes, access->align);
    explain(finding, cluster, event);
}

const struct rule misaligned = {ON(BAD_ADDRESS) | ON(FRAGMENT) | ON(ILLEGAL), .on_event = on_event};
