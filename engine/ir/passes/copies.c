/*
 * Recognises cg::memcpy_async and cuda::memcpy_async, which are inlined away. With line information their frames
 * still carry template arguments. Without it, only the shape of the code hints at them, and probes are not certain.
 */
#include "engine/ir/source.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_UNIT = 16 };

/* The number that follows `prefix` in a mangled name, or 0. */
static unsigned template_number(const char *name, const char *prefix)
{
    const char *found = name ? strstr(name, prefix) : NULL;
    return found ? (unsigned)strtoul(found + strlen(prefix), NULL, 10) : 0;
}

static unsigned group_lanes_of(const struct insn *insn)
{
    const char *call = source_inside(insn, "_memcpy_async_dispatch_to_aligned_copy");
    call = call ? call : source_inside(insn, "__dispatch_memcpy_async");
    unsigned tile = template_number(call, "17thread_block_tileILj");
    if (tile)
        return tile < WARP_LANES ? tile : WARP_LANES;
    return call && strstr(call, "12thread_block") ? WARP_LANES : 0;
}

static void recognise_collective(struct insn *insn)
{
    static const char dispatch[] = "_memcpy_async_align_dispatchILm";
    unsigned promised = template_number(source_inside(insn, dispatch), dispatch);
    insn->group_lanes = (uint16_t)group_lanes_of(insn);
    insn->promised_bytes = promised >= 4 && source_user_frame(insn) ? (uint8_t)promised : 0;
}

static bool is_conversion(const struct insn *insn)
{
    return insn && insn->op == OP_ALU && insn->variant == FLOW_MOVE;
}

static uint32_t before_conversions(const struct code *code, uint32_t operand)
{
    enum { MAX_CONVERSIONS = 4 };
    for (unsigned i = 0; i < MAX_CONVERSIONS && is_conversion(code_definition(code, operand)); i++)
        operand = code_definition(code, operand)->sources[0];
    return operand;
}

static bool has_literal_operand(const struct code *code, const struct insn *insn, const char *opcode, uint64_t *bits)
{
    return insn && insn->op == OP_ALU && insn->source_count == 2 && insn_is(insn, opcode) &&
           code_literal(code, insn->sources[1], bits);
}

struct evidence {
    const struct code *code;
    bool *rounded;    /* by register: the program splits it into whole units and a rest itself */
    bool *rescaled;   /* by register: it is multiplied */
    uint8_t *indexes; /* by register: the width of a plain copy that adds it to an address */
    unsigned widths;  /* of the kernel's plain copies between shared and global memory, as a set */
};

/* The width of a cp.async, or of a store of a value that was just loaded from the other space; else 0. */
static unsigned copy_width(const struct code *code, const struct insn *insn)
{
    uint64_t read_bytes;
    if (insn->op == OP_COPY)
        return code_literal(code, insn->sources[2], &read_bytes) ? insn->memory.element_bytes : 0;
    const struct insn *load = insn->op == OP_STORE ? code_definition(code, insn->sources[1]) : NULL;
    if (!load || load->op != OP_LOAD)
        return 0;
    enum ptx_space from = load->memory.addresses[0].space, to = insn->memory.addresses[0].space;
    bool crosses = (from == PTX_SHARED && to == PTX_GLOBAL) || (from == PTX_GLOBAL && to == PTX_SHARED);
    return crosses ? insn->memory.element_bytes * insn->memory.elements : 0;
}

static void gather_evidence(struct evidence *evidence, const struct insn *insn)
{
    const struct code *code = evidence->code;
    uint64_t bits;
    bool rounds = has_literal_operand(code, insn, "and", &bits) || has_literal_operand(code, insn, "rem", &bits);
    bool rescales =
        !rounds && (has_literal_operand(code, insn, "shl", &bits) || has_literal_operand(code, insn, "mul", &bits));
    uint32_t operand = rounds || rescales ? before_conversions(code, insn->sources[0]) : NONE;
    if (is_register(operand))
        (rounds ? evidence->rounded : evidence->rescaled)[operand] = true;
    unsigned width = copy_width(code, insn);
    const struct insn *sum = width ? code_definition(code, insn->sources[0]) : NULL;
    evidence->widths |= width;
    for (uint32_t i = 0; sum && sum->op == OP_ALU && sum->variant == FLOW_ADD && i < 2; i++)
        if (is_register(before_conversions(code, sum->sources[i])))
            evidence->indexes[before_conversions(code, sum->sources[i])] = (uint8_t)width;
}

/* The compiler drops the program's own rounding where the library's makes it redundant. */
static bool rounded_by_program(const struct evidence *evidence, uint32_t size, unsigned unit)
{
    uint64_t addend;
    size = before_conversions(evidence->code, size);
    return is_register(size) &&
           (evidence->rounded[size] ||
            (has_literal_operand(evidence->code, code_definition(evidence->code, size), "add", &addend) &&
             (addend % unit == unit - 1 || (int32_t)addend == 1 - (int32_t)unit)));
}

static bool is_argument(const struct code *code, uint32_t operand)
{
    const struct insn *definition = code_definition(code, before_conversions(code, operand));
    return definition && definition->op == OP_ARGUMENT_LOAD;
}

static unsigned unit_in_frames(const struct insn *insn)
{
    static const char *const loops[] = {"__cp_async_fallback_mechanismILm", "__cp_async_shared_global_mechanismILm"};
    unsigned promised = 0;
    for (size_t i = 0; i < COUNT_OF(loops); i++)
        promised += template_number(source_inside(insn, loops[i]), loops[i]);
    return promised > LARGEST_UNIT ? LARGEST_UNIT : promised;
}

/*
 * For an instruction that counts in the loop of cuda::memcpy_async, the first from it on that names the loop's unit,
 * since the optimiser drops the frames of those that it merges. NULL for any other.
 */
static const struct insn *loop_witness(const struct code *code, const struct insn *insn)
{
    enum { MAX_DISTANCE = 64 };
    const char *file = insn->ptx->location ? insn->ptx->location->file : NULL;
    if (!file || !(strstr(file, "/cp_async_fallback.h") || strstr(file, "/cp_async_shared_global.h")))
        return NULL;
    for (const struct insn *at = insn; at < insn + MAX_DISTANCE && at < code->insns.at + code->insns.count; at++)
        if (unit_in_frames(at))
            return at;
    return NULL;
}

static unsigned loop_unit(const struct code *code, const struct insn *insn)
{
    const struct insn *witness = loop_witness(code, insn);
    return witness ? unit_in_frames(witness) : 0;
}

/*
 * cg::memcpy_async shifts the size right, and the bits that fall off are the lost tail. The compiler may shift an
 * element count by less instead. One thread's cuda::memcpy_async gets its trip count from `size - 1`.
 */
static void probe_division(const struct evidence *evidence, struct insn *insn)
{
    const struct code *code = evidence->code;
    const struct ptx_location *frame = insn->ptx->location;
    uint64_t shift, addend;
    if (!has_literal_operand(code, insn, "shr", &shift) || shift < 1 || shift > 4 || insn->results[0] == NONE)
        return;
    uint8_t unit = (uint8_t)(1U << shift);
    const struct insn *decrement = code_definition(code, insn->sources[0]);
    if (loop_unit(code, insn) == unit && has_literal_operand(code, decrement, "add", &addend) &&
        loop_unit(code, decrement))
        insn->probe =
            (struct size_probe){.unit_bytes = unit, .scale = 1, .bias = 1, .rounds_up = true, .certain = true};
    if (rounded_by_program(evidence, insn->sources[0], unit) || evidence->rescaled[insn->results[0]])
        return;
    unsigned promised = frame ? template_number(frame->function, "_memcpy_async_align_dispatchILm") : 0;
    if (promised >= 4 && promised >= unit && promised <= LARGEST_UNIT)
        insn->probe =
            (struct size_probe){.unit_bytes = (uint8_t)promised, .scale = (uint8_t)(promised / unit), .certain = true};
    else if (!frame && unit >= 4 && evidence->widths & unit && is_argument(code, insn->sources[0]) &&
             insn->alu.op.result_type == PTX_U64)
        insn->probe = (struct size_probe){.unit_bytes = unit, .scale = 1};
}

static bool is_scaled_rank(const struct code *code, uint32_t operand, unsigned unit)
{
    operand = before_conversions(code, operand);
    if (!is_register(operand))
        return false;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        uint64_t bits;
        if ((has_literal_operand(code, insn, "mul", &bits) && bits == unit) ||
            (has_literal_operand(code, insn, "shl", &bits) && bits < 8 && 1U << bits == unit))
            return true;
    }
    return false;
}

/* cuda::memcpy_async copies whole units for as long as `rank * unit < size`, and so rounds up. */
static void probe_bound(const struct evidence *evidence, struct insn *insn)
{
    const struct ptx_location *frame = insn->ptx->location;
    bool strict = ptx_has(insn->ptx->mnemonic, "lt") || ptx_has(insn->ptx->mnemonic, "ge");
    bool inclusive = ptx_has(insn->ptx->mnemonic, "le") || ptx_has(insn->ptx->mnemonic, "gt");
    for (uint8_t side = 0; side < 2 && (strict || inclusive); side++) {
        uint32_t offset = before_conversions(evidence->code, insn->sources[!side]), size = insn->sources[side];
        unsigned unit = frame ? loop_unit(evidence->code, insn) : is_register(offset) ? evidence->indexes[offset] : 0;
        bool bias = strict != (side == 1);
        if (unit < 4 || !is_scaled_rank(evidence->code, offset, unit) || rounded_by_program(evidence, size, unit) ||
            (bias && is_register(size)) || (!frame && !is_argument(evidence->code, size)))
            continue;
        insn->probe = (struct size_probe){.source = side,
                                          .scale = 1,
                                          .unit_bytes = (uint8_t)unit,
                                          .bias = bias,
                                          .rounds_up = true,
                                          .certain = frame != NULL};
    }
}

void copies_recognise(struct code *code, struct arena *arena)
{
    struct evidence evidence = {.code = code,
                                .rounded = ARENA_NEW(arena, bool, code->register_count),
                                .rescaled = ARENA_NEW(arena, bool, code->register_count),
                                .indexes = ARENA_NEW(arena, uint8_t, code->register_count)};
    for (size_t site = 0; site < code->insns.count; site++)
        gather_evidence(&evidence, &code->insns.at[site]);
    for (size_t site = 0; site < code->insns.count; site++) {
        struct insn *insn = &code->insns.at[site];
        if (insn->op == OP_COPY || insn->op == OP_STORE || insn->op == OP_LOAD || insn->op == OP_BULK_COPY)
            recognise_collective(insn);
        else if (insn->op == OP_ALU && insn->variant == FLOW_COMPARE)
            probe_bound(&evidence, insn);
        else if (insn->op == OP_ALU)
            probe_division(&evidence, insn);
        const struct insn *witness = insn->probe.unit_bytes ? loop_witness(code, insn) : NULL;
        insn->probe.site = (uint32_t)((witness ? witness : insn) - code->insns.at);
    }
}
