/* PTX's tokens, one at a time, and its constant expressions. Every failure leaves by longjmp. */
#ifndef ENGINE_FRONT_PTX_LEXER_H
#define ENGINE_FRONT_PTX_LEXER_H

#include <setjmp.h>
#include <string.h>

#include "engine/front/ptx/ptx.h"

/* Any other kind is the punctuation character itself. */
enum token_kind {
    TOKEN_END,
    TOKEN_WORD = 256, /* with its suffixes: `%tid.x`, `ld.shared::cta.f32` */
    TOKEN_DIRECTIVE,  /* `.reg` */
    TOKEN_INTEGER,
    TOKEN_UNSIGNED,
    TOKEN_SINGLE,
    TOKEN_DOUBLE,
    TOKEN_STRING,
};

struct token {
    int kind;
    uint32_t line;
    const char *text;
    size_t length;
    uint64_t bits; /* of a number */
};

/* What setjmp returns. An arena that escapes to the same place gives the first. */
enum { ESCAPE_NO_MEMORY = 1, ESCAPE_SYNTAX };

struct lexer {
    struct token token; /* the next one, not yet consumed */
    const char *cursor; /* just after it, in NUL-terminated text */
    uint32_t line, nesting;
    jmp_buf *escape;
    struct reason *why;
};

void lexer_seek(struct lexer *lexer, const char *text, uint32_t line);
/* Consumes the next token and returns it. */
struct token lexer_take(struct lexer *lexer);
struct token lexer_expect(struct lexer *lexer, int kind, const char *what);
uint32_t lexer_expect_u32(struct lexer *lexer);
/* Consumes a block from its `{` to the matching `}` without making tokens. Returns the end of the block. */
const char *lexer_skip_block(struct lexer *lexer);
/* Consumes all up to and including the next semicolon. */
void lexer_skip_statement(struct lexer *lexer);
/* These bracket every recursive step. */
void lexer_enter(struct lexer *lexer);
void lexer_leave(struct lexer *lexer);

_Noreturn void lexer_fail(struct lexer *lexer, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void lexer_unexpected(struct lexer *lexer, const char *wanted);
/* How much of a token a message quotes. */
int token_shown(struct token token);

static inline bool token_is(struct token token, const char *text)
{
    return token.length == strlen(text) && !memcmp(token.text, text, strlen(text));
}

static inline bool lexer_accept(struct lexer *lexer, int kind)
{
    if (lexer->token.kind != kind)
        return false;
    lexer_take(lexer);
    return true;
}

static inline bool lexer_accept_text(struct lexer *lexer, const char *text)
{
    return token_is(lexer->token, text) && lexer_accept(lexer, lexer->token.kind);
}

struct constant {
    enum token_kind kind; /* one of the four kinds of number */
    uint64_t bits;
};

struct constant parse_constant(struct lexer *lexer);
uint64_t parse_integer(struct lexer *lexer);
/* The `+ 4` or `- 4` that may follow a name, else 0. */
uint64_t parse_offset(struct lexer *lexer);
double constant_as_double(struct constant value);

#endif
