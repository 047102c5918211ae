/* global-out-of-bounds: outside the allocation that the address derives from, in a freed one, or in none. */
#include "engine/rules/report/rule.h"

static void explain_overrun(struct pending_finding *finding, const struct event *event, const char *what,
                            const char *pointer)
{
    const struct allocation *allocation = &event->memory.region->allocation;
    long long offset = (long long)(event_address(event) - allocation->base);
    finding_message(finding, "%s of %u bytes at offset %lld is outside the %llu-byte allocation behind %s", what,
                    event->memory.access->size_bytes, offset, (unsigned long long)allocation->size_bytes, pointer);
    if (offset < 0)
        finding_help(
            finding,
            "the access is %lld bytes before the start: test the index, which may be negative or have overflowed",
            -offset);
    else if (event->step->op == OP_TENSOR_COPY)
        finding_help(finding, "the tensor map describes more than was allocated: correct its extents and strides");
    else
        finding_help(finding, "guard the access with the array's length, or allocate at least %lld bytes",
                     offset + event->memory.access->size_bytes);
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    enum bad_address problem = event->memory.problem;
    if (problem < ADDRESS_PAST_ALLOCATION || problem > ADDRESS_UNMAPPED)
        return;
    struct pending_finding *finding =
        finding_event(cluster, event, RULE_GLOBAL_OUT_OF_BOUNDS, (uintptr_t)event->memory.region,
                      event->memory.access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!finding)
        return;
    const char *what = words_instruction(finding, event->step->insn);
    const char *pointer = event->step->op == OP_TENSOR_COPY
                              ? "its tensor map"
                              : words_provenance(finding, event_provenance(cluster, event));
    finding->bad_address = event_address(event);
    finding->kind = source_api_name(event->step->insn);
    if (problem == ADDRESS_NULL) {
        finding_message(finding, "%s goes through a null pointer, at address 0x%llx", what,
                        (unsigned long long)event_address(event));
        finding_help(finding, "pass an allocated buffer, or test the pointer before the access");
        return;
    }
    if (problem == ADDRESS_UNMAPPED) {
        finding_message(finding, "%s goes to address 0x%llx, which is in no memory that the GPU can reach", what,
                        (unsigned long long)event_address(event));
        finding_help(finding,
                     event_address(event) >> 32
                         ? "pass device, managed or pinned memory, not an ordinary host pointer, and initialise "
                           "every pointer that the kernel loads"
                         : "the address fits 32 bits: keep pointers in 64-bit types all the way");
        return;
    }

    const uint64_t base = event_provenance(cluster, event)->pointer;
    finding->data.allocated_address =
        region_holds(event->memory.region, base, 1) ? base : event->memory.region->allocation.base;
    if (problem == ADDRESS_PAST_ALLOCATION) {
        explain_overrun(finding, event, what, pointer);
        return;
    }
    finding_message(finding, "%s goes through %s, whose %llu-byte allocation has been freed", what, pointer,
                    (unsigned long long)event->memory.region->allocation.size_bytes);
    finding_help(finding, "free the buffer only after the last launch that uses it");
}

const struct rule global_out_of_bounds = {ON(BAD_ADDRESS), .on_event = on_event};
