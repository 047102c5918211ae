/* Prints decoded code, for whoever wants to know why a rehearsal runs what it does. */
#include <ctype.h>

#include "engine/ir/program.h"

const char *insn_text(const struct insn *insn, struct arena *arena)
{
    enum { MAX_TEXT_BYTES = 200 };
    const struct ptx_insn *ptx = insn->ptx;
    char text[MAX_TEXT_BYTES];
    size_t length = 0;
    for (uint32_t i = 0; ptx && i < ptx->text_length && length < sizeof text; i++)
        if (!isspace((unsigned char)ptx->text[i]))
            text[length++] = ptx->text[i];
        else if (length && text[length - 1] != ' ')
            text[length++] = ' ';
    return arena_format(arena, "%.*s%s", (int)length, text, length == sizeof text ? "..." : "");
}

static const char *describe_block(const struct code *code, uint32_t index, struct arena *arena)
{
    const struct basic_block *block = &code->blocks.at[index];
    const char *text = arena_format(arena, "basic block %u", index);
    if (block->loop != NONE)
        text = arena_format(arena, "%s, in the loop of %u", text, block->loop);
    for (uint32_t i = 0; i < block->successor_count && i < 2; i++)
        text = arena_format(arena, "%s%s %u", text, i ? " or" : ", goes to", block->successors[i]);
    return arena_format(arena, "%s%s:", text, block->successor_count > 2 ? " or others" : "");
}

void code_dump(const struct code *code, struct arena *arena, void (*line)(void *context, const char *text),
               void *context)
{
    static const char *const names[OP_COUNT] = {
#define OP(name, ...) #name,
#include "engine/ir/ops.def"
#undef OP
    };
    const struct slice slice = slice_code(code, &(struct store_set){0}, NULL, arena);
    for (const struct function *function = code->functions.at; function < code->functions.at + code->functions.count;
         function++) {
        line(context, arena_format(arena, "function %s:", function->ptx->name));
        for (uint32_t i = 0; i < function->order_count; i++) {
            const struct basic_block *block = &code->blocks.at[function->order[i]];
            line(context, describe_block(code, function->order[i], arena));
            for (uint32_t site = block->first; site < block->first + block->count; site++)
                line(context, arena_format(arena, "%c %6u  %-15s %s", slice.runs[site] ? '*' : ' ', site,
                                           names[code->insns.at[site].op], insn_text(&code->insns.at[site], arena)));
        }
    }
}
