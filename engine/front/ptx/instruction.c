/* One instruction: its guard, mnemonic and operands (PTX ISA 4.3.2 and 6). */
#include "engine/front/ptx/parser.h"

enum { MAX_MNEMONIC_BYTES = 512 };

/* The few opcodes that change how an operand reads. */
enum operand_style { STYLE_PLAIN, STYLE_BRANCH, STYLE_CALL, STYLE_TAKES_ADDRESS };

struct known_mnemonic {
    struct ptx_mnemonic public;
    enum operand_style style;
};

static enum operand_style style_of(const char *opcode)
{
    if (!strcmp(opcode, "bra"))
        return STYLE_BRANCH;
    if (!strcmp(opcode, "call"))
        return STYLE_CALL;
    return !strcmp(opcode, "mov") || !strcmp(opcode, "cvta") ? STYLE_TAKES_ADDRESS : STYLE_PLAIN;
}

static struct known_mnemonic *new_mnemonic(struct parser *parser, struct token word)
{
    if (word.length > MAX_MNEMONIC_BYTES)
        lexer_fail(&parser->lexer, "a mnemonic is longer than the limit of %d bytes", MAX_MNEMONIC_BYTES);
    struct known_mnemonic *known = ARENA_NEW(parser->arena, struct known_mnemonic, 1);
    struct ptx_mnemonic *mnemonic = &known->public;
    char *parts = parser_keep(parser, word);
    LIST(const char *) modifiers = {0};
    mnemonic->text = parser_keep(parser, word);
    mnemonic->opcode = strsep(&parts, ".");
    mnemonic->index = parser->mnemonic_count++;
    for (const char *modifier; (modifier = strsep(&parts, "."));) {
        *LIST_PUSH(parser->arena, modifiers) = modifier;
        enum ptx_type type = ptx_type_named(modifier, strlen(modifier));
        if (type && mnemonic->type_count < COUNT_OF(mnemonic->types))
            mnemonic->types[mnemonic->type_count++] = type;
    }
    mnemonic->modifiers = modifiers.at;
    mnemonic->modifier_count = modifiers.count;
    known->style = style_of(mnemonic->opcode);
    return known;
}

static const struct known_mnemonic *parse_mnemonic(struct parser *parser, struct token word)
{
    /* The assembler allows spaces before a modifier. */
    while (parser->lexer.token.kind == TOKEN_DIRECTIVE && word.length <= MAX_MNEMONIC_BYTES) {
        struct token more = lexer_take(&parser->lexer);
        word.text = arena_format(parser->scratch, "%.*s%.*s", (int)word.length, word.text, (int)more.length, more.text);
        word.length += more.length;
    }
    void **slot = names_slot(&parser->mnemonics, parser->scratch, word.text, word.length);
    if (!*slot)
        *slot = new_mnemonic(parser, word);
    return *slot;
}

static struct ptx_operand parse_number(struct lexer *lexer)
{
    struct constant value = parse_constant(lexer);
    struct ptx_operand number = {.kind = PTX_INTEGER, .bits = value.bits};
    if (value.kind == TOKEN_SINGLE || value.kind == TOKEN_DOUBLE)
        number.kind = value.kind == TOKEN_SINGLE ? PTX_SINGLE : PTX_DOUBLE;
    return number;
}

static struct ptx_operand parse_name(struct parser *parser)
{
    struct token name = lexer_expect(&parser->lexer, TOKEN_WORD, "a name");
    struct ptx_operand operand;
    if (token_is(name, "_"))
        return (struct ptx_operand){.kind = PTX_SINK};
    if (scope_resolve(parser, name, &operand))
        return operand;
    if (name.text[0] == '%')
        return (struct ptx_operand){.kind = PTX_SPECIAL, .name = parser_keep(parser, name)};
    return label_use(name);
}

static struct ptx_operand compound(struct parser *parser, enum ptx_operand_kind kind, size_t first)
{
    struct ptx_operand operand = {.kind = kind};
    operand.items = scope_keep_operands(parser, first, &operand.item_count);
    return operand;
}

static struct ptx_operand parse_operand(struct parser *parser, enum operand_style style);

static void parse_operands(struct parser *parser, enum operand_style style)
{
    do
        parser_push(parser, parse_operand(parser, style));
    while (lexer_accept(&parser->lexer, ','));
}

static struct ptx_operand parse_group(struct parser *parser, enum ptx_operand_kind kind, int closer)
{
    struct lexer *lexer = &parser->lexer;
    size_t first = parser->operands.count;
    lexer_enter(lexer);
    if (lexer->token.kind != closer)
        parse_operands(parser, STYLE_PLAIN);
    lexer_expect(lexer, closer, closer == '}' ? "`}`" : "`)`");
    lexer_leave(lexer);
    return compound(parser, kind, first);
}

static struct ptx_operand parse_address(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    size_t first = parser->operands.count;
    lexer_enter(lexer);
    parser_push(parser, lexer->token.kind == TOKEN_WORD ? parse_name(parser) : parse_number(lexer));
    uint64_t offset = parse_offset(lexer);
    if (lexer_accept(lexer, ','))
        parse_operands(parser, STYLE_PLAIN);
    lexer_expect(lexer, ']', "`]`");
    lexer_accept_text(lexer, ".unified");
    lexer_leave(lexer);
    struct ptx_operand address = compound(parser, PTX_ADDRESS, first);
    address.bits = offset;
    return address;
}

/* After the `[` of `array[3]`, which is an address to `mov` and a place in memory to the rest. */
static struct ptx_operand parse_array_element(struct parser *parser, struct ptx_operand array, enum operand_style style)
{
    uint64_t offset = parse_integer(&parser->lexer) * (ptx_type_bits(array.variable->type) / 8);
    lexer_expect(&parser->lexer, ']', "`]`");
    if (style != STYLE_TAKES_ADDRESS) {
        parser_push(parser, array);
        array = compound(parser, PTX_ADDRESS, parser->operands.count - 1);
    }
    array.bits = offset;
    return array;
}

/* Consumes a `!` or `-` that stands before a name, rather than in a constant. */
static bool accept_negation(struct lexer *lexer)
{
    if (lexer->token.kind != '!' && lexer->token.kind != '-')
        return false;
    struct lexer ahead = *lexer;
    lexer_take(&ahead);
    if (ahead.token.kind != TOKEN_WORD)
        return false;
    *lexer = ahead;
    return true;
}

static struct ptx_operand parse_simple_operand(struct parser *parser, enum operand_style style)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, '['))
        return parse_address(parser);
    if (lexer_accept(lexer, '{'))
        return parse_group(parser, PTX_VECTOR, '}');
    if (style == STYLE_CALL && lexer_accept(lexer, '('))
        return parse_group(parser, PTX_LIST, ')');
    if (style == STYLE_BRANCH)
        return label_use(lexer_expect(lexer, TOKEN_WORD, "a label"));
    bool negated = accept_negation(lexer);
    if (lexer->token.kind != TOKEN_WORD)
        return parse_number(lexer);
    struct ptx_operand operand = parse_name(parser);
    operand.negated = negated;
    if (operand.variable && lexer_accept(lexer, '['))
        return parse_array_element(parser, operand, style);
    if (operand.kind == PTX_SYMBOL)
        operand.bits = parse_offset(lexer);
    return operand;
}

static struct ptx_operand parse_operand(struct parser *parser, enum operand_style style)
{
    struct ptx_operand operand = parse_simple_operand(parser, style);
    if (!lexer_accept(&parser->lexer, '|'))
        return operand;
    size_t first = parser->operands.count;
    parser_push(parser, operand);
    parser_push(parser, parse_name(parser));
    return compound(parser, PTX_PAIR, first);
}

const struct ptx_operand *parse_guard(struct parser *parser)
{
    bool negated = lexer_accept(&parser->lexer, '!');
    struct token name = parser->lexer.token;
    struct ptx_operand guard = parse_name(parser);
    if (guard.kind != PTX_REGISTER && guard.kind != PTX_SPECIAL)
        lexer_fail(&parser->lexer, "`%.*s` is not a predicate", token_shown(name), name.text);
    guard.negated = negated;
    return arena_copy(parser->arena, &guard, sizeof guard);
}

void parse_instruction(struct parser *parser, struct token word, struct ptx_insn *insn)
{
    struct lexer *lexer = &parser->lexer;
    const struct known_mnemonic *mnemonic = parse_mnemonic(parser, word);
    size_t first = parser->operands.count;
    if (lexer->token.kind != ';')
        parse_operands(parser, mnemonic->style);
    insn->mnemonic = &mnemonic->public;
    insn->operands = scope_keep_operands(parser, first, &insn->operand_count);
    insn->text_length = lexer_expect(lexer, ';', "`,` or `;`").text + 1 - insn->text;
}
