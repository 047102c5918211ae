/* Declarations of registers, variables and parameters (PTX ISA 5.4), without their initialisers. */
#include "engine/front/ptx/parser.h"

#define MAX_VARIABLE_BYTES (UINT64_C(1) << 40)
enum { MAX_ALIGN_BYTES = 1 << 24 };

static enum ptx_space space_named(struct token token)
{
    if (token_is(token, ".global") || token_is(token, ".tex"))
        return PTX_GLOBAL;
    if (token_is(token, ".shared") || token_is(token, ".shared::cta"))
        return PTX_SHARED;
    if (token_is(token, ".local"))
        return PTX_LOCAL;
    if (token_is(token, ".const"))
        return PTX_CONST;
    return token_is(token, ".param") ? PTX_PARAM : PTX_GENERIC;
}

bool starts_declaration(struct token token)
{
    return token_is(token, ".reg") || token_is(token, ".align") || space_named(token) != PTX_GENERIC;
}

static uint32_t parse_alignment(struct lexer *lexer)
{
    uint32_t align = lexer_expect_u32(lexer);
    if (!align || align & (align - 1) || align > MAX_ALIGN_BYTES)
        lexer_fail(lexer, "an alignment must be a power of two up to %d, not %u", MAX_ALIGN_BYTES, align);
    return align;
}

/* `.ptr .global .align 16` describes what a parameter points to, not the parameter. */
static void skip_pointee(struct lexer *lexer)
{
    if (space_named(lexer->token) != PTX_GENERIC)
        lexer_take(lexer);
    if (lexer_accept_text(lexer, ".align"))
        lexer_expect_u32(lexer);
}

static void parse_attribute(struct lexer *lexer, struct declaration *declaration)
{
    lexer_expect(lexer, '(', "`(`");
    do {
        declaration->is_managed |= token_is(lexer_expect(lexer, TOKEN_DIRECTIVE, "an attribute"), ".managed");
        if (!lexer_accept(lexer, '('))
            continue;
        do
            parse_integer(lexer);
        while (lexer_accept(lexer, ','));
        lexer_expect(lexer, ')', "`)`");
    } while (lexer_accept(lexer, ','));
    lexer_expect(lexer, ')', "`)`");
}

void parse_specifiers(struct parser *parser, struct declaration *declaration)
{
    struct lexer *lexer = &parser->lexer;
    declaration->lanes = 1;
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        struct token word = lexer_take(lexer);
        if (token_is(word, ".reg"))
            declaration->is_register = true;
        else if (space_named(word) != PTX_GENERIC)
            declaration->space = space_named(word);
        else if (token_is(word, ".align"))
            declaration->align = parse_alignment(lexer);
        else if (token_is(word, ".v2") || token_is(word, ".v4") || token_is(word, ".v8"))
            declaration->lanes = word.text[2] - '0';
        else if (token_is(word, ".ptr"))
            skip_pointee(lexer);
        else if (token_is(word, ".attribute"))
            parse_attribute(lexer, declaration);
        else if (!(declaration->type = ptx_type_named(word.text + 1, word.length - 1)))
            lexer_fail(lexer, "`%.*s` has no place in a declaration", token_shown(word), word.text);
    }
    if (!declaration->type)
        lexer_unexpected(lexer, "a type");
    if (declaration->is_register == (declaration->space != PTX_GENERIC))
        lexer_fail(lexer, "a declaration needs one state space");
}

void parse_declarator(struct parser *parser, struct declaration *declaration)
{
    struct lexer *lexer = &parser->lexer;
    declaration->name = lexer_expect(lexer, TOKEN_WORD, "a name");
    declaration->family_size = declaration->dimension_count = 0;
    if (lexer_accept(lexer, '<')) {
        declaration->family_size = lexer_expect_u32(lexer);
        lexer_expect(lexer, '>', "`>`");
    }
    while (lexer_accept(lexer, '[')) {
        if (declaration->dimension_count == MAX_DIMENSIONS)
            lexer_fail(lexer, "an array has more dimensions than the limit of %d", MAX_DIMENSIONS);
        declaration->dimensions[declaration->dimension_count++] = lexer->token.kind == ']' ? 0 : parse_integer(lexer);
        lexer_expect(lexer, ']', "`]`");
    }
    if (declaration->lanes > 1)
        declaration->dimensions[declaration->dimension_count++] = declaration->lanes;
}

uint64_t declared_bytes(struct parser *parser, const struct declaration *declaration, uint32_t level)
{
    uint64_t bytes = (ptx_type_bits(declaration->type) + 7) / 8;
    for (uint32_t i = level; i < declaration->dimension_count; i++)
        if (__builtin_mul_overflow(bytes, declaration->dimensions[i], &bytes) || bytes > MAX_VARIABLE_BYTES)
            lexer_fail(&parser->lexer, "a variable is larger than the limit of 1 TB");
    return bytes;
}

struct ptx_variable declared_variable(struct parser *parser, const struct declaration *declaration)
{
    uint32_t natural_align = declaration->lanes * declared_bytes(parser, declaration, declaration->dimension_count);
    return (struct ptx_variable){
        .name = parser_keep(parser, declaration->name),
        .space = declaration->space,
        .type = declaration->type,
        .size_bytes = declared_bytes(parser, declaration, 0),
        .align = declaration->align ? declaration->align : natural_align,
        .order = parser->unit->first_order + (uint32_t)(declaration->name.text - parser->unit->source.text),
        .is_extern = declaration->is_extern,
        .is_managed = declaration->is_managed,
        .owner = parser->function,
    };
}
