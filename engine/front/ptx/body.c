/* A function: its parameters, performance directives and statements (PTX ISA 11). */
#include "engine/front/ptx/parser.h"

enum { MAX_PARAM_BYTES = 1 << 20 };

static struct ptx_operand parse_parameter(struct parser *parser, struct ptx_body *body)
{
    struct declaration declaration = {0};
    lexer_accept_text(&parser->lexer, ".hidden"); /* cuTile's tensor maps, which the driver adds */
    parse_specifiers(parser, &declaration);
    parse_declarator(parser, &declaration);
    bool is_kernel = parser->function->is_kernel;
    if (declaration.family_size || (declaration.space != PTX_PARAM && (is_kernel || !declaration.is_register)))
        lexer_fail(&parser->lexer, "a parameter must be one .param variable, or in a function one register");
    struct ptx_variable *variable = scope_declare(parser, &declaration);
    if (!variable) {
        struct ptx_operand reg = {0};
        scope_resolve(parser, declaration.name, &reg);
        return reg;
    }
    if (is_kernel) {
        variable->param_offset = (body->param_bytes + variable->align - 1) & -variable->align;
        if (variable->param_offset + variable->size_bytes > MAX_PARAM_BYTES)
            lexer_fail(&parser->lexer, "the parameters are larger than the limit of %d bytes", MAX_PARAM_BYTES);
        body->param_bytes = variable->param_offset + variable->size_bytes;
    }
    return (struct ptx_operand){.kind = PTX_SYMBOL, .variable = variable};
}

static const struct ptx_operand *parse_parameters(struct parser *parser, struct ptx_body *body, uint32_t *count)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, '('))
        return NULL;
    for (bool more = lexer->token.kind != ')'; more; more = lexer_accept(lexer, ','))
        parser_push(parser, parse_parameter(parser, body));
    lexer_expect(lexer, ')', "`)`");
    return scope_keep_operands(parser, 0, count);
}

static void parse_extent(struct lexer *lexer, uint32_t extent[3])
{
    for (int i = 0; i < 3; i++)
        extent[i] = i == 0 || lexer_accept(lexer, ',') ? lexer_expect_u32(lexer) : 1;
}

static void parse_function_directive(struct lexer *lexer, struct ptx_body *body)
{
    struct token word = lexer_expect(lexer, TOKEN_DIRECTIVE, "a directive or `{`");
    if (token_is(word, ".maxntid"))
        parse_extent(lexer, body->max_threads);
    else if (token_is(word, ".reqntid"))
        parse_extent(lexer, body->required_threads);
    else if (token_is(word, ".reqnctapercluster"))
        parse_extent(lexer, body->required_cluster);
    else if (token_is(word, ".maxnreg"))
        body->max_registers = lexer_expect_u32(lexer);
    else if (token_is(word, ".minnctapersm") || token_is(word, ".maxnctapersm"))
        body->min_blocks_per_sm = lexer_expect_u32(lexer);
    else if (token_is(word, ".maxclusterrank"))
        body->max_cluster_blocks = lexer_expect_u32(lexer);
    else if (token_is(word, ".explicitcluster"))
        body->explicit_cluster = true;
    else if (token_is(word, ".blocksareclusters"))
        body->blocks_are_clusters = true;
    else if (token_is(word, ".abi_preserve") || token_is(word, ".abi_preserve_control") || token_is(word, ".language"))
        lexer_expect_u32(lexer);
    else if (token_is(word, ".pragma"))
        lexer_skip_statement(lexer);
    else if (!token_is(word, ".noreturn"))
        lexer_fail(lexer, "`%.*s` is not a directive of a function", token_shown(word), word.text);
}

static void parse_declarations(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct declaration declaration = {.is_extern = lexer_accept_text(lexer, ".extern")};
    parse_specifiers(parser, &declaration);
    do {
        parse_declarator(parser, &declaration);
        struct ptx_variable *variable = scope_declare(parser, &declaration);
        if (variable && lexer_accept(lexer, '='))
            parse_initialiser(parser, &declaration, variable);
    } while (lexer_accept(lexer, ','));
    lexer_expect(lexer, ';', "`;`");
}

/* `name`, or `name<3>` for name0, name1 and name2. */
static void parse_branch_target(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token stem = lexer_expect(lexer, TOKEN_WORD, "a label");
    if (!lexer_accept(lexer, '<')) {
        parser_push(parser, label_use(stem));
        return;
    }
    uint32_t count = lexer_expect_u32(lexer);
    lexer_expect(lexer, '>', "`>`");
    for (uint32_t i = 0; i < count; i++) {
        const char *name = arena_format(parser->scratch, "%.*s%u", (int)stem.length, stem.text, i);
        parser_push(parser, label_use((struct token){.text = name, .length = strlen(name), .line = stem.line}));
    }
}

static void parse_call_target(struct parser *parser)
{
    struct token name = lexer_expect(&parser->lexer, TOKEN_WORD, "a function's name");
    struct ptx_operand target;
    if (!scope_resolve(parser, name, &target) || !target.function)
        lexer_fail(&parser->lexer, "`%.*s` is not a function", token_shown(name), name.text);
    parser_push(parser, target);
}

static struct ptx_operand parse_targets(struct parser *parser, void (*parse_target)(struct parser *))
{
    struct ptx_operand list = {.kind = PTX_LIST};
    do
        parse_target(parser);
    while (lexer_accept(&parser->lexer, ','));
    lexer_expect(&parser->lexer, ';', "`;`");
    list.items = scope_keep_operands(parser, 0, &list.item_count);
    return list;
}

static struct ptx_operand parse_label_meaning(struct parser *parser, uint32_t next_insn)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept_text(lexer, ".branchtargets"))
        return parse_targets(parser, parse_branch_target);
    if (lexer_accept_text(lexer, ".calltargets"))
        return parse_targets(parser, parse_call_target);
    if (!lexer_accept_text(lexer, ".callprototype"))
        return (struct ptx_operand){.kind = PTX_LABEL, .index = next_insn};
    lexer_skip_statement(lexer);
    return (struct ptx_operand){.kind = PTX_PROTOTYPE};
}

static void parse_label_or_instruction(struct parser *parser, struct ptx_body *body, struct ptx_insn *insns)
{
    struct lexer *lexer = &parser->lexer;
    const struct ptx_source *source = &parser->unit->source;
    struct ptx_insn insn = {.text = lexer->token.text, .line = lexer->token.line};
    if (lexer_accept(lexer, '@'))
        insn.guard = parse_guard(parser);
    struct token word = lexer_expect(lexer, TOKEN_WORD, "an instruction");
    if (!insn.guard && lexer_accept(lexer, ':')) {
        pass_label(parser, word);
        scope_define_label(parser, word, parse_label_meaning(parser, body->insn_count));
        return;
    }
    parse_instruction(parser, word, &insn);
    insn.location = location_in_hand(parser);
    if (!insn.location && insn.line < source->line_count)
        insn.location = source->line_locations[insn.line];
    insns[body->insn_count++] = insn;
}

static void parse_statement(struct parser *parser, struct ptx_body *body, struct ptx_insn *insns)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, '{'))
        scope_open(parser);
    else if (lexer_accept(lexer, '}'))
        scope_close(parser);
    else if (lexer_accept_text(lexer, ".loc"))
        parse_loc(parser);
    else if (lexer->token.kind == ';' || token_is(lexer->token, ".pragma"))
        lexer_skip_statement(lexer);
    else if (lexer->token.kind == TOKEN_DIRECTIVE)
        parse_declarations(parser);
    else
        parse_label_or_instruction(parser, body, insns);
}

static size_t count_semicolons(const struct function *function)
{
    size_t count = 0;
    for (const char *at = function->start; (at = memchr(at, ';', (size_t)(function->end - at))); at++)
        count++;
    return count;
}

const struct ptx_body *parse_body(struct parser *parser, const struct function *function)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_body *body = ARENA_NEW(parser->arena, struct ptx_body, 1);
    struct ptx_insn *insns = ARENA_NEW(parser->arena, struct ptx_insn, count_semicolons(function));
    parser->unit = function->unit;
    parser->function = &function->public;
    lexer_seek(lexer, function->start, function->line);

    scope_open(parser);
    body->results = parse_parameters(parser, body, &body->result_count);
    lexer_expect(lexer, TOKEN_WORD, "a function's name");
    body->params = parse_parameters(parser, body, &body->param_count);
    parser->variables.count = 0; /* parameters are not listed among the variables */
    while (!lexer_accept(lexer, '{'))
        parse_function_directive(lexer, body);
    scope_open(parser);
    while (parser->scope->outer) {
        if (lexer->token.text >= function->end)
            lexer_fail(lexer, "the braces of a function do not match");
        parse_statement(parser, body, insns);
    }
    scope_close(parser);

    body->insns = insns;
    body->mnemonic_count = parser->mnemonic_count;
    body->register_types = parser->register_types.at;
    body->register_count = parser->register_types.count;
    body->variables = parser->variables.at;
    body->variable_count = parser->variables.count;
    return body;
}
