/* What a kernel can reach: the functions that it may call, and the shared variables that they mention. */
#include "engine/front/layout/placement.h"

#include <string.h>

#include "engine/front/ptx/names.h"

struct walk {
    struct ptx_module *module;
    struct arena *arena;
    struct reach *reach;
    struct names *seen; /* functions and variables, by the address of their name */
    bool calls_through_pointer, saw_dynamic;
};

static bool is_first_sight(struct walk *walk, const char *const *name)
{
    void **slot = names_slot(&walk->seen, walk->arena, name, sizeof *name);
    bool is_first = !*slot;
    *slot = walk;
    return is_first;
}

static void add_function(struct walk *walk, const struct ptx_function *function)
{
    if (function && function->is_defined && !function->is_kernel && is_first_sight(walk, &function->name))
        *LIST_PUSH(walk->arena, walk->reach->functions) = function;
}

static void add_variable(struct walk *walk, const struct ptx_variable *variable)
{
    if (!variable || variable->space != PTX_SHARED)
        return;
    walk->saw_dynamic |= !variable->size_bytes;
    if (is_first_sight(walk, &variable->name))
        *LIST_PUSH(walk->arena, walk->reach->shared) = variable;
}

static void visit_operands(struct walk *walk, const struct ptx_operand *operands, uint32_t count, bool is_call)
{
    for (const struct ptx_operand *operand = operands; count; count--, operand++) {
        add_variable(walk, operand->variable);
        if (is_call)
            add_function(walk, operand->function);
        visit_operands(walk, operand->items, operand->item_count, is_call);
    }
}

static bool is_call(const struct ptx_insn *insn)
{
    return !strcmp(insn->mnemonic->opcode, "call");
}

static void visit_body(struct walk *walk, const struct ptx_body *body)
{
    for (const struct ptx_insn *insn = body->insns; insn < body->insns + body->insn_count; insn++) {
        visit_operands(walk, insn->operands, insn->operand_count, is_call(insn));
        if (!is_call(insn) || !insn->operand_count)
            continue;
        const struct ptx_operand *last = &insn->operands[insn->operand_count - 1];
        walk->calls_through_pointer |= last->kind == PTX_PROTOTYPE || last->variable;
    }
}

/* No other function can mention a body's own variables. */
static void add_unused(struct walk *walk, const struct ptx_body *body)
{
    for (uint32_t i = 0; i < body->variable_count; i++)
        if (body->variables[i]->space == PTX_SHARED && is_first_sight(walk, &body->variables[i]->name))
            *LIST_PUSH(walk->arena, walk->reach->unused_shared) = body->variables[i];
}

static void add_pointed_to(struct walk *walk, const struct ptx_variable *variable)
{
    for (size_t i = 0; i < variable->relocation_count; i++)
        add_function(walk, variable->relocations[i].function);
}

static void add_functions_with_address_taken(struct walk *walk)
{
    for (size_t i = 0; i < ptx_variable_count(walk->module); i++)
        add_pointed_to(walk, ptx_variable_at(walk->module, i));
    for (size_t f = 0; f < ptx_function_count(walk->module); f++) {
        struct reason ignored; /* another kernel's faults are not this one's */
        const struct ptx_body *body = ptx_body(walk->module, ptx_function_at(walk->module, f), &ignored);
        for (uint32_t i = 0; body && i < body->variable_count; i++)
            add_pointed_to(walk, body->variables[i]);
        for (uint32_t i = 0; body && i < body->insn_count; i++)
            if (body->insns[i].operand_count == 2 && !is_call(&body->insns[i]))
                add_function(walk, body->insns[i].operands[1].function);
    }
}

bool reach_of(struct ptx_module *module, const struct ptx_function *kernel, struct arena *arena, struct reach *reach,
              struct reason *why)
{
    struct walk walk = {.module = module, .arena = arena, .reach = reach};
    *reach = (struct reach){0};
    *LIST_PUSH(arena, reach->functions) = kernel;
    for (size_t i = 0; i < reach->functions.count; i++) {
        const struct ptx_body *body = ptx_body(module, reach->functions.at[i], why);
        if (!body)
            return false;
        bool knew_pointers = walk.calls_through_pointer;
        walk.saw_dynamic = false;
        visit_body(&walk, body);
        add_unused(&walk, body);
        if (walk.saw_dynamic)
            *LIST_PUSH(arena, reach->dynamic_users) = reach->functions.at[i];
        if (walk.calls_through_pointer && !knew_pointers)
            add_functions_with_address_taken(&walk);
    }
    return true;
}
