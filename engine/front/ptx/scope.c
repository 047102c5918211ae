/*
 * Names inside a function. Each has a stack of bindings, innermost first; those of closed scopes are dropped when the
 * name is next met. A family such as `%r<9000>` is one binding, and a member gets its own when it is first mentioned.
 */

#include "engine/front/ptx/parser.h"

enum { MAX_MEMBER_DIGITS = 10 };

struct binding {
    struct binding *shadowed;
    const struct scope *scope;
    const struct ptx_operand *meaning; /* of a label, a variable, or a register that is not a scalar */
    const struct declaration *family;
    enum ptx_type type; /* this and the rest: of a register */
    uint32_t lanes;
    uint32_t index;
    bool is_numbered;
};

static struct binding *innermost(void **slot)
{
    struct binding *binding = *slot;
    while (binding && binding->scope->closed)
        binding = binding->shadowed;
    return *slot = binding;
}

static void **slot_of(struct parser *parser, struct names **table, struct token name)
{
    return names_slot(table, parser->scratch, name.text, name.length);
}

static struct binding *bind(struct parser *parser, void **slot, const struct scope *scope)
{
    struct binding *binding = ARENA_NEW(parser->scratch, struct binding, 1);
    binding->shadowed = innermost(slot);
    binding->scope = scope;
    return *slot = binding;
}

void scope_open(struct parser *parser)
{
    lexer_enter(&parser->lexer);
    struct scope *outer = parser->scope;
    parser->scope = ARENA_NEW(parser->scratch, struct scope, 1);
    *parser->scope = (struct scope){.outer = outer,
                                    .depth = outer ? outer->depth + 1 : 1,
                                    .family_depth = outer ? outer->family_depth : 0,
                                    .first_jump = parser->jumps.count};
}

/* A label may follow its use, so each use waits until a scope round it closes that has the label. */
void scope_close(struct parser *parser)
{
    struct scope *scope = parser->scope;
    size_t waiting = scope->first_jump;
    for (size_t i = waiting; i < parser->jumps.count; i++) {
        struct ptx_operand *jump = parser->jumps.at[i];
        struct token name = {.text = jump->name, .length = jump->bits};
        const struct binding *label = innermost(slot_of(parser, &parser->labels, name));
        if (label && label->scope == scope) {
            *jump = *label->meaning;
        } else if (scope->outer) {
            parser->jumps.at[waiting++] = jump;
        } else {
            parser->lexer.token.line = jump->index;
            lexer_fail(&parser->lexer, "`%.*s` is not declared", token_shown(name), name.text);
        }
    }
    parser->jumps.count = waiting;
    scope->closed = true;
    parser->scope = scope->outer;
    lexer_leave(&parser->lexer);
}

void scope_define_label(struct parser *parser, struct token name, struct ptx_operand meaning)
{
    struct binding *label = bind(parser, slot_of(parser, &parser->labels, name), parser->scope);
    if (label->shadowed && label->shadowed->scope == parser->scope)
        lexer_fail(&parser->lexer, "the label `%.*s` is defined twice", token_shown(name), name.text);
    label->meaning = arena_copy(parser->scratch, &meaning, sizeof meaning);
}

const struct ptx_operand *scope_keep_operands(struct parser *parser, size_t first, uint32_t *count)
{
    *count = parser->operands.count - first;
    if (!*count)
        return NULL;
    struct ptx_operand *kept = arena_copy(parser->arena, parser->operands.at + first, *count * sizeof *kept);
    parser->operands.count = first;
    for (uint32_t i = 0; i < *count; i++)
        if (kept[i].kind == PTX_LABEL)
            *LIST_PUSH(parser->scratch, parser->jumps) = &kept[i];
    return kept;
}

static struct ptx_variable *fill_binding(struct parser *parser, struct binding *binding,
                                         const struct declaration *declaration)
{
    if (declaration->is_register) {
        binding->type = declaration->type;
        binding->lanes = declaration->lanes;
        return NULL;
    }
    struct ptx_variable *variable = ARENA_NEW(parser->arena, struct ptx_variable, 1);
    *variable = declared_variable(parser, declaration);
    *LIST_PUSH(parser->arena, parser->variables) = variable;
    struct ptx_operand symbol = {.kind = PTX_SYMBOL, .variable = variable};
    binding->meaning = arena_copy(parser->scratch, &symbol, sizeof symbol);
    return variable;
}

struct ptx_variable *scope_declare(struct parser *parser, const struct declaration *declaration)
{
    struct names **table = declaration->family_size ? &parser->families : &parser->bindings;
    struct binding *binding = bind(parser, slot_of(parser, table, declaration->name), parser->scope);
    if (!declaration->family_size)
        return fill_binding(parser, binding, declaration);
    if (binding->shadowed && binding->shadowed->scope == parser->scope)
        binding->shadowed = binding->shadowed->shadowed;
    binding->family = arena_copy(parser->scratch, declaration, sizeof *declaration);
    parser->scope->family_depth = parser->scope->depth;
    return NULL;
}

/* The innermost family that has `name` as a member, if it lies deeper than `depth`. */
static const struct binding *family_of(struct parser *parser, struct token name, uint32_t depth)
{
    uint64_t member = 0, weight = 1;
    for (int digits = 0; digits < MAX_MEMBER_DIGITS && name.length > 1; digits++, weight *= 10) {
        char digit = name.text[--name.length];
        if (digit < '0' || digit > '9')
            break;
        member += weight * (digit - '0');
        if (name.text[name.length - 1] <= '9' && !names_find(parser->families, name.text, name.length))
            continue;
        const struct binding *family = innermost(slot_of(parser, &parser->families, name));
        for (; family && family->scope->depth > depth; family = family->shadowed)
            if (member < family->family->family_size)
                return family;
    }
    return NULL;
}

static struct binding *binding_of(struct parser *parser, struct token name)
{
    void **slot = slot_of(parser, &parser->bindings, name);
    struct binding *binding = innermost(slot);
    uint32_t depth = binding ? binding->scope->depth : 0;
    const struct binding *family = depth < parser->scope->family_depth ? family_of(parser, name, depth) : NULL;
    if (!family)
        return binding;
    struct declaration member = *family->family;
    member.name = name;
    binding = bind(parser, slot, family->scope);
    fill_binding(parser, binding, &member);
    return binding;
}

static void number_register(struct parser *parser, struct binding *binding)
{
    bool is_wide = binding->type == PTX_B128;
    uint32_t count = is_wide ? 2 : binding->lanes;
    binding->is_numbered = true;
    binding->index = parser->register_types.count;
    for (uint32_t i = 0; i < count; i++)
        *LIST_PUSH(parser->arena, parser->register_types) = is_wide ? PTX_B64 : binding->type;
    if (count == 1)
        return;
    struct ptx_operand *parts = ARENA_NEW(parser->arena, struct ptx_operand, count + 1);
    for (uint32_t i = 0; i < count; i++)
        parts[i] = (struct ptx_operand){.kind = PTX_REGISTER, .index = binding->index + i};
    parts[count] = (struct ptx_operand){.kind = PTX_VECTOR, .items = parts, .item_count = count};
    binding->meaning = &parts[count];
}

/* `.x` or `.r` picks a vector's lane; on a scalar the suffix is a video instruction's selector. */
static void apply_suffix(struct parser *parser, struct token suffix, struct ptx_operand *operand)
{
    static const char LANE_NAMES[] = "xyzwrgba";
    if (operand->kind == PTX_REGISTER) {
        operand->name = parser_keep(parser, suffix);
        return;
    }
    const char *found = suffix.length == 1 ? strchr(LANE_NAMES, suffix.text[0]) : NULL;
    if (!found || (found - LANE_NAMES) % 4 >= operand->item_count)
        lexer_fail(&parser->lexer, "`.%.*s` is not a lane of this operand", token_shown(suffix), suffix.text);
    *operand = operand->items[(found - LANE_NAMES) % 4];
}

static bool resolve_at_file_scope(const struct parser *parser, struct token name, struct ptx_operand *operand)
{
    const struct symbol *symbol = names_find(parser->unit->symbols, name.text, name.length);
    if (!symbol)
        return false;
    *operand = (struct ptx_operand){.kind = PTX_SYMBOL, .variable = symbol->variable};
    if (symbol->function)
        operand->function = &(symbol->function->alias_of ? symbol->function->alias_of : symbol->function)->public;
    return true;
}

bool scope_resolve(struct parser *parser, struct token name, struct ptx_operand *operand)
{
    struct token stem = name;
    const char *dot = memchr(name.text, '.', name.length);
    if (dot)
        stem.length = (size_t)(dot - name.text);
    struct binding *binding = parser->scope ? binding_of(parser, stem) : NULL;
    if (!binding)
        return resolve_at_file_scope(parser, name, operand);
    if (binding->type && !binding->is_numbered)
        number_register(parser, binding);
    *operand =
        binding->meaning ? *binding->meaning : (struct ptx_operand){.kind = PTX_REGISTER, .index = binding->index};
    if (dot)
        apply_suffix(parser, (struct token){.text = dot + 1, .length = name.length - stem.length - 1}, operand);
    return true;
}
