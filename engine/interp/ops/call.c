/* Calls and returns, and the local memory that holds frames. Each lane has a stack of its own. */
#include "engine/interp/state.h"

#include <string.h>

enum { MAX_STACK_BYTES = 1 << 20 };

struct saved_register {
    uint64_t value;
    uint64_t suspect_bits;
    const struct causes *causes;
    provenance_id provenance;
    bool unknown;
};

void plane_create(struct plane *plane, struct cluster *cluster, size_t size_bytes)
{
    *plane = (struct plane){.value = ARENA_NEW(&cluster->arena, uint8_t, size_bytes), .size_bytes = size_bytes};
    if (!cluster->state->executing)
        plane->state = ARENA_NEW(&cluster->arena, uint8_t, size_bytes);
    if (cluster->follows_taint) {
        plane->taint = ARENA_NEW(&cluster->arena, uint8_t, size_bytes);
        plane->causes = ARENA_NEW(&cluster->arena, const struct causes *, size_bytes);
    }
}

static void plane_copy(const struct plane *to, size_t at, const struct plane *from, size_t start, size_t size_bytes)
{
    memmove(to->value + at, from->value + start, size_bytes);
    if (to->state)
        memmove(to->state + at, from->state + start, size_bytes);
    bool whole_words = from->provenances && !((at | start) % PROVENANCE_WORD_BYTES);
    for (size_t done = 0; to->provenances && done < size_bytes; done += PROVENANCE_WORD_BYTES)
        to->provenances[(at + done) / PROVENANCE_WORD_BYTES] =
            whole_words ? from->provenances[(start + done) / PROVENANCE_WORD_BYTES] : PROVENANCE_NONE;
    if (to->taint) {
        memmove(to->taint + at, from->taint + start, size_bytes);
        memmove((void *)(to->causes + at), (const void *)(from->causes + start), size_bytes * sizeof *to->causes);
    }
}

void local_reserve(struct warp *warp, uint32_t size_bytes)
{
    if (size_bytes <= warp->local_stride)
        return;
    const struct plane old = warp->local;
    uint32_t old_stride = warp->local_stride;
    warp->local_stride = size_bytes > 2 * old_stride ? (size_bytes + PROVENANCE_WORD_BYTES - 1) & -PROVENANCE_WORD_BYTES
                                                     : 2 * old_stride;
    plane_create(&warp->local, warp->cluster, (size_t)warp->local_stride * WARP_LANES);
    if (old.provenances)
        warp->local.provenances =
            ARENA_NEW(&warp->cluster->arena, provenance_id, warp->local.size_bytes / PROVENANCE_WORD_BYTES + 1);
    for (size_t lane = 0; old_stride && lane < WARP_LANES; lane++)
        plane_copy(&warp->local, lane * warp->local_stride, &old, lane * old_stride, old_stride);
}

static uint32_t function_at(const struct warp *warp, const struct step *step)
{
    return warp->cluster->program->code->blocks.at[step->insn->block].function;
}

static uint32_t stack_pointer(const struct warp *warp, unsigned lane)
{
    return warp->stacks ? warp->stacks->sp[lane] : 0;
}

bool access_leaves_array(const struct access *access, unsigned lane, const struct local_array *array, int64_t *offset)
{
    const struct warp *warp = access->warp;
    uint32_t sp = stack_pointer(warp, lane);
    bool is_live = false;
    for (const struct call_frame *frame = warp->stacks ? warp->stacks->top[lane] : NULL;; frame = frame->caller) {
        if ((frame ? frame->callee : 0) == array->function) {
            *offset = (int64_t)access->address.at[lane] - sp - array->offset;
            if (*offset >= 0 && *offset + access->size_bytes <= array->size_bytes)
                return false;
            is_live = true;
        }
        if (!frame)
            return is_live;
        sp = frame->caller_sp;
    }
}

uint32_t local_end(const struct warp *warp, const struct step *step, unsigned lane)
{
    return stack_pointer(warp, lane) + warp->cluster->program->code->functions.at[function_at(warp, step)].frame_bytes +
           (warp->stacks ? warp->stacks->allocated[lane] : 0);
}

bool local_holds(struct warp *warp, const struct step *step, unsigned lane, uint64_t address, uint32_t size_bytes)
{
    const struct function *functions = warp->cluster->program->code->functions.at,
                          *function = &functions[function_at(warp, step)];
    uint32_t sp = stack_pointer(warp, lane), end = local_end(warp, step, lane);
    const bool is_argument = step->op == OP_ARGUMENT_LOAD || step->op == OP_ARGUMENT_STORE;
    local_reserve(warp, end);
    for (const struct call_frame *frame = warp->stacks ? warp->stacks->top[lane] : NULL; frame && address < sp;
         frame = frame->caller) {
        function = &functions[frame->caller ? frame->caller->callee : 0];
        sp = frame->caller_sp;
        end = sp + function->frame_bytes + frame->caller_allocated;
    }
    return address <= end && end - address >= size_bytes &&
           (is_argument || address + size_bytes <= sp + function->own_bytes || address >= sp + function->frame_bytes);
}

void exec_stack(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct insn *insn = step->insn;
    struct reg *out = reg_scratch(warp, 0);
    if (!warp_controls_known(warp, step, mask))
        return;
    if (!warp->stacks)
        warp->stacks = ARENA_NEW(&warp->cluster->arena, struct call_stacks, 1);
    FOR_LANES (lane, mask) {
        const uint64_t end = LOCAL_START + local_end(warp, step, lane), start = end - warp->stacks->allocated[lane];
        const uint64_t given = insn->variant == STACK_SAVE ? end : source_of(warp, step, 0)->value.at[lane];
        out->value.at[lane] =
            insn->variant == STACK_SAVE ? end : (end + insn->number - 1) / insn->number * insn->number;
        const uint64_t new_end = insn->variant == STACK_ALLOCATE ? out->value.at[lane] + given : given;
        if (given > LOCAL_START + MAX_STACK_BYTES || new_end > LOCAL_START + MAX_STACK_BYTES || new_end < start) {
            warp_abandon(warp, step, "calls nest deeper than 1024, or 1 MiB of stack");
            return;
        }
        warp->stacks->allocated[lane] = (uint32_t)(new_end - start);
    }
    if (step->result_count)
        reg_write(warp, step->results[0], out, mask);
}

void local_smear_results(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes)
{
    const struct function *function = &warp->cluster->program->code->functions.at[function_at(warp, step)];
    for (uint32_t i = 0; i < function->body->result_count; i++) {
        size_t first = (size_t)lane * warp->local_stride + stack_pointer(warp, lane) + function->results[i].offset;
        for (size_t at = first; at < first + function->results[i].size_bytes; at++) {
            warp->local.state[at] = BYTE_UNKNOWN;
            if (!warp->local.taint)
                continue;
            warp->local.taint[at] = causes ? UINT8_MAX : 0;
            warp->local.causes[at] = causes;
        }
    }
}

void exec_frame(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct reg *out = reg_scratch(warp, 0);
    reg_fill(out, LOCAL_START + step->insn->number, PROVENANCE_NONE);
    out->uniform = !warp->stacks;
    FOR_LANES (lane, warp->stacks ? mask : 0)
        out->value.at[lane] += warp->stacks->sp[lane];
    reg_write(warp, step->results[0], out, mask);
}

static void pass_slots(struct warp *warp, unsigned lane, const struct frame_slot *to, uint32_t to_sp,
                       const struct frame_slot *from, uint32_t from_sp, uint32_t count)
{
    size_t base = (size_t)lane * warp->local_stride;
    for (uint32_t i = 0; i < count; i++)
        plane_copy(&warp->local, base + to_sp + to[i].offset, &warp->local, base + from_sp + from[i].offset,
                   to[i].size_bytes < from[i].size_bytes ? to[i].size_bytes : from[i].size_bytes);
}

/* In recursion the callee's slots overlap those in use, which are kept with the frame. */
static uint32_t overlap_of(const struct warp *warp, const struct step *call, uint32_t callee, uint32_t *first)
{
    const struct routine *routines = warp->cluster->program->routines;
    uint32_t end = routines[function_at(warp, call)].end_slot;
    *first = routines[callee].first_slot;
    return end > *first ? end - *first : 0;
}

static void save_registers(struct warp *warp, const struct step *call, unsigned lane, struct call_frame *frame)
{
    uint32_t first, count = overlap_of(warp, call, frame->callee, &first);
    if (count > frame->saved_capacity) {
        frame->saved = ARENA_NEW(&warp->cluster->arena, struct saved_register, count);
        frame->saved_capacity = count;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct reg *reg = &warp->regs[first + i];
        bool tainted = reg->suspect >> lane & 1;
        frame->saved[i] = (struct saved_register){reg->value.at[lane], tainted ? reg->taint->bits.at[lane] : 0,
                                                  tainted ? reg->taint->causes[lane] : NULL, provenance_of(reg, lane),
                                                  reg->unknown >> lane & 1};
    }
}

static void restore_registers(struct warp *warp, const struct step *call, unsigned lane, const struct call_frame *frame)
{
    uint32_t first, count = overlap_of(warp, call, frame->callee, &first);
    for (uint32_t i = 0; i < count; i++) {
        struct reg *value = reg_scratch(warp, 0);
        reg_fill(value, frame->saved[i].value, frame->saved[i].provenance);
        value->unknown = frame->saved[i].unknown ? ALL_LANES : 0;
        taint_lane(value, lane, frame->saved[i].suspect_bits, frame->saved[i].causes);
        reg_write(warp, first + i, value, 1U << lane);
    }
}

static uint32_t callee_of(const struct warp *warp, const struct step *step, unsigned lane)
{
    const struct code *code = warp->cluster->program->code;
    uint32_t callee = step->insn->number;
    if (callee == NONE) {
        uint64_t index = (source_of(warp, step, 0)->value.at[lane] - PTX_FUNCTION_BASE) / 16;
        callee = code_function(code, index);
    }
    bool fits =
        callee != NONE && callee && code->functions.at[callee].body->param_count == step->insn->call.argument_count;
    return fits ? callee : NONE;
}

static bool call_lane(struct warp *warp, const struct step *step, unsigned lane, uint32_t callee)
{
    struct cluster *cluster = warp->cluster;
    const struct function *function = &cluster->program->code->functions.at[callee];
    struct call_stacks *stacks = warp->stacks;
    uint32_t sp = (local_end(warp, step, lane) + FRAME_ALIGN - 1) & -FRAME_ALIGN,
             depth = stacks->top[lane] ? stacks->top[lane]->depth + 1 : 1;
    if (depth > MAX_CALL_DEPTH || sp + function->frame_bytes > MAX_STACK_BYTES)
        return false;
    local_reserve(warp, sp + function->frame_bytes + 1);
    struct call_frame *frame =
        cluster->spare_frames ? cluster->spare_frames : ARENA_NEW(&cluster->arena, struct call_frame, 1);
    cluster->spare_frames = frame->caller;
    *frame = (struct call_frame){
        stacks->top[lane], pc_of(warp, step) + 1, stacks->sp[lane], stacks->allocated[lane], callee, depth,
        frame->saved,      frame->saved_capacity};
    save_registers(warp, step, lane, frame);
    pass_slots(warp, lane, function->params, sp, step->insn->call.arguments, stacks->sp[lane],
               step->insn->call.argument_count);
    stacks->top[lane] = frame;
    stacks->sp[lane] = sp;
    stacks->allocated[lane] = 0;
    return true;
}

void exec_call(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp_controls_known(warp, step, mask))
        return;
    if (!warp->stacks)
        warp->stacks = ARENA_NEW(&warp->cluster->arena, struct call_stacks, 1);
    FOR_LANES (lane, mask) {
        uint32_t callee = callee_of(warp, step, lane);
        if (callee == NONE || !call_lane(warp, step, lane, callee)) {
            warp_abandon(warp, step,
                         callee == NONE ? "a call's target is not known"
                                        : "calls nest deeper than 1024, or 1 MiB of stack");
            return;
        }
        warp_suspend(warp, 1U << lane, READY, warp->cluster->program->routines[callee].entry, NULL, 0);
    }
}

void exec_return(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct cluster *cluster = warp->cluster;
    if (function_at(warp, step) == 0) {
        exec_exit(warp, step, mask);
        return;
    }
    FOR_LANES (lane, mask) {
        struct call_frame *frame = warp->stacks->top[lane];
        const struct step *call = &cluster->steps[frame->return_pc - 1];
        const struct function *function = &cluster->program->code->functions.at[frame->callee];
        uint32_t count = call->insn->call.result_count;
        pass_slots(warp, lane, call->insn->call.results, frame->caller_sp, function->results, warp->stacks->sp[lane],
                   count < function->body->result_count ? count : function->body->result_count);
        restore_registers(warp, call, lane, frame);
        warp_suspend(warp, 1U << lane, READY, frame->return_pc, NULL, 0);
        warp->stacks->top[lane] = frame->caller;
        warp->stacks->sp[lane] = frame->caller_sp;
        warp->stacks->allocated[lane] = frame->caller_allocated;
        frame->caller = cluster->spare_frames;
        cluster->spare_frames = frame;
    }
}
