/* global-out-of-bounds: outside the allocation that the address derives from, in a freed one, or in none. */
#include "engine/rules/rule.h"

static void explain_overrun(struct draft *draft, const struct incident *incident, const char *what, const char *pointer)
{
    const struct allocation *allocation = &incident->region->allocation;
    long long offset = (long long)(incident->value - allocation->base);
    draft_message(draft, "%s of %u bytes at offset %lld is outside the %llu-byte allocation behind %s", what,
                  incident->access->size_bytes, offset, (unsigned long long)allocation->size_bytes, pointer);
    if (offset < 0)
        draft_help(
            draft,
            "the access is %lld bytes before the start: test the index, which may be negative or have overflowed",
            -offset);
    else if (incident->step->op == OP_TENSOR_COPY)
        draft_help(draft, "the tensor map describes more than was allocated: correct its extents and strides");
    else
        draft_help(draft, "guard the access with the array's length, or allocate at least %lld bytes",
                   offset + incident->access->size_bytes);
}

static void on_incident(const struct incident *incident)
{
    if (incident->kind != INCIDENT_OUTSIDE_ALLOCATION && incident->kind != INCIDENT_FREED &&
        incident->kind != INCIDENT_NULL && incident->kind != INCIDENT_UNMAPPED)
        return;
    struct draft *draft = draft_incident(incident, RULE_GLOBAL_OUT_OF_BOUNDS, (uintptr_t)incident->region,
                                         incident->access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!draft)
        return;
    const char *what = words_instruction(draft, incident->step->insn);
    const char *pointer =
        incident->step->op == OP_TENSOR_COPY ? "its tensor map" : words_origin(draft, origin_of_incident(incident));
    draft->bad_address = incident->value;
    draft->kind = source_api_name(incident->step->insn);
    if (incident->kind == INCIDENT_NULL) {
        draft_message(draft, "%s goes through a null pointer, at address 0x%llx", what,
                      (unsigned long long)incident->value);
        draft_help(draft, "pass an allocated buffer, or test the pointer before the access");
        return;
    }
    if (incident->kind == INCIDENT_UNMAPPED) {
        draft_message(draft, "%s goes to address 0x%llx, which is in no memory that the GPU can reach", what,
                      (unsigned long long)incident->value);
        draft_help(draft, incident->value >> 32
                              ? "pass device, managed or pinned memory, not an ordinary host pointer, and initialise "
                                "every pointer that the kernel loads"
                              : "the address fits 32 bits: keep pointers in 64-bit types all the way");
        return;
    }
    /* Whether the pages round an allocation are mapped depends on the allocator. */
    draft->finding.fault = FAULT_NONE;
    if (incident->kind == INCIDENT_OUTSIDE_ALLOCATION) {
        explain_overrun(draft, incident, what, pointer);
        return;
    }
    draft_message(draft, "%s goes through %s, whose %llu-byte allocation has been freed", what, pointer,
                  (unsigned long long)incident->region->allocation.size_bytes);
    draft_help(draft, "free the buffer only after the last launch that uses it");
}

const struct observer global_out_of_bounds = {.on_incident = on_incident};
