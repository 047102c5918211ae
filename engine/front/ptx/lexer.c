#include "engine/front/ptx/lexer.h"

#include <locale.h>
#include <stdlib.h>

enum { SHOWN_TOKEN_BYTES = 60, SINGLE_DIGITS = 8, DOUBLE_DIGITS = 16, NOT_A_DIGIT = 99, WARP_SIZE = 32 };

int token_shown(struct token token)
{
    int length = 0;
    while ((size_t)length < token.length && length < SHOWN_TOKEN_BYTES && token.text[length] >= ' ' &&
           token.text[length] <= '~')
        length++;
    return length;
}

void lexer_fail(struct lexer *lexer, const char *format, ...)
{
    struct reason detail;
    FORMAT_ARGUMENTS(detail.text, format);
    reason_set(lexer->why, "cannot parse the PTX at line %u: %s", lexer->token.line, detail.text);
    longjmp(*lexer->escape, ESCAPE_SYNTAX);
}

void lexer_unexpected(struct lexer *lexer, const char *wanted)
{
    struct token found = lexer->token;
    if (found.kind == TOKEN_END)
        lexer_fail(lexer, "expected %s, but the text ends", wanted);
    if (!token_shown(found))
        lexer_fail(lexer, "expected %s, found the byte 0x%02x", wanted, (unsigned char)found.text[0]);
    lexer_fail(lexer, "expected %s, found `%.*s`", wanted, token_shown(found), found.text);
}

/* <ctype.h> and strtod would follow the host's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char lower_case(char c)
{
    return (char)(c | ('a' - 'A'));
}

static bool is_name_character(char c)
{
    return (lower_case(c) >= 'a' && lower_case(c) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static unsigned digit_value(char c)
{
    if (is_digit(c))
        return c - '0';
    return lower_case(c) >= 'a' && lower_case(c) <= 'f' ? lower_case(c) - 'a' + 10 : NOT_A_DIGIT;
}

static uint32_t count_lines(const char *from, const char *to)
{
    uint32_t lines = 0;
    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

/* `at` itself if no comment starts there. A preprocessor's line marker counts as one. */
static const char *comment_end(struct lexer *lexer, const char *at)
{
    if (at[0] == '#' || (at[0] == '/' && at[1] == '/'))
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    for (at += 2; at[0] != '*' || at[1] != '/'; at++)
        if (!*at)
            lexer_fail(lexer, "a comment is never closed");
    return at + 2;
}

static const char *string_end(struct lexer *lexer, const char *at)
{
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if (!*at || *at == '\n')
            lexer_fail(lexer, "a string is never closed");
    }
    return at + 1;
}

static const char *skip_space(struct lexer *lexer, const char *at)
{
    for (;;) {
        for (; *at == ' ' || (*at >= '\t' && *at <= '\r'); at++)
            lexer->line += *at == '\n';
        lexer->token.line = lexer->line;
        const char *end = comment_end(lexer, at);
        if (end == at)
            return at;
        lexer->line += count_lines(at, end);
        at = end;
    }
}

static const char *name_end(const char *at, bool with_suffixes)
{
    for (at++;; at++) {
        while (is_name_character(*at))
            at++;
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (!with_suffixes || at[0] != '.' || !is_name_character(at[1]))
            return at;
    }
}

static const char *scan_digits(struct lexer *lexer, const char *at, unsigned base)
{
    uint64_t value = 0;
    for (; digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit_value(*at), &value))
            lexer_fail(lexer, "a number does not fit in 64 bits");
    lexer->token.bits = value;
    return at;
}

static const char *scan_exact_float(struct lexer *lexer, const char *at, enum token_kind kind, int digits)
{
    const char *end = scan_digits(lexer, at, 16);
    if (end - at != digits)
        lexer_fail(lexer, "a hexadecimal float needs %d digits", digits);
    lexer->token.kind = kind;
    return end;
}

static const char *scan_decimal_float(struct lexer *lexer, const char *at)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        longjmp(*lexer->escape, ESCAPE_NO_MEMORY);
    char *end;
    double value = strtod_l(at, &end, plain);
    freelocale(plain);
    memcpy(&lexer->token.bits, &value, sizeof value);
    lexer->token.kind = TOKEN_DOUBLE;
    return end;
}

static const char *scan_number(struct lexer *lexer, const char *at)
{
    int prefix = at[0] == '0' ? lower_case(at[1]) : 0;
    if (prefix == 'f')
        return scan_exact_float(lexer, at + 2, TOKEN_SINGLE, SINGLE_DIGITS);
    if (prefix == 'd')
        return scan_exact_float(lexer, at + 2, TOKEN_DOUBLE, DOUBLE_DIGITS);
    const char *end = at;
    while (is_digit(*end))
        end++;
    if (*end == '.' || lower_case(*end) == 'e')
        return scan_decimal_float(lexer, at);
    if (prefix == 'x' || prefix == 'b')
        end = scan_digits(lexer, at + 2, prefix == 'x' ? 16 : 2);
    else
        end = scan_digits(lexer, at, at[0] == '0' ? 8 : 10);
    lexer->token.kind = *end == 'U' || lexer->token.bits > INT64_MAX ? TOKEN_UNSIGNED : TOKEN_INTEGER;
    return end + (*end == 'U');
}

static void scan(struct lexer *lexer)
{
    struct token *token = &lexer->token;
    const char *at = skip_space(lexer, lexer->cursor), *end;
    if (is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]))) {
        end = scan_number(lexer, at);
    } else if (is_name_character(at[0]) || (at[0] == '%' && is_name_character(at[1]))) {
        token->kind = TOKEN_WORD;
        end = name_end(at, true);
    } else if (at[0] == '.' && is_name_character(at[1])) {
        token->kind = TOKEN_DIRECTIVE;
        end = name_end(at, false);
    } else if (at[0] == '"') {
        token->kind = TOKEN_STRING;
        end = string_end(lexer, at);
    } else {
        token->kind = (unsigned char)at[0];
        end = at + (at[0] != '\0');
    }
    token->text = at;
    token->length = (size_t)(end - at);
    lexer->cursor = end;
    if (token_is(*token, "WARP_SZ")) {
        token->kind = TOKEN_INTEGER;
        token->bits = WARP_SIZE;
    }
}

void lexer_seek(struct lexer *lexer, const char *text, uint32_t line)
{
    lexer->cursor = text;
    lexer->line = line;
    scan(lexer);
}

struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->token;
    scan(lexer);
    return taken;
}

struct token lexer_expect(struct lexer *lexer, int kind, const char *what)
{
    if (lexer->token.kind != kind)
        lexer_unexpected(lexer, what);
    return lexer_take(lexer);
}

uint32_t lexer_expect_u32(struct lexer *lexer)
{
    if ((lexer->token.kind != TOKEN_INTEGER && lexer->token.kind != TOKEN_UNSIGNED) || lexer->token.bits > UINT32_MAX)
        lexer_unexpected(lexer, "a 32-bit number");
    return (uint32_t)lexer_take(lexer).bits;
}

const char *lexer_skip_block(struct lexer *lexer)
{
    if (lexer->token.kind != '{')
        lexer_unexpected(lexer, "`{`");
    const char *at = lexer->cursor;
    for (size_t depth = 1; depth;) {
        at += strcspn(at, "{}/\"");
        if (!*at)
            lexer_fail(lexer, "this `{` is never closed; is the text cut short?");
        depth += (*at == '{') - (*at == '}');
        const char *end = *at == '"' ? string_end(lexer, at) : comment_end(lexer, at);
        at = end == at ? at + 1 : end;
    }
    lexer_seek(lexer, at, lexer->line + count_lines(lexer->cursor, at));
    return at;
}

void lexer_skip_statement(struct lexer *lexer)
{
    while (lexer->token.kind != ';' && lexer->token.kind != TOKEN_END)
        scan(lexer);
    lexer_expect(lexer, ';', "`;`");
}

void lexer_enter(struct lexer *lexer)
{
    if (++lexer->nesting > PTX_MAX_NESTING)
        lexer_fail(lexer, "nesting is deeper than the limit of %d", PTX_MAX_NESTING);
}

void lexer_leave(struct lexer *lexer)
{
    lexer->nesting--;
}
