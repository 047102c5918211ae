/* The initial values of variables (PTX ISA 5.4.4): bytes, and the addresses to be patched into them. */
#include "engine/front/ptx/parser.h"

struct initialiser {
    struct parser *parser;
    const struct declaration *declaration;
    uint64_t element_bytes;
    uint8_t *bytes;
    uint64_t length, capacity;
    LIST(struct ptx_relocation) relocations;
};

static void store(struct initialiser *in, uint64_t offset, uint64_t bits)
{
    uint64_t end = offset + in->element_bytes;
    if (!in->bytes || end > in->capacity) {
        uint8_t *larger = arena_array(in->parser->scratch, 2, end);
        in->bytes = in->bytes ? memcpy(larger, in->bytes, in->length) : larger;
        in->capacity = 2 * end;
    }
    memcpy(in->bytes + offset, &bits, in->element_bytes < sizeof bits ? in->element_bytes : sizeof bits);
    in->length = end;
}

static uint64_t element_bits(const struct initialiser *in, struct constant value)
{
    enum ptx_type type = in->declaration->type;
    bool is_real = value.kind == TOKEN_SINGLE || value.kind == TOKEN_DOUBLE || type == PTX_F32 || type == PTX_F64;
    uint64_t bits = 0;
    if (is_real && in->element_bytes == sizeof(float) && value.kind != TOKEN_SINGLE)
        memcpy(&bits, &(float){(float)constant_as_double(value)}, sizeof(float));
    else if (is_real && in->element_bytes == sizeof(double) && value.kind != TOKEN_DOUBLE)
        memcpy(&bits, &(double){constant_as_double(value)}, sizeof(double));
    else
        bits = value.bits;
    return bits;
}

/* `name + 4` or `generic(name) + 4`. */
static void parse_address(struct initialiser *in, uint64_t offset, unsigned first_byte, uint64_t size_bytes)
{
    struct lexer *lexer = &in->parser->lexer;
    struct token name = lexer_take(lexer);
    bool is_generic = token_is(name, "generic") && lexer_accept(lexer, '(');
    if (is_generic)
        name = lexer_expect(lexer, TOKEN_WORD, "a name");
    struct ptx_operand target;
    if (!scope_resolve(in->parser, name, &target) || target.kind != PTX_SYMBOL)
        lexer_fail(lexer, "`%.*s` is not a variable or a function", token_shown(name), name.text);
    uint64_t addend = parse_offset(lexer);
    if (is_generic) {
        lexer_expect(lexer, ')', "`)`");
        addend += parse_offset(lexer);
    }
    if (size_bytes > sizeof addend)
        lexer_fail(lexer, "an address does not fill %u bytes", (unsigned)size_bytes);
    *LIST_PUSH(in->parser->arena, in->relocations) = (struct ptx_relocation){
        offset, target.variable, target.function, (int64_t)addend, (uint8_t)first_byte, (uint8_t)size_bytes};
    store(in, offset, 0);
}

/* After the `0xff00(` of a mask operator. */
static void parse_masked(struct initialiser *in, uint64_t offset, uint64_t mask)
{
    struct lexer *lexer = &in->parser->lexer;
    unsigned first_byte = mask ? __builtin_ctzll(mask) / 8 : 0;
    if (mask != (uint64_t)UINT8_MAX << 8 * first_byte)
        lexer_fail(lexer, "a mask must select one byte");
    if (lexer->token.kind == TOKEN_WORD)
        parse_address(in, offset, first_byte, 1);
    else
        store(in, offset, (parse_integer(lexer) & mask) >> 8 * first_byte);
    lexer_expect(lexer, ')', "`)`");
}

static void parse_element(struct initialiser *in, uint64_t offset)
{
    struct lexer *lexer = &in->parser->lexer;
    if (lexer->token.kind == TOKEN_WORD) {
        parse_address(in, offset, 0, in->element_bytes);
        return;
    }
    struct constant value = parse_constant(lexer);
    if (lexer_accept(lexer, '('))
        parse_masked(in, offset, value.bits);
    else
        store(in, offset, element_bits(in, value));
}

/* Takes elements of the form `123, `, of which a table such as cuRAND's has 100,000. Returns the new count. */
static uint64_t parse_plain_bytes(struct initialiser *in, uint64_t offset, uint64_t count, uint64_t room)
{
    struct lexer *lexer = &in->parser->lexer;
    const char *text = lexer->token.text;
    for (; count + 1 < room && lexer->token.kind == TOKEN_INTEGER; count++) {
        unsigned value = 0, digits = 0;
        for (; digits < 3 && text[digits] >= '0' && text[digits] <= '9'; digits++)
            value = 10 * value + (unsigned)(text[digits] - '0');
        if (!digits || (digits > 1 && *text == '0') || text[digits] != ',' || text[digits + 1] != ' ')
            break;
        store(in, offset + count, value);
        text += digits + 2;
    }
    if (text != lexer->token.text)
        lexer_seek(lexer, text, lexer->token.line);
    return count;
}

/* Returns the bytes that its elements cover. */
static uint64_t parse_level(struct initialiser *in, uint32_t level, uint64_t offset)
{
    struct lexer *lexer = &in->parser->lexer;
    if (level == in->declaration->dimension_count) {
        parse_element(in, offset);
        return in->element_bytes;
    }
    uint64_t stride = declared_bytes(in->parser, in->declaration, level + 1), count = 0;
    uint64_t room = in->declaration->dimensions[level];
    lexer_expect(lexer, '{', "`{`");
    for (bool more = lexer->token.kind != '}'; more; more = lexer_accept(lexer, ',')) {
        if (!stride || (room && count == room) || count * stride > PTX_MAX_TEXT_BYTES)
            lexer_fail(lexer, "an initialiser has too many elements");
        if (in->element_bytes == 1 && level + 1 == in->declaration->dimension_count && room <= PTX_MAX_TEXT_BYTES)
            count = parse_plain_bytes(in, offset, count, room);
        parse_level(in, level + 1, offset + count++ * stride);
    }
    lexer_expect(lexer, '}', "`}`");
    return count * stride;
}

void parse_initialiser(struct parser *parser, const struct declaration *declaration, struct ptx_variable *variable)
{
    if (declaration->type == PTX_OTHER_TYPE) { /* a sampler's settings */
        lexer_skip_block(&parser->lexer);
        return;
    }
    struct initialiser in = {.parser = parser,
                             .declaration = declaration,
                             .element_bytes = declared_bytes(parser, declaration, declaration->dimension_count)};
    uint64_t covered_bytes = parse_level(&in, 0, 0);
    if (!variable->size_bytes)
        variable->size_bytes = covered_bytes;
    variable->initial = arena_copy(parser->arena, in.bytes, in.length);
    variable->initial_bytes = in.length;
    variable->relocations = in.relocations.at;
    variable->relocation_count = in.relocations.count;
}

void ptx_initial_value(const struct ptx_variable *variable, uint8_t *out,
                       uint64_t (*address_of)(void *context, const struct ptx_variable *variable), void *context)
{
    if (variable->initial_bytes)
        memcpy(out, variable->initial, variable->initial_bytes);
    if (variable->size_bytes > variable->initial_bytes)
        memset(out + variable->initial_bytes, 0, variable->size_bytes - variable->initial_bytes);
    for (size_t i = 0; i < variable->relocation_count; i++) {
        const struct ptx_relocation *patch = &variable->relocations[i];
        uint64_t base = patch->variable ? address_of(context, patch->variable) : ptx_function_address(patch->function);
        uint64_t bits = (base + (uint64_t)patch->addend) >> 8 * patch->first_byte;
        memcpy(out + patch->offset, &bits, patch->size_bytes);
    }
}
