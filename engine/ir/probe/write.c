/* Writes a probe's PTX: the kernel's own instructions under new names, with a check before each load. */
#include "engine/ir/probe/probe.h"

#include "engine/ir/slice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct writer {
    FILE *out;
    const struct code *code;
    const struct probe *probe;
};

static void put_operand(FILE *out, const struct ptx_operand *operand);

static void put_items(FILE *out, const struct ptx_operand *items, uint32_t count, const char *separator)
{
    for (uint32_t i = 0; i < count; i++) {
        fputs(i ? separator : "", out);
        put_operand(out, &items[i]);
    }
}

static void put_operand(FILE *out, const struct ptx_operand *operand)
{
    switch (operand->kind) {
    case PTX_REGISTER:
        fprintf(out, "%s%%v%u%s%s", operand->negated ? "!" : "", operand->index, operand->name ? "." : "",
                operand->name ? operand->name : "");
        break;
    case PTX_SPECIAL:
        fputs(operand->name, out);
        break;
    case PTX_SINGLE:
        fprintf(out, "0f%08" PRIx64, operand->bits);
        break;
    case PTX_DOUBLE:
        fprintf(out, "0d%016" PRIx64, operand->bits);
        break;
    case PTX_SYMBOL:
        fprintf(out, "argument%u", operand->variable->param_offset);
        if (operand->bits)
            fprintf(out, "+%" PRId64, (int64_t)operand->bits);
        break;
    case PTX_SINK:
        fputc('_', out);
        break;
    case PTX_VECTOR:
        fputc('{', out);
        put_items(out, operand->items, operand->item_count, ", ");
        fputc('}', out);
        break;
    case PTX_PAIR:
        put_items(out, operand->items, operand->item_count, "|");
        break;
    case PTX_ADDRESS:
        fputc('[', out);
        put_operand(out, operand->items);
        fprintf(out, "+%" PRId64 "]", (int64_t)operand->bits);
        break;
    default:
        fprintf(out, "%" PRId64, (int64_t)operand->bits);
    }
}

static void put_guard(FILE *out, const struct ptx_insn *ptx)
{
    if (!ptx->guard)
        return;
    fputc('@', out);
    put_operand(out, ptx->guard);
    fputc(' ', out);
}

/* A load is made only if the probe needs its value, and it has passed. A failure is acted on at the next branch. */
static void put_load(const struct writer *writer, uint32_t site)
{
    FILE *out = writer->out;
    const struct insn *insn = &writer->code->insns.at[site];
    const struct ptx_insn *ptx = insn->ptx;
    const unsigned range = writer->probe->range_of[site], size_bytes = writer->probe->ranges[range].size_bytes;
    fputs("add.s64 %address, ", out);
    put_operand(out, ptx->operands[1].items);
    fprintf(out,
            ", %" PRId64 ";\nsub.s64 %%offset, %%address, %%lowest%u;\nsetp.ge.u64 %%bad, %%offset, %%room%u;\n"
            "and.b64 %%offset, %%address, %u;\nsetp.ne.or.u64 %%bad, %%offset, 0, %%bad;\n",
            insn->memory.addresses[0].offset, range, range, size_bytes - 1);
    put_guard(out, ptx);
    fputs("or.pred %failed, %failed, %bad;\n", out);
    if (!writer->probe->fetches[site])
        return;
    fputs("not.pred %good, %bad;\n", out);
    if (ptx->guard)
        fprintf(out, "@%s%%v%u mov.pred %%good, 0;\n", ptx->guard->negated ? "" : "!", ptx->guard->index);
    fputs("@%good ld.global.nc", out);
    if (insn->memory.elements > 1)
        fprintf(out, ".v%u", insn->memory.elements);
    fprintf(out, ".%c%u ", insn->memory.is_signed ? 's' : 'b', 8 * insn->memory.element_bytes);
    put_operand(out, ptx->operands);
    fputs(", [%address];\n", out);
}

/* Uses of a constant were given it directly, so the move that the text still names is in no slice. */
static bool sets_constant(const struct code *code, const struct insn *insn)
{
    uint64_t bits;
    return insn->op == OP_ALU && insn->source_count == 1 && insn->guard == NONE && insn_is(insn, "mov") &&
           code_literal(code, insn->sources[0], &bits) && insn->ptx->operands[1].kind != PTX_SYMBOL;
}

static void put_insn(const struct writer *writer, uint32_t site)
{
    FILE *out = writer->out;
    const struct insn *insn = &writer->code->insns.at[site];
    /* Helpers come before the instruction that they serve, and are part of its text. */
    const bool is_helper = insn[1].ptx == insn->ptx && insn[1].op != OP_RETURN;
    if (is_helper || insn->op == OP_BRANCH || !(writer->probe->runs[site] || sets_constant(writer->code, insn)))
        return;
    if (insn->op == OP_LOAD) {
        put_load(writer, site);
        return;
    }
    put_guard(out, insn->ptx);
    if (insn->op == OP_EXIT || writer->probe->checks[site]) {
        fputs(insn->op == OP_EXIT ? "bra END;\n" : "bra FAILED;\n", out);
        return;
    }
    fprintf(out, "%s ", insn->ptx->mnemonic->text);
    put_items(out, insn->ptx->operands, insn->ptx->operand_count, ", ");
    fputs(";\n", out);
}

static void put_block(const struct writer *writer, uint32_t index)
{
    const struct basic_block *block = &writer->code->blocks.at[index];
    const uint32_t last = block->first + block->count - 1;
    const bool branches = block->successor_count > 1 && writer->probe->runs[last];
    fprintf(writer->out, "B%u:\n", index);
    for (uint32_t site = block->first; block->successor_count && site < block->first + block->count; site++)
        put_insn(writer, site);
    if (branches) {
        fputs("@%failed bra FAILED;\n", writer->out);
        put_guard(writer->out, writer->code->insns.at[last].ptx);
        fprintf(writer->out, "bra B%u;\n", block->successors[0]);
    }
    if (block->successor_count)
        fprintf(writer->out, "bra B%u;\n",
                block->successor_count == 1 || branches ? block->successors[branches] : block->postdominator);
    else
        fputs("bra END;\n", writer->out);
}

static void put_declarations(const struct writer *writer, struct ptx_target target)
{
    FILE *out = writer->out;
    const struct ptx_body *body = writer->code->functions.at[0].body;
    fprintf(out, ".version %u.%u\n.target sm_%u%s\n.address_size 64\n.visible .entry " PROBE_NAME "(\n",
            target.version / 10, target.version % 10, target.arch, target.arch_specific ? "a" : "");
    for (uint32_t i = 0; i < body->param_count; i++) {
        const struct ptx_variable *parameter = body->params[i].variable;
        fprintf(out, ".param .align %u .b8 argument%u[%" PRIu64 "],\n", parameter->align, parameter->param_offset,
                parameter->size_bytes);
    }
    fprintf(out, ".param .align 8 .b8 own[%zu]) .maxntid 1024, 1, 1\n{\n", sizeof(struct probe_arguments));
    for (uint32_t r = 0; r < body->register_count; r++)
        if (body->register_types[r] == PTX_PRED)
            fprintf(out, ".reg .pred %%v%u;\n", r);
        else
            fprintf(out, ".reg .b%u %%v%u;\n", ptx_type_bits(body->register_types[r]), r);
    fputs(".reg .pred %failed, %bad, %good;\n.reg .b64 %address, %offset;\n.reg .b32 %index;\nmov.pred %failed, 0;\n",
          out);
    for (unsigned i = 0; i < writer->probe->range_count; i++)
        fprintf(
            out,
            ".reg .b64 %%lowest%u, %%room%u;\nld.param.u64 %%lowest%u, [own+%zu];\nld.param.u64 %%room%u, [own+%zu];\n",
            i, i, i, offsetof(struct probe_arguments, ranges[i].lowest), i,
            offsetof(struct probe_arguments, ranges[i].room));
}

const char *probe_write(const struct code *code, const struct probe *probe, struct ptx_target target,
                        struct arena *arena)
{
    char *text = NULL;
    size_t length = 0;
    const struct writer writer = {open_memstream(&text, &length), code, probe};
    if (!writer.out)
        return NULL;
    put_declarations(&writer, target);
    for (uint32_t i = 0; i < code->functions.at[0].order_count; i++)
        put_block(&writer, code->functions.at[0].order[i]);
    /* One store says which block, so that the indices of two are not mixed. */
    fputs("END:\n@!%failed ret;\nFAILED:\n.reg .b32 %x, %y, %z;\nmov.u32 %x, %ctaid.x;\nmov.u32 %y, %ctaid.y;\nmov.u32 "
          "%z, %ctaid.z;\n"
          "add.u32 %x, %x, 1;\nmad.lo.u32 %index, %z, 65536, %y;\nmov.b64 %offset, {%x, %index};\n"
          "ld.param.u64 %address, [own];\nst.global.u64 [%address], %offset;\nret;\n}\n",
          writer.out);
    const bool has_failed = ferror(writer.out), is_whole = !fclose(writer.out) && !has_failed;
    jmp_buf *escape = arena->escape;
    arena->escape = NULL;
    const char *kept = is_whole ? arena_string(arena, text, length) : NULL;
    arena->escape = escape;
    free(text);
    return kept;
}
