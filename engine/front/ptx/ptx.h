/*
 * PTX as a syntax tree. Opening a module only indexes its top level; a function's body is parsed when it is first
 * asked for. The parser accepts any mnemonic: what an instruction means is decided in engine/ir.
 * Everything here lives as long as its module, and may be used from many threads.
 */
#ifndef ENGINE_FRONT_PTX_PTX_H
#define ENGINE_FRONT_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/digest.h"
#include "base/reason.h"

/* clang-format off */
enum ptx_type {
    PTX_NO_TYPE, PTX_PRED,
    PTX_B1, PTX_B8, PTX_B16, PTX_B32, PTX_B64, PTX_B128,
    PTX_U4, PTX_U8, PTX_U16, PTX_U32, PTX_U64, PTX_U16X2,
    PTX_S4, PTX_S8, PTX_S16, PTX_S32, PTX_S64, PTX_S16X2,
    PTX_F16, PTX_F16X2, PTX_BF16, PTX_BF16X2, PTX_TF32, PTX_F32, PTX_F64,
    PTX_F32X2, PTX_E4M3, PTX_E5M2, PTX_E4M3X2, PTX_E5M2X2,
    PTX_E2M1, PTX_E2M3, PTX_E3M2, PTX_E2M1X2, PTX_E2M3X2, PTX_E3M2X2, PTX_UE8M0, PTX_UE8M0X2, PTX_UE4M3,
    PTX_PADDED_E2M1, /* in the middle of a byte. It has no name: the kind of an mma implies it */
    PTX_OTHER_TYPE,  /* opaque types such as .texref, and formats that are not modelled */
};
/* clang-format on */

enum ptx_type ptx_type_named(const char *name, size_t length); /* "u32"; PTX_NO_TYPE if it names none */
unsigned ptx_type_bits(enum ptx_type type);
bool ptx_type_is_signed(enum ptx_type type); /* the .s types */
bool ptx_type_is_float(enum ptx_type type);

enum ptx_space { PTX_GENERIC, PTX_GLOBAL, PTX_SHARED, PTX_LOCAL, PTX_CONST, PTX_PARAM };

struct ptx_function;

/* An address that an initialiser asks for: 8 bytes, or with the mask() operator one byte of it. */
struct ptx_relocation {
    uint64_t offset;
    const struct ptx_variable *variable; /* or */
    const struct ptx_function *function;
    int64_t addend;
    uint8_t first_byte, size_bytes;
};

struct ptx_variable {
    const char *name;
    enum ptx_space space;
    enum ptx_type type;
    uint64_t size_bytes; /* 0 for dynamic shared memory */
    uint32_t align;      /* as declared, else the type's own */
    uint32_t order;      /* rises in order of declaration, within a module */
    bool is_extern;      /* declared here and defined nowhere in the module */
    bool is_managed;
    bool is_visible;                  /* to other units */
    const struct ptx_function *owner; /* NULL at file scope */
    uint32_t param_offset;            /* a kernel's parameter: its place in the argument buffer */
    const uint8_t *initial;           /* the first initial_bytes; the rest is zero */
    uint64_t initial_bytes;
    const struct ptx_relocation *relocations;
    size_t relocation_count;
};

/* A place in the source, from .loc or from a cubin's line table. */
struct ptx_location {
    const char *file;
    uint32_t line, column;
    const char *function;                  /* mangled name of the inlined function that this lies in, or NULL */
    const struct ptx_location *inlined_at; /* its call, or NULL; the chain always ends */
    bool in_library;                       /* the file is a header of the toolkit, CUTLASS or Triton */
};

/* `ld.shared::cta.v2.f32`. Instructions of one function that are spelled alike share one. */
struct ptx_mnemonic {
    const char *text;
    const char *opcode;           /* "ld" */
    const char *const *modifiers; /* "shared::cta", "v2", "f32": every later part, in order */
    uint32_t modifier_count;
    enum ptx_type types[6]; /* the modifiers that are types, in order; the rest are PTX_NO_TYPE */
    uint32_t type_count;
    uint32_t index; /* below its function's mnemonic_count */
};

bool ptx_has(const struct ptx_mnemonic *mnemonic, const char *modifier);

enum ptx_operand_kind {
    PTX_REGISTER, /* index */
    PTX_SPECIAL,  /* name, such as "%tid.x" */
    PTX_INTEGER,  /* bits: constant expressions are folded, WARP_SZ too */
    PTX_SINGLE,   /* bits of a float: a 0f literal */
    PTX_DOUBLE,   /* bits of a double: a 0d or decimal literal */
    PTX_SYMBOL,   /* variable or function, plus `bits` bytes */
    PTX_LABEL,    /* index of the instruction that follows it, which may be insn_count */
    PTX_SINK,     /* _ */
    PTX_VECTOR,   /* items: {a, b}; also a whole vector register, and a .b128 register as its two .b64 halves */
    PTX_PAIR,     /* items: p|q */
    PTX_ADDRESS,  /* items[0] (register, symbol or integer) plus `bits` bytes; further items follow its comma */
    PTX_LIST,     /* items: (a, b) of a call; a label that names .branchtargets or .calltargets, as its targets */
    PTX_PROTOTYPE /* a label that names a .callprototype */
};

struct ptx_operand {
    enum ptx_operand_kind kind;
    bool negated; /* !p, or -r in a video instruction */
    uint32_t index;
    uint32_t item_count;
    uint64_t bits;
    const char *name; /* of a special register; or the selector of a video operand, such as "b0" */
    const struct ptx_variable *variable;
    const struct ptx_function *function;
    const struct ptx_operand *items;
};

struct ptx_insn {
    const struct ptx_mnemonic *mnemonic;
    const struct ptx_operand *guard; /* NULL if it has none */
    const struct ptx_operand *operands;
    uint32_t operand_count;
    uint32_t line;    /* in the PTX text, from 1 */
    const char *text; /* as written, not terminated */
    uint32_t text_length;
    const struct ptx_location *location; /* NULL without line information */
};

/* Nested scopes are flattened: each declaration is a register or variable of its own. */
struct ptx_body {
    const struct ptx_insn *insns;
    uint32_t insn_count, mnemonic_count;
    const enum ptx_type *register_types; /* only registers that are mentioned get an index */
    uint32_t register_count;
    const struct ptx_variable *const *variables; /* declared in the body, the .param of its calls included */
    uint32_t variable_count;
    /* Each a PTX_SYMBOL (a .param variable) or a PTX_REGISTER (a .reg parameter). */
    const struct ptx_operand *params, *results;
    uint32_t param_count, result_count;
    uint32_t param_bytes; /* a kernel's argument buffer */
    /* Performance directives; 0 where absent. */
    uint32_t max_threads[3], required_threads[3], required_cluster[3];
    uint32_t max_registers, min_blocks_per_sm, max_cluster_blocks;
    bool explicit_cluster;
    bool blocks_are_clusters; /* the grid of a launch counts clusters */
};

struct ptx_function {
    const char *name;
    uint32_t index; /* for ptx_function_at */
    bool is_kernel;
    bool is_defined; /* false for vprintf and the like */
    bool is_visible; /* to other units */
};

struct ptx_target {
    unsigned arch;    /* 90 */
    unsigned version; /* 87 for PTX 8.7 */
    bool arch_specific, debug;
    bool relocatable; /* compiled with -rdc */
};

/* Input past these limits is refused. */
enum {
    PTX_MAX_TEXT_BYTES = 1 << 30,
    PTX_MAX_NESTING = 256,     /* of scopes, and of brackets within an operand or an initialiser */
    PTX_MAX_INLINE_DEPTH = 512 /* outer frames of a deeper chain are dropped */
};

/* The PTX of one translation unit. The text ends at its first NUL, if it has one. */
struct ptx_source {
    const char *text;
    size_t length;
    /* For text without .loc: the place of each line, from line 0. Borrowed for the module's life. May be NULL. */
    const struct ptx_location *const *line_locations;
    size_t line_count;
    bool relocatable;
};

struct ptx_module;

/* Copies the text. NULL, with the line at fault in `why`, if its top level is not PTX. */
struct ptx_module *ptx_open(const char *text, size_t length, struct reason *why);
/* The same for separately compiled units: .extern names are bound to their .visible and .weak definitions. */
struct ptx_module *ptx_link(const struct ptx_source *sources, size_t count, struct reason *why);
void ptx_close(struct ptx_module *module);

struct ptx_target ptx_target(const struct ptx_module *module);
/* Of all that it was made from. */
struct digest ptx_digest(const struct ptx_module *module);
size_t ptx_function_count(const struct ptx_module *module);
const struct ptx_function *ptx_function_at(const struct ptx_module *module, size_t index);
const struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name);
/* Variables at file scope, in order of declaration. */
size_t ptx_variable_count(const struct ptx_module *module);
const struct ptx_variable *ptx_variable_at(const struct ptx_module *module, size_t index);

/* NULL if the function is not defined or its body does not parse. */
const struct ptx_body *ptx_body(struct ptx_module *module, const struct ptx_function *function, struct reason *why);

/* The value of a function pointer under the interpreter. */
#define PTX_FUNCTION_BASE UINT64_C(0xfffc000000000000)
static inline uint64_t ptx_function_address(const struct ptx_function *function)
{
    return PTX_FUNCTION_BASE + 16 * (uint64_t)function->index;
}

/* Fills size_bytes at `out` with a variable's initial value, asking `address_of` for those it points to. */
void ptx_initial_value(const struct ptx_variable *variable, uint8_t *out,
                       uint64_t (*address_of)(void *context, const struct ptx_variable *variable), void *context);

#endif
