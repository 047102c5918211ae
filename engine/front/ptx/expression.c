/* Constant expressions, with C's precedence and the types of PTX ISA 4.5.5. */
#include "engine/front/ptx/lexer.h"

/* clang-format off */
enum binary_op {
    OR_ELSE, AND_THEN, SHIFT_LEFT, SHIFT_RIGHT, EQUAL, UNEQUAL, AT_MOST, AT_LEAST,
    LESS, GREATER, BIT_OR, BIT_XOR, BIT_AND, PLUS, MINUS, TIMES, DIVIDE, REMAINDER, NO_OP,
};

/* Longer spellings come first. */
static const struct {
    char text[3];
    int precedence;
} operators[] = {
    [OR_ELSE] = {"||", 1}, [AND_THEN] = {"&&", 2}, [SHIFT_LEFT] = {"<<", 8}, [SHIFT_RIGHT] = {">>", 8},
    [EQUAL] = {"==", 6}, [UNEQUAL] = {"!=", 6}, [AT_MOST] = {"<=", 7}, [AT_LEAST] = {">=", 7},
    [LESS] = {"<", 7}, [GREATER] = {">", 7}, [BIT_OR] = {"|", 3}, [BIT_XOR] = {"^", 4}, [BIT_AND] = {"&", 5},
    [PLUS] = {"+", 9}, [MINUS] = {"-", 9}, [TIMES] = {"*", 10}, [DIVIDE] = {"/", 10}, [REMAINDER] = {"%", 10},
};
/* clang-format on */

static bool is_float(struct constant value)
{
    return value.kind == TOKEN_SINGLE || value.kind == TOKEN_DOUBLE;
}

static struct constant truth(bool value)
{
    return (struct constant){TOKEN_INTEGER, value};
}

static struct constant real(double value)
{
    struct constant result = {.kind = TOKEN_DOUBLE};
    memcpy(&result.bits, &value, sizeof value);
    return result;
}

double constant_as_double(struct constant value)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } view = {value.bits};
    if (is_float(value))
        return value.kind == TOKEN_SINGLE ? view.narrow : view.wide;
    return value.kind == TOKEN_UNSIGNED ? (double)value.bits : (double)(int64_t)value.bits;
}

static uint64_t integer_of(struct lexer *lexer, struct constant value)
{
    if (is_float(value))
        lexer_fail(lexer, "expected an integer, found a floating-point number");
    return value.bits;
}

static bool is_less(struct constant a, struct constant b)
{
    if (is_float(a) || is_float(b))
        return constant_as_double(a) < constant_as_double(b);
    return a.kind == TOKEN_UNSIGNED || b.kind == TOKEN_UNSIGNED ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
}

static bool is_equal(struct constant a, struct constant b)
{
    return is_float(a) || is_float(b) ? constant_as_double(a) == constant_as_double(b) : a.bits == b.bits;
}

static struct constant apply_to_floats(struct lexer *lexer, enum binary_op op, double a, double b)
{
    switch (op) {
    case PLUS:
        return real(a + b);
    case MINUS:
        return real(a - b);
    case TIMES:
        return real(a * b);
    case DIVIDE:
        return real(a / b);
    default:
        lexer_fail(lexer, "`%s` needs integers", operators[op].text);
    }
}

static struct constant apply_to_integers(struct lexer *lexer, enum binary_op op, struct constant a, struct constant b)
{
    enum token_kind kind = a.kind == TOKEN_UNSIGNED ? a.kind : b.kind;
    uint64_t x = a.bits, y = b.bits;
    if ((op == DIVIDE || op == REMAINDER) && !y)
        lexer_fail(lexer, "division by zero");
    switch (op) {
    case OR_ELSE:
        return truth(x || y);
    case AND_THEN:
        return truth(x && y);
    case SHIFT_LEFT:
        return (struct constant){a.kind, x << y % 64};
    case SHIFT_RIGHT:
        return (struct constant){a.kind, a.kind == TOKEN_UNSIGNED ? x >> y % 64 : (uint64_t)((int64_t)x >> y % 64)};
    case BIT_OR:
        return (struct constant){kind, x | y};
    case BIT_XOR:
        return (struct constant){kind, x ^ y};
    case BIT_AND:
        return (struct constant){kind, x & y};
    case PLUS:
        return (struct constant){kind, x + y};
    case MINUS:
        return (struct constant){kind, x - y};
    case TIMES:
        return (struct constant){kind, x * y};
    case DIVIDE:
        if (kind == TOKEN_UNSIGNED)
            return (struct constant){kind, x / y};
        return (struct constant){kind, y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y)};
    default:
        return (struct constant){TOKEN_INTEGER, x % y};
    }
}

static struct constant apply(struct lexer *lexer, enum binary_op op, struct constant a, struct constant b)
{
    if (op == EQUAL || op == UNEQUAL)
        return truth(is_equal(a, b) == (op == EQUAL));
    if (op == LESS || op == AT_MOST)
        return truth(is_less(a, b) || (op == AT_MOST && is_equal(a, b)));
    if (op == GREATER || op == AT_LEAST)
        return truth(is_less(b, a) || (op == AT_LEAST && is_equal(a, b)));
    if (is_float(a) || is_float(b))
        return apply_to_floats(lexer, op, constant_as_double(a), constant_as_double(b));
    return apply_to_integers(lexer, op, a, b);
}

static struct constant negated(struct constant value)
{
    if (is_float(value))
        value.bits ^= UINT64_C(1) << (value.kind == TOKEN_SINGLE ? 31 : 63);
    else
        value.bits = -value.bits;
    return value;
}

static struct constant parse_unary(struct lexer *lexer);

/* After `(`: a cast and its operand, or an inner expression. */
static struct constant parse_bracketed(struct lexer *lexer)
{
    bool to_unsigned = lexer_accept_text(lexer, ".u64");
    if (to_unsigned || lexer_accept_text(lexer, ".s64")) {
        lexer_expect(lexer, ')', "`)`");
        return (struct constant){to_unsigned ? TOKEN_UNSIGNED : TOKEN_INTEGER, integer_of(lexer, parse_unary(lexer))};
    }
    struct constant value = parse_constant(lexer);
    lexer_expect(lexer, ')', "`)`");
    return value;
}

static struct constant parse_unary(struct lexer *lexer)
{
    int kind = lexer->token.kind;
    if (kind >= TOKEN_INTEGER && kind <= TOKEN_DOUBLE)
        return (struct constant){kind, lexer_take(lexer).bits};
    struct constant value;
    lexer_enter(lexer);
    if (lexer_accept(lexer, '('))
        value = parse_bracketed(lexer);
    else if (lexer_accept(lexer, '+'))
        value = parse_unary(lexer);
    else if (lexer_accept(lexer, '-'))
        value = negated(parse_unary(lexer));
    else if (lexer_accept(lexer, '!'))
        value = truth(!integer_of(lexer, parse_unary(lexer)));
    else if (lexer_accept(lexer, '~'))
        value = (struct constant){TOKEN_UNSIGNED, ~integer_of(lexer, parse_unary(lexer))};
    else
        lexer_unexpected(lexer, "a value");
    lexer_leave(lexer);
    return value;
}

static enum binary_op next_operator(const struct lexer *lexer)
{
    const char *at = lexer->token.text;
    if (*at == ',' || *at == ';' || *at == ']')
        return NO_OP;
    enum binary_op op = 0;
    while (op < NO_OP && (operators[op].text[0] != at[0] || (operators[op].text[1] && operators[op].text[1] != at[1])))
        op++;
    return op;
}

static struct constant parse_binary(struct lexer *lexer, struct constant left, int weakest)
{
    for (enum binary_op op; (op = next_operator(lexer)) != NO_OP && operators[op].precedence >= weakest;) {
        lexer_seek(lexer, lexer->token.text + strlen(operators[op].text), lexer->token.line);
        struct constant right = parse_binary(lexer, parse_unary(lexer), operators[op].precedence + 1);
        left = apply(lexer, op, left, right);
    }
    return left;
}

struct constant parse_constant(struct lexer *lexer)
{
    struct constant value = parse_binary(lexer, parse_unary(lexer), 0);
    if (!lexer_accept(lexer, '?'))
        return value;
    lexer_enter(lexer);
    struct constant if_true = parse_constant(lexer);
    lexer_expect(lexer, ':', "`:`");
    struct constant if_false = parse_constant(lexer);
    lexer_leave(lexer);
    return integer_of(lexer, value) ? if_true : if_false;
}

uint64_t parse_integer(struct lexer *lexer)
{
    return integer_of(lexer, parse_constant(lexer));
}

uint64_t parse_offset(struct lexer *lexer)
{
    return lexer_accept(lexer, '+') || lexer->token.kind == '-' ? parse_integer(lexer) : 0;
}
