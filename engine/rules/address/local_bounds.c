/* local-out-of-bounds: outside a thread's array or stack, or a kernel's parameter. */
#include "engine/rules/report/rule.h"

static const char keep_within[] =
    "keep the index within the thread's own array, or declare the array for the largest index";

static void explain_parameter(struct pending_finding *finding, const struct event *event)
{
    const struct insn *insn = event->step->insn;
    const struct ptx_variable *parameter = insn_parameter(insn);
    finding_message(
        finding, "%s of %u bytes at offset %d is outside the %u bytes of %s", words_instruction(finding, insn),
        event->memory.access->size_bytes, (int32_t)(event_address(event) - (parameter ? parameter->param_offset : 0)),
        parameter ? (uint32_t)parameter->size_bytes : finding->state->code->functions.at[0].body->param_bytes,
        parameter ? "a kernel's parameter" : "the kernel's parameters");
    finding_help(finding, "keep the index within the array that is passed, or pass a larger one");
}

static void explain_array(struct pending_finding *finding, const struct event *event, const struct local_array *array)
{
    int64_t offset = 0;
    access_leaves_array(event->memory.access, first_lane(event->lanes), array, &offset);
    finding_message(finding, "%s of %u bytes at offset %d is outside a local array of at most %u bytes",
                    words_instruction(finding, event->step->insn), event->memory.access->size_bytes, (int32_t)offset,
                    array->size_bytes);
    finding_help(finding, "%s", keep_within);
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const enum bad_address problem = event->memory.problem;
    if (problem < ADDRESS_PAST_FRAME || (problem == ADDRESS_PAST_FRAME && access->space != PTX_LOCAL))
        return;
    struct pending_finding *finding =
        finding_event(cluster, event, RULE_LOCAL_OUT_OF_BOUNDS, 0, access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!finding)
        return;
    if (problem == ADDRESS_PAST_PARAMETER) {
        explain_parameter(finding, event);
    } else if (problem == ADDRESS_PAST_ARRAY) {
        explain_array(finding, event, event_provenance(cluster, event)->local_array);
    } else if (problem == ADDRESS_NOT_FOR_ATOMICS) {
        finding_message(finding,
                        "an atomic is given the thread's own memory, and works only on global or shared memory");
        finding_help(finding, "update a thread's own variable with plain arithmetic");
    } else {
        finding_message(finding, "%s of %u bytes at offset %d is outside the thread's local memory",
                        words_instruction(finding, event->step->insn), access->size_bytes,
                        (int32_t)event_address(event));
        finding_help(finding, "%s", keep_within);
    }
}

const struct rule local_out_of_bounds = {ON(BAD_ADDRESS), .on_event = on_event};
