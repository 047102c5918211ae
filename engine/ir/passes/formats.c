/* Finds each printf's format. One that may read a string which is not a literal joins the slice, as a load would. */
#include "engine/ir/code.h"

#include <string.h>

enum { MOST_COPIES = 8 };

bool variable_is_literal(const struct ptx_variable *variable)
{
    static const char *const prefixes[] = {"$str", "_$_", "__unnamed_", "printfFormat_"};
    for (size_t i = 0; variable && variable->initial && i < COUNT_OF(prefixes); i++)
        if (strncmp(variable->name, prefixes[i], strlen(prefixes[i])) == 0)
            return !variable->relocation_count;
    return false;
}

/* The literal whose start is the only value that an argument can have, or NULL. */
static const struct ptx_variable *literal_of(const struct code *code, const struct frame_slot *argument)
{
    const struct insn *insn = code_definition(code, argument->token);
    if (!insn || insn->op != OP_ARGUMENT_STORE || insn->source_count != 2)
        return NULL;
    uint32_t operand = insn->sources[1];
    for (unsigned copies = 0; copies < MOST_COPIES && (insn = code_definition(code, operand)); copies++) {
        if (insn->source_count != 1 || (insn->op != OP_WINDOW && (insn->op != OP_ALU || insn->variant != FLOW_MOVE)))
            return NULL;
        operand = insn->sources[0];
    }
    const struct constant *constant = is_register(operand) ? NULL : &code->constants.at[operand & ~CONSTANT_FLAG];
    return constant && !constant->bits && variable_is_literal(constant->variable) ? constant->variable : NULL;
}

static bool prints_a_string(const char *format)
{
    for (const char *at = strchr(format, '%'); at; at = *at ? strchr(at + 1, '%') : NULL) {
        at += 1 + strspn(at + 1, "#- +.*0123456789hlzjt");
        if (*at == 's')
            return true;
    }
    return false;
}

void formats_find(struct code *code, struct arena *arena)
{
    for (size_t site = 0; code->prints && site < code->insns.count; site++) {
        struct insn *insn = &code->insns.at[site];
        if (insn->op != OP_SERVICE || insn->variant != SERVICE_PRINTF)
            continue;
        const struct ptx_variable *literal = literal_of(code, &insn->call.arguments[0]);
        insn->call.format =
            literal ? arena_string(arena, (const char *)literal->initial, literal->initial_bytes) : NULL;
        insn->call.reads_strings = !literal || prints_a_string(insn->call.format);
    }
}
