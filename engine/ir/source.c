#include "engine/ir/source.h"

#include "base/table.h"

#include <string.h>

const struct ptx_location *source_user_frame(const struct insn *insn)
{
    const struct ptx_location *frame = insn->ptx ? insn->ptx->location : NULL;
    while (frame && (frame->in_library || !frame->line || !frame->file))
        frame = frame->inlined_at;
    return frame;
}

struct reason source_describe(const struct insn *insn)
{
    struct reason place = {""};
    const struct ptx_location *frame = insn ? source_user_frame(insn) : NULL;
    const char *slash = frame ? strrchr(frame->file, '/') : NULL;
    if (frame)
        reason_set(&place, "%s:%u", slash ? slash + 1 : frame->file, frame->line);
    else if (insn && insn->ptx)
        reason_set(&place, "PTX line %u", insn->ptx->line);
    return place;
}

const char *source_inside(const struct insn *insn, const char *part)
{
    for (const struct ptx_location *frame = insn->ptx ? insn->ptx->location : NULL; frame; frame = frame->inlined_at)
        if (frame->function && strstr(frame->function, part))
            return frame->function;
    return NULL;
}

static const char *instruction_name(const struct insn *insn)
{
    switch (insn->op) {
    case OP_COPY:
        return "cp.async";
    case OP_BULK_COPY:
        return "cp.async.bulk";
    case OP_TENSOR_COPY:
        return "cp.async.bulk.tensor";
    case OP_TMEM_ALLOCATE:
        return "tcgen05.alloc";
    case OP_TMEM_FREE:
        return "tcgen05.dealloc";
    case OP_TMEM_LOAD:
        return "tcgen05.ld";
    case OP_TMEM_STORE:
        return "tcgen05.st";
    case OP_TMEM_COPY:
        return "tcgen05.cp";
    case OP_TMEM_SHIFT:
        return "tcgen05.shift";
    case OP_TMEM_MMA:
        return "tcgen05.mma";
    case OP_TMEM_COMMIT:
        return "tcgen05.commit";
    case OP_TRY_CANCEL:
        return "clusterlaunchcontrol.try_cancel";
    case OP_BULK_FILL:
        return "st.bulk";
    case OP_FRAGMENT_LOAD:
        return "wmma::load_matrix_sync";
    case OP_FRAGMENT_STORE:
        return "wmma::store_matrix_sync";
    case OP_LOAD:
    case OP_POLL:
    case OP_ARGUMENT_LOAD:
        return "load";
    case OP_STORE:
        return "store";
    case OP_ATOMIC:
        return "atomic";
    case OP_SERVICE:
        return insn->variant == SERVICE_PRINTF ? "printf" : "call";
    default:
        return insn->ptx ? insn->ptx->mnemonic->opcode : "ret";
    }
}

const char *source_api_name(const struct insn *insn)
{
    if (source_inside(insn, "_memcpy_async_bytes") || source_inside(insn, "_memcpy_async_datum"))
        return "cg::memcpy_async";
    if (source_inside(insn, "__dispatch_memcpy_async"))
        return "cuda::memcpy_async";
    return source_inside(insn, "__pipeline_memcpy_async") ? "__pipeline_memcpy_async" : instruction_name(insn);
}

uint64_t source_place(const struct insn *insn)
{
    const struct ptx_location *frame = source_user_frame(insn);
    uint64_t place = 0;
    for (frame = frame || !insn->ptx ? frame : insn->ptx->location; frame; frame = frame->inlined_at)
        place = hash_mix(hash_mix(place, (uintptr_t)frame->file), frame->line);
    return place;
}

bool source_is_generated(const struct insn *insn)
{
    const struct ptx_location *place = insn->ptx ? insn->ptx->location : NULL;
    const char *suffix = place && place->file ? strrchr(place->file, '.') : NULL;
    return !suffix || strcmp(suffix, ".py") == 0 || source_inside(insn, "N4cute") || source_inside(insn, "N7cutlass");
}
