/*
 * A -G build gives no `inlined_at` in its .loc directives. What it has inlined, and from where, is told only by the
 * DWARF in .debug_info, as ranges between labels (DWARF 2, sections 3.3.8 and 7.5).
 */
#include "engine/front/ptx/parser.h"

#include <dwarf.h>

/* The bytes of a section, from its data directives. Those of a label are zeros. */
struct section_reader {
    struct lexer *lexer;
    unsigned width, left; /* in bytes, of the last operand */
    struct token operand;
    uint64_t offset;
    unsigned address_bytes;
};

struct attribute {
    uint64_t name, form;
};

struct abbreviation {
    uint64_t code, tag;
    bool has_children;
    LIST(struct attribute) attributes;
};

struct inlined_call {
    struct ptx_location place;
    const struct inlined_call *outer;
    uint32_t depth;
};

/* Of the calls at one label: the outermost that ends there, and the innermost that begins. */
struct boundary {
    const struct inlined_call *ends, *begins;
};

static void take_operand(struct section_reader *reader)
{
    struct lexer *lexer = reader->lexer;
    if (!lexer_accept(lexer, ',')) {
        const struct token word = lexer_expect(lexer, TOKEN_DIRECTIVE, "data");
        reader->width = token_is(word, ".b8") ? 1 : token_is(word, ".b16") ? 2 : token_is(word, ".b32") ? 4 : 8;
    }
    reader->left = reader->width;
    reader->operand = lexer->token;
    if (lexer_accept(lexer, TOKEN_WORD) || lexer_accept(lexer, TOKEN_DIRECTIVE)) {
        reader->operand.bits = 0;
        parse_offset(lexer);
    } else {
        reader->operand.bits = parse_integer(lexer);
    }
}

static uint64_t read_fixed(struct section_reader *reader, unsigned size_bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size_bytes; i++, reader->offset++) {
        if (!reader->left)
            take_operand(reader);
        const uint8_t byte = (uint8_t)(reader->operand.bits >> 8 * (reader->width - reader->left--));
        value |= (uint64_t)byte << 8 * i % 64;
    }
    return value;
}

static uint64_t read_leb128(struct section_reader *reader)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80; shift += 7) {
        byte = read_fixed(reader, 1);
        value |= (byte & 0x7f) << shift % 64;
    }
    return value;
}

static uint64_t skip_block(struct section_reader *reader, uint64_t size_bytes)
{
    while (size_bytes--)
        read_fixed(reader, 1);
    return 0;
}

static uint64_t read_form(struct section_reader *reader, uint64_t form)
{
    switch (form) {
    case DW_FORM_addr:
    case DW_FORM_ref_addr:
        return read_fixed(reader, reader->address_bytes);
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
        return read_fixed(reader, 1);
    case DW_FORM_data2:
    case DW_FORM_ref2:
        return read_fixed(reader, 2);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_strp:
        return read_fixed(reader, 4);
    case DW_FORM_data8:
    case DW_FORM_ref8:
        return read_fixed(reader, 8);
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
        return read_leb128(reader);
    case DW_FORM_block1:
        return skip_block(reader, read_fixed(reader, 1));
    case DW_FORM_block2:
        return skip_block(reader, read_fixed(reader, 2));
    case DW_FORM_block4:
        return skip_block(reader, read_fixed(reader, 4));
    case DW_FORM_block:
        return skip_block(reader, read_leb128(reader));
    case DW_FORM_string:
        while (read_fixed(reader, 1))
            ;
        return 0;
    default:
        lexer_fail(reader->lexer, "an attribute's form is not of DWARF 2");
    }
}

static struct section_reader open_section(struct parser *parser, struct section section)
{
    lexer_seek(&parser->lexer, section.data, section.line);
    return (struct section_reader){.lexer = &parser->lexer, .width = 1};
}

static struct names *read_abbreviations(struct parser *parser, struct section section)
{
    struct section_reader reader = open_section(parser, section);
    struct names *by_code = NULL;
    for (uint64_t code; (code = read_leb128(&reader));) {
        struct abbreviation *abbreviation = ARENA_NEW(parser->scratch, struct abbreviation, 1);
        abbreviation->code = code;
        abbreviation->tag = read_leb128(&reader);
        abbreviation->has_children = read_fixed(&reader, 1);
        for (struct attribute attribute; attribute.name = read_leb128(&reader), attribute.form = read_leb128(&reader);)
            *LIST_PUSH(parser->scratch, abbreviation->attributes) = attribute;
        *names_slot(&by_code, parser->scratch, &abbreviation->code, sizeof code) = abbreviation;
    }
    return by_code;
}

static struct boundary *boundary_at(struct parser *parser, struct unit *unit, struct token label)
{
    void **slot = names_slot(&unit->call_boundaries, parser->arena, label.text, label.length);
    return *slot ? *slot : (*slot = ARENA_NEW(parser->arena, struct boundary, 1));
}

/* Reads an entry's attributes, and returns the call in which its children lie. */
static const struct inlined_call *read_entry(struct parser *parser, struct unit *unit, struct section_reader *reader,
                                             const struct abbreviation *abbreviation, const struct inlined_call *outer)
{
    struct token low = {0}, high = {0};
    struct position position = {0};
    for (size_t i = 0; i < abbreviation->attributes.count; i++) {
        const struct attribute attribute = abbreviation->attributes.at[i];
        const uint32_t value = (uint32_t)read_form(reader, attribute.form);
        low = attribute.name == DW_AT_low_pc ? reader->operand : low;
        high = attribute.name == DW_AT_high_pc ? reader->operand : high;
        position.file = attribute.name == DW_AT_call_file ? value : position.file;
        position.line = attribute.name == DW_AT_call_line ? value : position.line;
        position.column = attribute.name == DW_AT_call_column ? value : position.column;
    }
    if (abbreviation->tag != DW_TAG_inlined_subroutine || low.kind != TOKEN_WORD || high.kind != TOKEN_WORD ||
        (outer && outer->depth + 2 >= PTX_MAX_INLINE_DEPTH))
        return outer;
    struct boundary *first = boundary_at(parser, unit, low), *last = boundary_at(parser, unit, high);
    if (first == last)
        return outer;
    struct inlined_call *call = ARENA_NEW(parser->arena, struct inlined_call, 1);
    *call = (struct inlined_call){location_of(unit, position), outer, outer ? outer->depth + 1 : 0};
    call->place.inlined_at = outer ? &outer->place : NULL;
    first->begins = call;
    last->ends = last->ends ? last->ends : call;
    return call;
}

void read_inlined_calls(struct parser *parser, void *context)
{
    struct unit *unit = context;
    const struct names *abbreviations = read_abbreviations(parser, unit->debug_abbrev);
    struct section_reader reader = open_section(parser, unit->debug_info);
    const uint64_t end = read_fixed(&reader, 4) + 4;
    read_fixed(&reader, 2 + 4); /* the version, and where its abbreviations start */
    reader.address_bytes = (unsigned)read_fixed(&reader, 1);
    LIST(const struct inlined_call *) open = {0}; /* for each entry whose children are being read */
    while (reader.offset < end) {
        const uint64_t code = read_leb128(&reader);
        const struct abbreviation *abbreviation = names_find(abbreviations, &code, sizeof code);
        if (!code && open.count) {
            open.count--;
            continue;
        }
        if (!abbreviation)
            return;
        const struct inlined_call *call =
            read_entry(parser, unit, &reader, abbreviation, open.count ? open.at[open.count - 1] : NULL);
        if (abbreviation->has_children)
            *LIST_PUSH(parser->scratch, open) = call;
    }
}

void pass_label(struct parser *parser, struct token label)
{
    const struct boundary *boundary = names_find(parser->unit->call_boundaries, label.text, label.length);
    if (boundary)
        parser->inlined_call = boundary->begins ? boundary->begins : boundary->ends->outer;
}

const struct ptx_location *location_in_hand(struct parser *parser)
{
    const struct ptx_location *own = parser->location, *last = parser->called_location;
    if (!own || own->inlined_at || !parser->inlined_call)
        return own;
    if (!last || last->inlined_at != &parser->inlined_call->place || last->file != own->file ||
        last->line != own->line || last->column != own->column) {
        struct ptx_location *called = arena_copy(parser->arena, own, sizeof *own);
        called->inlined_at = &parser->inlined_call->place;
        parser->called_location = called;
    }
    return parser->called_location;
}
