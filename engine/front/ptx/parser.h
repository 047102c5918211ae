/* What the files of the parser share. Nothing outside engine/front/ptx includes this. */
#ifndef ENGINE_FRONT_PTX_PARSER_H
#define ENGINE_FRONT_PTX_PARSER_H

#include <pthread.h>

#include "engine/front/ptx/lexer.h"
#include "engine/front/ptx/names.h"

/* Where the contents of a .section start, or NULL. */
struct section {
    const char *data;
    uint32_t line;
};

/* One text of a module. */
struct unit {
    struct ptx_source source;
    uint32_t first_order;                    /* a variable's `order` is this plus its offset in the text */
    struct names *symbols;                   /* struct symbol */
    struct names *files;                     /* a path for each uint32_t */
    struct names *debug_strings;             /* by label */
    struct section debug_abbrev, debug_info; /* until they have been read */
    struct names *call_boundaries;           /* by label */
};

/* A name at file scope: a variable or a function. */
struct symbol {
    struct ptx_variable *variable;
    struct function *function;
    bool is_weak;
};

struct function {
    struct ptx_function public;
    struct function *alias_of;
    /* Its text, from just after .entry or .func. */
    struct unit *unit;
    const char *start, *end;
    uint32_t line;
    /* Once it was asked for, one of these is set. */
    const struct ptx_body *body;
    const char *failure;
};

struct ptx_module {
    pthread_mutex_t lock; /* guards the arena and the functions' bodies */
    struct arena arena;
    struct ptx_target target;
    struct digest digest;
    LIST(struct function *) functions;
    LIST(struct ptx_variable *) variables;
    struct names *linked;            /* struct symbol, for names that units share */
    struct names *functions_by_name; /* struct function */
};

struct scope {
    struct scope *outer;
    uint32_t depth;
    uint32_t family_depth; /* of the innermost scope, from this one outwards, that declares a `%r<n>` */
    size_t first_jump;
    bool closed;
};

/* The state of one pass over a unit's top level or over one function. */
struct parser {
    struct lexer lexer;
    struct ptx_module *module;
    struct arena *arena;   /* the module's */
    struct arena *scratch; /* released after the pass */
    const struct unit *unit;

    /* The rest serves functions only. */
    const struct ptx_function *function;
    struct scope *scope;
    struct names *bindings, *families, *labels, *mnemonics, *locations;
    LIST(struct ptx_operand *) jumps;  /* labels that are not yet resolved */
    LIST(struct ptx_operand) operands; /* a stack of the lists being parsed */
    LIST(enum ptx_type) register_types;
    LIST(const struct ptx_variable *) variables;
    uint32_t mnemonic_count;
    const struct ptx_location *location, *called_location; /* of the last .loc; and within `inlined_call` */
    const struct inlined_call *inlined_call;
};

static inline char *parser_keep(struct parser *parser, struct token token)
{
    return arena_string(parser->arena, token.text, token.length);
}

/* Runs `pass`; false, with `why` set, if it fails. */
bool parser_run(struct ptx_module *module, void (*pass)(struct parser *, void *), void *context, struct reason *why);

/* index.c */
void index_unit(struct parser *parser, struct unit *unit);

/* declaration.c */
enum { MAX_DIMENSIONS = 16 };

struct declaration {
    bool is_register, is_extern, is_managed;
    enum ptx_space space;
    enum ptx_type type;
    uint32_t align, lanes;
    /* These change with each name of `a, b[4], c<2>`. A vector's lanes are the last dimension. */
    struct token name;
    uint32_t family_size; /* of `%r<n>`, else 0 */
    uint64_t dimensions[MAX_DIMENSIONS + 1];
    uint32_t dimension_count;
};

bool starts_declaration(struct token token);
void parse_specifiers(struct parser *parser, struct declaration *declaration);
void parse_declarator(struct parser *parser, struct declaration *declaration);
struct ptx_variable declared_variable(struct parser *parser, const struct declaration *declaration);
/* Bytes of one element of dimension `level - 1`; of the whole variable for level 0. */
uint64_t declared_bytes(struct parser *parser, const struct declaration *declaration, uint32_t level);

/* initialiser.c */
void parse_initialiser(struct parser *parser, const struct declaration *declaration, struct ptx_variable *variable);

/* scope.c */
void scope_open(struct parser *parser);
void scope_close(struct parser *parser);
/* Returns the variable that it made, or NULL for a register or a family. */
struct ptx_variable *scope_declare(struct parser *parser, const struct declaration *declaration);
void scope_define_label(struct parser *parser, struct token name, struct ptx_operand meaning);
/* A register, a lane of one, a variable or a function. False if nothing of that name is in sight. */
bool scope_resolve(struct parser *parser, struct token name, struct ptx_operand *operand);
/* A use of a label. Until its scope closes it holds the name, the name's length in `bits` and its line in `index`. */
static inline struct ptx_operand label_use(struct token name)
{
    return (struct ptx_operand){.kind = PTX_LABEL, .name = name.text, .bits = name.length, .index = name.line};
}

static inline void parser_push(struct parser *parser, struct ptx_operand operand)
{
    if (parser->operands.count < parser->operands.capacity)
        parser->operands.at[parser->operands.count++] = operand;
    else
        *LIST_PUSH(parser->scratch, parser->operands) = operand;
}

/* Moves the operands from `first` on off the parser's stack, and sees to it that labels among them get resolved. */
const struct ptx_operand *scope_keep_operands(struct parser *parser, size_t first, uint32_t *count);

/* instruction.c */
/* `word` is the start of the mnemonic, already consumed. */
void parse_instruction(struct parser *parser, struct token word, struct ptx_insn *insn);
const struct ptx_operand *parse_guard(struct parser *parser);

/* body.c */
const struct ptx_body *parse_body(struct parser *parser, const struct function *function);

/* location.c */
struct position {
    uint32_t file, line, column;
};

struct ptx_location location_of(const struct unit *unit, struct position position);
/* Each starts after its directive. */
void parse_file(struct parser *parser, struct unit *unit);
void parse_section(struct parser *parser, struct unit *unit);
void parse_loc(struct parser *parser);

/* inlined_calls.c */
/* A pass over a unit that has both of the sections. */
void read_inlined_calls(struct parser *parser, void *context);
void pass_label(struct parser *parser, struct token label);
/* That of the next instruction. */
const struct ptx_location *location_in_hand(struct parser *parser);

#endif
