/* The host's call stack at a launch. */
#include "log/write/parts.h"

#include "base/demangle.h"
#include "base/stack.h"
#include "engine/engine.h"
#include "log/common/files.h"
#include "log/common/shield.h"
#include "log/terminal/terminal.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_FRAMES = 24 };

/* libdw gives source lines. It is loaded at the first finding, and frames go without lines where it is missing. */
/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_linux_proc_find_elf) X(dwfl_linux_proc_report) X(dwfl_report_end) \
    X(dwfl_addrmodule) X(dwfl_module_getsrc) X(dwfl_lineinfo) X(dwfl_module_addrdie) X(dwarf_getsrcfiles) \
    X(dwarf_getscopes) X(dwarf_getscopes_die) X(dwarf_attr) X(dwarf_formudata) X(dwarf_filesrc)
/* clang-format on */

struct symbolizer {
#define DECLARE(name) __typeof__ (&(name))(name);
    LIBDW_FUNCTIONS(DECLARE)
#undef DECLARE
    Dwfl_Callbacks callbacks;
    Dwfl *process; /* NULL without libdw */
};

/* libdw's own search could ask a debuginfod server, which a launch must not wait for. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                             const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static void symbolizer_open(struct symbolizer *dw)
{
    void *library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    bool complete = library;
#define LOAD(name) complete = complete && (dw->name = dlsym(library, #name));
    LIBDW_FUNCTIONS(LOAD)
#undef LOAD
    if (library)
        dlclose(library);
    if (!complete) {
        dlerror();
        return;
    }
    dw->callbacks = (Dwfl_Callbacks){.find_elf = dw->dwfl_linux_proc_find_elf, .find_debuginfo = find_no_debuginfo};
    dw->process = dw->dwfl_begin(&dw->callbacks);
    if (dw->process) {
        dw->dwfl_linux_proc_report(dw->process, getpid());
        dw->dwfl_report_end(dw->process, NULL, NULL);
    }
}

static const char *symbol_at(const struct elf *elf, uint64_t address)
{
    FOR_ELF_SYMBOLS (walk, elf, ".symtab")
        if (ELF64_ST_TYPE(walk.symbol.st_info) == STT_FUNC && address - walk.symbol.st_value < walk.symbol.st_size)
            return walk.name;
    return NULL;
}

/* dladdr knows exported names only, and a program exports none. */
static const char *function_at(const struct link_map *object, uintptr_t address, struct arena *arena)
{
    struct span contents;
    if (file_map(*object->l_name ? object->l_name : "/proc/self/exe", &contents))
        return NULL;
    struct elf elf;
    struct reason why;
    const char *symbol = elf_open(contents, &elf, &why) ? symbol_at(&elf, address - object->l_addr) : NULL;
    const char *function = symbol ? demangle(arena, symbol) : NULL;
    file_unmap(contents);
    return function;
}

static Dwarf_Word attribute_of(const struct symbolizer *dw, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dw->dwarf_formudata(dw->dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

/* The line table points into inlined code, such as a launch stub. The user needs the line that called it. */
static void leave_inlined_code(const struct symbolizer *dw, Dwfl_Module *module, uintptr_t address, const char **file,
                               int *line)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = dw->dwfl_module_addrdie(module, address, &bias), *scopes = NULL, *parents = NULL;
    Dwarf_Files *files;
    if (!unit || dw->dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    int count = dw->dwarf_getscopes(unit, address - bias, &scopes) > 0 ? dw->dwarf_getscopes_die(scopes, &parents) : 0;
    for (int i = 0; i < count; i++)
        if (attribute_of(dw, &parents[i], DW_AT_call_line)) {
            *line = (int)attribute_of(dw, &parents[i], DW_AT_call_line);
            *file = dw->dwarf_filesrc(files, attribute_of(dw, &parents[i], DW_AT_call_file), NULL, NULL);
        }
    free(parents);
    free(scopes);
}

static void add_line(const struct symbolizer *dw, uintptr_t address, struct host_frame *frame, struct arena *arena)
{
    Dwfl_Module *module = dw->process ? dw->dwfl_addrmodule(dw->process, address) : NULL;
    Dwfl_Line *row = module ? dw->dwfl_module_getsrc(module, address) : NULL;
    if (!row)
        return;
    int line = 0;
    const char *file = dw->dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL);
    leave_inlined_code(dw, module, address, &file, &line);
    frame->file = arena_text(arena, file);
    frame->line = (uint32_t)line;
}

/* What the loader knows of each call. It is asked on the launching thread, which may hold the loader's lock. */
struct calls {
    struct {
        uintptr_t address;
        Dl_info info;
        struct link_map *object;
    } at[MOST_FRAMES];
    size_t count;
    struct symbolizer dw;
    struct arena *arena;
    struct host_frame frames[MOST_FRAMES];
};

static void describe_calls(void *context)
{
    struct calls *calls = context;
    for (size_t i = 0; i < calls->count; i++) {
        const Dl_info *info = &calls->at[i].info;
        struct host_frame *frame = &calls->frames[i];
        frame->function = info->dli_sname ? demangle(calls->arena, info->dli_sname)
                                          : function_at(calls->at[i].object, calls->at[i].address, calls->arena);
        frame->object = arena_text(calls->arena, info->dli_fname);
        add_line(&calls->dw, calls->at[i].address, frame, calls->arena);
    }
}

void host_calls_capture(struct host_calls *calls)
{
    int saved_errno = errno;
    shield_raise();
    calls->count = backtrace(calls->returns, MOST_RETURNS);
    shield_lower();
    errno = saved_errno;
}

void host_stack_describe(const struct host_calls *stack, struct diagnostic *diagnostic, struct arena *arena)
{
    struct host_calls own;
    if (!stack)
        host_calls_capture(&own);
    stack = stack ? stack : &own;
    struct calls *calls = ARENA_NEW(arena, struct calls, 1);
    Dl_info ours;
    if (!calls || !dladdr((void *)host_stack_describe, &ours))
        return;
    calls->arena = arena;
    for (int i = 0; i < stack->count && calls->count < MOST_FRAMES; i++) {
        char *call = (char *)stack->returns[i] - 1;
        Dl_info *info = &calls->at[calls->count].info;
        if (dladdr1(call, info, (void **)&calls->at[calls->count].object, RTLD_DL_LINKMAP) &&
            info->dli_fbase != ours.dli_fbase)
            calls->at[calls->count++].address = (uintptr_t)call;
    }
    symbolizer_open(&calls->dw);
    if (stack_call(describe_calls, calls)) {
        diagnostic->stack = calls->frames;
        diagnostic->stack_depth = calls->count;
    }
    if (calls->dw.process)
        calls->dw.dwfl_end(calls->dw.process);
}

struct phrase host_calls_describe(const struct host_calls *calls, const char *kernel)
{
    struct phrase place = {""};
    struct arena arena = {0};
    struct diagnostic diagnostic = {.kernel = kernel};
    if (calls)
        host_stack_describe(calls, &diagnostic, &arena);
    const struct host_frame *frame = launch_frame(&diagnostic);
    FILE *out = frame ? fmemopen(place.text, sizeof place.text - 1, "w") : NULL;
    if (out) {
        put_host_frame(out, frame);
        fclose(out);
    }
    arena_release(&arena);
    return place;
}
