/* Source positions: .file, .loc, and the names of inlined functions in .debug_str (PTX ISA 11.5). */
#include "engine/front/ptx/parser.h"
#include "engine/front/ptx/source_file.h"

/* A label in .debug_str. Its bytes are decoded when a .loc first names it. */
struct debug_string {
    const char *data;
    uint32_t line;
    const char *text;
};

struct frame {
    struct ptx_location location;
    struct position position;
    uint32_t depth;
};

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

static char *unquote(struct parser *parser, struct token string)
{
    char *text = parser_keep(parser, string), *out = text;
    for (const char *at = string.text + 1, *end = string.text + string.length - 1; at < end; at++) {
        if (at[0] == '\\' && is_octal(at[1]) && is_octal(at[2]) && is_octal(at[3])) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            at += at[0] == '\\' && (at[1] == '\\' || at[1] == '"');
            *out++ = *at;
        }
    }
    *out = '\0';
    return text;
}

void parse_file(struct parser *parser, struct unit *unit)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t *number = ARENA_NEW(parser->arena, uint32_t, 1);
    *number = lexer_expect_u32(lexer);
    char *path = unquote(parser, lexer_expect(lexer, TOKEN_STRING, "a file's name"));
    if (lexer->token.kind == TOKEN_STRING) { /* LLVM may give the folder and the name apart */
        char *name = unquote(parser, lexer_take(lexer));
        path = name[0] == '/' ? name : arena_format(parser->arena, "%s/%s", path, name);
    }
    while (lexer_accept(lexer, ',')) /* its time and size */
        parse_integer(lexer);
    *names_slot(&unit->files, parser->arena, number, sizeof *number) = source_file_new(parser->arena, path);
}

static void add_debug_string(struct parser *parser, struct unit *unit, struct token label, const struct lexer *at)
{
    struct debug_string *string = ARENA_NEW(parser->arena, struct debug_string, 1);
    *string = (struct debug_string){.data = at->token.text, .line = at->token.line};
    *names_slot(&unit->debug_strings, parser->arena, label.text, label.length) = string;
}

void parse_section(struct parser *parser, struct unit *unit)
{
    struct lexer *lexer = &parser->lexer;
    struct token name = lexer_expect(lexer, TOKEN_DIRECTIVE, "a section's name");
    struct lexer inside = *lexer;
    const char *end = lexer_skip_block(lexer);
    const struct section section = {inside.cursor, inside.token.line};
    if (token_is(name, ".debug_abbrev"))
        unit->debug_abbrev = section;
    if (token_is(name, ".debug_info"))
        unit->debug_info = section;
    if (!token_is(name, ".debug_str"))
        return;
    lexer_take(&inside);
    add_debug_string(parser, unit, name, &inside);
    while (inside.token.text < end - 1) {
        if (inside.token.kind == TOKEN_WORD) {
            struct token label = lexer_take(&inside);
            lexer_expect(&inside, ':', "`:`");
            add_debug_string(parser, unit, label, &inside);
        } else { /* a line of data */
            lexer_seek(&inside, strchrnul(inside.cursor, '\n'), inside.token.line);
        }
    }
}

static const char *decode_string(struct parser *parser, const struct debug_string *string, uint64_t offset)
{
    struct lexer data = parser->lexer;
    LIST(char) text = {0};
    for (lexer_seek(&data, string->data, string->line); data.token.kind != '}' && data.token.kind != TOKEN_END;) {
        struct token token = lexer_take(&data);
        if (token.kind != TOKEN_INTEGER)
            continue;
        if (!token.bits && text.count >= offset)
            break;
        *LIST_PUSH(parser->scratch, text) = (char)token.bits;
    }
    return text.count > offset ? arena_string(parser->arena, text.at + offset, text.count - offset) : NULL;
}

/* NULL if the label leads nowhere: a missing name must not cost the check. */
static const char *parse_function_name(struct parser *parser)
{
    struct token label = lexer_take(&parser->lexer);
    uint64_t offset = parse_offset(&parser->lexer);
    struct debug_string *string = names_find(parser->unit->debug_strings, label.text, label.length);
    if (!string)
        return NULL;
    if (offset)
        return decode_string(parser, string, offset);
    if (!string->text)
        string->text = decode_string(parser, string, 0);
    return string->text;
}

struct ptx_location location_of(const struct unit *unit, struct position position)
{
    const struct source_file *file = names_find(unit->files, &position.file, sizeof position.file);
    return (struct ptx_location){file ? file->path : "", position.line, position.column,
                                 .in_library = file && file->is_library};
}

static struct frame *new_frame(struct parser *parser, struct position position)
{
    struct frame *frame = ARENA_NEW(parser->arena, struct frame, 1);
    frame->location = location_of(parser->unit, position);
    frame->position = position;
    return frame;
}

static struct position parse_position(struct lexer *lexer)
{
    struct position position;
    position.file = lexer_expect_u32(lexer);
    position.line = lexer_expect_u32(lexer);
    position.column = lexer_expect_u32(lexer);
    return position;
}

/* `inlined_at` gives only a position. It means the latest .loc there, which holds the rest of the chain. */
static void parse_inlined_at(struct parser *parser, struct frame *frame)
{
    struct position position = parse_position(&parser->lexer);
    const struct frame *caller = names_find(parser->locations, &position, sizeof position);
    if (!caller || caller->depth + 1 >= PTX_MAX_INLINE_DEPTH)
        caller = new_frame(parser, position);
    frame->location.inlined_at = &caller->location;
    frame->depth = caller->depth + 1;
}

void parse_loc(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct frame *frame = new_frame(parser, parse_position(lexer));
    while (lexer_accept(lexer, ',')) {
        if (lexer_accept_text(lexer, "function_name"))
            frame->location.function = parse_function_name(parser);
        else if (lexer_accept_text(lexer, "inlined_at"))
            parse_inlined_at(parser, frame);
        else
            lexer_unexpected(lexer, "`function_name` or `inlined_at`");
    }
    *names_slot(&parser->locations, parser->scratch, &frame->position, sizeof frame->position) = frame;
    /* Line 0 marks code that the compiler moved or merged. The line before it is the best guess there is. */
    if (frame->location.line && frame->location.file[0])
        parser->location = &frame->location;
}
