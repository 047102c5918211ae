/* A module's life: opening, look-ups, and bodies on demand. */
#include <stdlib.h>

#include "engine/front/ptx/parser.h"

/* A tree takes about ten times the bytes of nvcc's text. The cap keeps any text's cost in proportion to its size. */
enum { TREE_BYTES_PER_TEXT_BYTE = 128, SPARE_TREE_BYTES = 64 << 20 };

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static bool run_guarded(struct parser *parser, void (*pass)(struct parser *, void *), void *context)
{
    switch (setjmp(*parser->lexer.escape)) {
    case 0:
        pass(parser, context);
        return true;
    case ESCAPE_NO_MEMORY:
        return reason_set(parser->lexer.why, "the PTX needs more memory than its limit of %zu MB, or than is free",
                          parser->arena->cap_bytes >> 20);
    default:
        return false;
    }
}

bool parser_run(struct ptx_module *module, void (*pass)(struct parser *, void *), void *context, struct reason *why)
{
    jmp_buf escape;
    struct arena scratch = {.cap_bytes = module->arena.cap_bytes, .escape = &escape};
    struct parser parser = {
        .lexer = {.escape = &escape, .why = why}, .module = module, .arena = &module->arena, .scratch = &scratch};
    module->arena.escape = &escape;
    bool parsed = run_guarded(&parser, pass, context);
    module->arena.escape = NULL;
    arena_release(&scratch);
    return parsed;
}

struct source_array {
    const struct ptx_source *at;
    size_t count;
};

static void digest_source(struct digest *digest, const struct ptx_source *source)
{
    digest_add(digest, source->text, source->length);
    DIGEST_ADD_NUMBERS(digest, source->relocatable);
    for (size_t line = 1; source->line_locations && line < source->line_count; line++) {
        if (source->line_locations[line] == source->line_locations[line - 1])
            continue;
        DIGEST_ADD_NUMBERS(digest, line);
        for (const struct ptx_location *at = source->line_locations[line]; at; at = at->inlined_at) {
            DIGEST_ADD_NUMBERS(digest, at->line);
            digest_add_text(digest, at->file);
            digest_add_text(digest, at->function);
        }
    }
}

static void index_sources(struct parser *parser, void *context)
{
    const struct source_array *sources = context;
    struct unit *units = ARENA_NEW(parser->arena, struct unit, sources->count);
    uint32_t order = 0;
    for (size_t i = 0; i < sources->count; i++) {
        struct ptx_source source = sources->at[i];
        digest_source(&parser->module->digest, &source);
        source.text = arena_string(parser->arena, source.text, source.length);
        if (!strncmp(source.text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
            source.text += strlen(BYTE_ORDER_MARK);
        units[i] = (struct unit){.source = source, .first_order = order};
        order += source.length;
        parser->module->target.relocatable |= source.relocatable;
        index_unit(parser, &units[i]);
    }
}

struct ptx_module *ptx_link(const struct ptx_source *sources, size_t count, struct reason *why)
{
    size_t text_bytes = 0;
    for (size_t i = 0; i < count; i++)
        text_bytes += sources[i].length;
    if (text_bytes > PTX_MAX_TEXT_BYTES) {
        reason_set(why, "the PTX is larger than the limit of %d MB", PTX_MAX_TEXT_BYTES >> 20);
        return NULL;
    }
    struct ptx_module *module = calloc(1, sizeof *module);
    if (!module) {
        reason_set(why, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&module->lock, NULL);
    module->arena.cap_bytes = SPARE_TREE_BYTES + TREE_BYTES_PER_TEXT_BYTE * text_bytes;
    if (parser_run(module, index_sources, &(struct source_array){sources, count}, why))
        return module;
    ptx_close(module);
    return NULL;
}

struct ptx_module *ptx_open(const char *text, size_t length, struct reason *why)
{
    return ptx_link(&(struct ptx_source){.text = text, .length = length}, 1, why);
}

void ptx_close(struct ptx_module *module)
{
    if (!module)
        return;
    arena_release(&module->arena);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

struct digest ptx_digest(const struct ptx_module *module)
{
    return module->digest;
}

struct ptx_target ptx_target(const struct ptx_module *module)
{
    return module->target;
}

size_t ptx_function_count(const struct ptx_module *module)
{
    return module->functions.count;
}

const struct ptx_function *ptx_function_at(const struct ptx_module *module, size_t index)
{
    return &module->functions.at[index]->public;
}

const struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name)
{
    const struct function *function = names_find(module->functions_by_name, name, strlen(name));
    return function ? &function->public : NULL;
}

size_t ptx_variable_count(const struct ptx_module *module)
{
    return module->variables.count;
}

const struct ptx_variable *ptx_variable_at(const struct ptx_module *module, size_t index)
{
    return module->variables.at[index];
}

static void parse_function(struct parser *parser, void *context)
{
    struct function *function = context;
    function->body = parse_body(parser, function);
}

const struct ptx_body *ptx_body(struct ptx_module *module, const struct ptx_function *public, struct reason *why)
{
    struct function *function = module->functions.at[public->index];
    if (function->alias_of)
        function = function->alias_of;
    if (!function->start) {
        reason_set(why, "the PTX has no body for `%s`", public->name);
        return NULL;
    }
    pthread_mutex_lock(&module->lock);
    /* Debug information that cannot be read costs only frames. */
    if (module->target.debug && function->unit->debug_info.data && function->unit->debug_abbrev.data)
        parser_run(module, read_inlined_calls, function->unit, &(struct reason){0});
    function->unit->debug_info.data = NULL;
    if (function->failure)
        reason_set(why, "%s", function->failure);
    else if (!function->body && !parser_run(module, parse_function, function, why))
        function->failure = arena_text(&module->arena, why->text);
    const struct ptx_body *body = function->body;
    pthread_mutex_unlock(&module->lock);
    return body;
}
