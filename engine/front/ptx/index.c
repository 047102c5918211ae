/* The top level of a unit: its target, variables and the extent of each function, and the linking of names. */
#include <stdlib.h>

#include "engine/front/ptx/parser.h"

enum linkage { LINK_STATIC, LINK_EXTERN, LINK_VISIBLE, LINK_WEAK };

static enum linkage parse_linkage(struct lexer *lexer)
{
    if (lexer_accept_text(lexer, ".extern"))
        return LINK_EXTERN;
    if (lexer_accept_text(lexer, ".visible"))
        return LINK_VISIBLE;
    return lexer_accept_text(lexer, ".weak") || lexer_accept_text(lexer, ".common") ? LINK_WEAK : LINK_STATIC;
}

static void parse_target(struct parser *parser)
{
    struct ptx_target *target = &parser->module->target;
    do {
        struct token word = lexer_expect(&parser->lexer, TOKEN_WORD, "a target such as sm_90");
        target->debug |= token_is(word, "debug");
        if (strncmp(word.text, "sm_", strlen("sm_")) != 0 && strncmp(word.text, "compute_", strlen("compute_")) != 0)
            continue;
        char *suffix;
        unsigned arch = (unsigned)strtoul(strchr(word.text, '_') + 1, &suffix, 10);
        if (arch > target->arch)
            target->arch = arch;
        target->arch_specific |= *suffix == 'a';
    } while (lexer_accept(&parser->lexer, ','));
}

static struct symbol *symbol_named(struct parser *parser, struct unit *unit, struct token name, enum linkage linkage)
{
    void **own = names_slot(&unit->symbols, parser->arena, name.text, name.length);
    if (*own)
        return *own;
    void **home =
        linkage == LINK_STATIC ? own : names_slot(&parser->module->linked, parser->arena, name.text, name.length);
    if (!*home)
        *home = ARENA_NEW(parser->arena, struct symbol, 1);
    return *own = *home;
}

/* The first definition stands, unless it is weak and this one is not. */
static bool takes_definition(struct symbol *symbol, bool is_defined, enum linkage linkage)
{
    if (is_defined && (!symbol->is_weak || linkage == LINK_WEAK))
        return false;
    symbol->is_weak = linkage == LINK_WEAK;
    return true;
}

static _Noreturn void fail_clash(struct parser *parser, struct token name)
{
    lexer_fail(&parser->lexer, "`%.*s` names both a variable and a function", token_shown(name), name.text);
}

static void index_variable(struct parser *parser, struct unit *unit, const struct declaration *declaration,
                           enum linkage linkage)
{
    struct ptx_variable declared = declared_variable(parser, declaration);
    declared.is_visible = linkage != LINK_STATIC;
    struct symbol *symbol = symbol_named(parser, unit, declaration->name, linkage);
    if (symbol->function)
        fail_clash(parser, declaration->name);
    bool is_new = !symbol->variable;
    if (is_new) {
        symbol->variable = arena_copy(parser->arena, &declared, sizeof declared);
        *LIST_PUSH(parser->arena, parser->module->variables) = symbol->variable;
    }
    if (lexer_accept(&parser->lexer, '='))
        parse_initialiser(parser, declaration, &declared);
    if (linkage != LINK_EXTERN && takes_definition(symbol, !is_new && !symbol->variable->is_extern, linkage)) {
        declared.order = symbol->variable->order;
        *symbol->variable = declared;
    }
}

static void index_variables(struct parser *parser, struct unit *unit, enum linkage linkage)
{
    struct declaration declaration = {.is_extern = linkage == LINK_EXTERN};
    parse_specifiers(parser, &declaration);
    do {
        parse_declarator(parser, &declaration);
        if (declaration.is_register || declaration.family_size)
            lexer_fail(&parser->lexer, "registers and numbered names are read only inside functions");
        index_variable(parser, unit, &declaration, linkage);
    } while (lexer_accept(&parser->lexer, ','));
    lexer_expect(&parser->lexer, ';', "`;`");
}

static void skip_brackets(struct lexer *lexer)
{
    for (size_t depth = lexer_accept(lexer, '('); depth; lexer_take(lexer)) {
        if (lexer->token.kind == TOKEN_END)
            lexer_unexpected(lexer, "`)`");
        depth += (lexer->token.kind == '(') - (lexer->token.kind == ')');
    }
}

/* The directives between a function's parameters and its body or semicolon. */
static void skip_function_directives(struct lexer *lexer)
{
    while (lexer->token.kind != '{' && lexer->token.kind != ';') {
        if (lexer->token.kind == TOKEN_END)
            lexer_unexpected(lexer, "a function's body");
        if (token_is(lexer_take(lexer), ".pragma"))
            lexer_skip_statement(lexer);
    }
}

static struct function *function_of(struct parser *parser, struct symbol *symbol, struct token name)
{
    if (symbol->variable)
        fail_clash(parser, name);
    if (symbol->function)
        return symbol->function;
    struct ptx_module *module = parser->module;
    struct function *function = ARENA_NEW(parser->arena, struct function, 1);
    function->public = (struct ptx_function){.name = parser_keep(parser, name), .index = module->functions.count};
    *LIST_PUSH(parser->arena, module->functions) = function;
    void **listed = names_slot(&module->functions_by_name, parser->arena, name.text, name.length);
    if (!*listed)
        *listed = function;
    return symbol->function = function;
}

static void index_function(struct parser *parser, struct unit *unit, enum linkage linkage)
{
    struct lexer *lexer = &parser->lexer;
    bool is_kernel = token_is(lexer_take(lexer), ".entry");
    if (lexer_accept_text(lexer, ".attribute"))
        skip_brackets(lexer);
    struct token first = lexer->token;
    skip_brackets(lexer);
    struct token name = lexer_expect(lexer, TOKEN_WORD, "a function's name");
    skip_brackets(lexer);
    skip_function_directives(lexer);

    struct symbol *symbol = symbol_named(parser, unit, name, linkage);
    struct function *function = function_of(parser, symbol, name);
    function->public.is_kernel = is_kernel;
    function->public.is_visible |= linkage != LINK_STATIC;
    if (lexer_accept(lexer, ';'))
        return;
    const char *end = lexer_skip_block(lexer);
    if (!takes_definition(symbol, function->public.is_defined, linkage))
        return;
    *function = (struct function){
        .public = function->public, .unit = unit, .start = first.text, .end = end, .line = first.line};
    function->public.is_defined = true;
}

static struct function *parse_function_name(struct parser *parser)
{
    struct token name = lexer_expect(&parser->lexer, TOKEN_WORD, "a function's name");
    const struct symbol *symbol = names_find(parser->unit->symbols, name.text, name.length);
    if (!symbol || !symbol->function)
        lexer_fail(&parser->lexer, "`%.*s` is not a function", token_shown(name), name.text);
    return symbol->function;
}

/* cuTile's own IR, whose text between two markers is no PTX. */
static void skip_intermediate_source(struct lexer *lexer)
{
    lexer_expect(lexer, '{', "`{`");
    for (unsigned depth = 1; depth;) {
        if (token_is(lexer->token, ".source_begin")) {
            const char *end = strstr(lexer->token.text, ".source_end");
            uint32_t line = lexer->token.line;
            if (!end)
                lexer_fail(lexer, "`.source_begin` has no `.source_end`");
            for (const char *at = lexer->token.text; at < end; at++)
                line += *at == '\n';
            lexer_seek(lexer, end, line);
        }
        if (lexer->token.kind == TOKEN_END)
            lexer_unexpected(lexer, "`}`");
        const int kind = lexer_take(lexer).kind;
        depth += (kind == '{') - (kind == '}');
    }
}

static void parse_alias(struct parser *parser)
{
    struct function *alias = parse_function_name(parser);
    lexer_expect(&parser->lexer, ',', "`,`");
    struct function *target = parse_function_name(parser);
    lexer_expect(&parser->lexer, ';', "`;`");
    alias->alias_of = target->alias_of ? target->alias_of : target;
    alias->public.is_defined = true;
}

static void index_definition(struct parser *parser, struct unit *unit)
{
    struct lexer *lexer = &parser->lexer;
    enum linkage linkage = parse_linkage(lexer);
    if (token_is(lexer->token, ".entry") || token_is(lexer->token, ".func"))
        index_function(parser, unit, linkage);
    else if (starts_declaration(lexer->token))
        index_variables(parser, unit, linkage);
    else
        lexer_unexpected(lexer, "a variable, a function or a directive");
}

static void index_statement(struct parser *parser, struct unit *unit)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept_text(lexer, ".target")) {
        parse_target(parser);
    } else if (lexer_accept_text(lexer, ".address_size")) {
        if (lexer->token.bits != 64)
            lexer_unexpected(lexer, "an address size of 64");
        lexer_take(lexer);
    } else if (lexer_accept_text(lexer, ".file")) {
        parse_file(parser, unit);
    } else if (lexer_accept_text(lexer, ".loc")) {
        parse_loc(parser);
    } else if (lexer_accept_text(lexer, ".section")) {
        parse_section(parser, unit);
    } else if (lexer_accept_text(lexer, ".nv_intermediate_source_section")) {
        skip_intermediate_source(lexer);
    } else if (lexer_accept_text(lexer, ".alias")) {
        parse_alias(parser);
    } else if (lexer_accept_text(lexer, ".pragma")) {
        lexer_skip_statement(lexer);
    } else if (lexer_accept(lexer, '@')) { /* a line of @@DWARF data */
        lexer_seek(lexer, strchrnul(lexer->token.text, '\n'), lexer->token.line);
    } else if (!lexer_accept(lexer, ';')) {
        index_definition(parser, unit);
    }
}

void index_unit(struct parser *parser, struct unit *unit)
{
    struct lexer *lexer = &parser->lexer;
    parser->unit = unit;
    lexer_seek(lexer, unit->source.text, 1);
    if (!lexer_accept_text(lexer, ".version"))
        lexer_unexpected(lexer, "`.version`");
    char *dot;
    unsigned major = (unsigned)strtoul(lexer_expect(lexer, TOKEN_DOUBLE, "a version such as 8.0").text, &dot, 10);
    parser->module->target.version = 10 * major + (*dot == '.' ? (unsigned)strtoul(dot + 1, NULL, 10) : 0);
    while (lexer->token.kind != TOKEN_END)
        index_statement(parser, unit);
    if (!parser->module->target.arch)
        lexer_fail(lexer, "no `.target` names an architecture");
}
