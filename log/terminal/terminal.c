/* The shape of a diagnostic: a headline, labelled source, what was observed, and advice. */
#include "log/terminal/terminal.h"

#include "log/common/text.h"
#include "log/settings/suppressions.h"

#include <inttypes.h>

enum { MOST_SITES = 16, MOST_HOST_FRAMES = 3, MOST_FUNCTION_BYTES = 80 };

static void begin_style(const struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {[STYLE_STRONG] = "1",
                                        [STYLE_ERROR] = "1;31",
                                        [STYLE_WARNING] = "1;33",
                                        [STYLE_MARGIN] = "1;34",
                                        [STYLE_GOOD] = "1;32"};
    if (terminal->colour)
        fprintf(terminal->out, "\033[%sm", codes[style]);
}

static void end_style(const struct terminal *terminal)
{
    if (terminal->colour)
        fputs("\033[0m", terminal->out);
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text)
{
    begin_style(terminal, style);
    put_visible(terminal->out, text);
    end_style(terminal);
}

static enum style style_of(const struct finding *finding)
{
    return finding->severity == SEVERITY_ERROR ? STYLE_ERROR : STYLE_WARNING;
}

static void put_headline(const struct terminal *terminal, const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    begin_style(terminal, style_of(finding));
    fprintf(terminal->out, "%s[", severity_name(finding->severity));
    put_within(terminal->out, "", diagnostic->rule, "]");
    end_style(terminal);
    fputs(": ", terminal->out);
    terminal_put(terminal, STYLE_STRONG, finding->message ? finding->message : "");
    fputc('\n', terminal->out);
}

const char *diagnostic_source_line(const struct diagnostic *diagnostic, size_t site)
{
    if (!diagnostic->excerpts || !diagnostic->finding.sites[site].frame_count)
        return NULL;
    const struct excerpt *excerpt = &diagnostic->excerpts[site];
    uint32_t index = diagnostic->finding.sites[site].frames[0].line - excerpt->first_line;
    return index < excerpt->line_count ? excerpt->lines[index] : NULL;
}

static bool spans_blocks(const struct finding *finding)
{
    for (size_t i = 1; i < finding->site_count; i++)
        if (memcmp(finding->sites[i].block, finding->sites[0].block, sizeof finding->sites[0].block) != 0)
            return true;
    return false;
}

void put_site_label(FILE *out, const struct finding *finding, const struct site *site)
{
    put_visible(out, site->label ? site->label : "reached");
    fprintf(out, " by thread %s", dimensions(site->thread).text);
    if (spans_blocks(finding))
        fprintf(out, " of block %s", dimensions(site->block).text);
}

/* The state of one diagnostic's rendering. */
struct page {
    const struct terminal *terminal;
    const struct diagnostic *diagnostic;
    int margin; /* the width of the line numbers */
};

/* `line` 0 leaves the margin blank. */
static void put_margin(const struct page *page, uint32_t line, const char *sign)
{
    begin_style(page->terminal, STYLE_MARGIN);
    fprintf(page->terminal->out, "%*.u%s", page->margin, line, sign);
    end_style(page->terminal);
    fputc(' ', page->terminal->out);
}

static void put_frame(FILE *out, const struct frame *frame)
{
    put_visible(out, frame->file);
    fprintf(out, ":%u", frame->line);
    if (frame->column)
        fprintf(out, ":%u", frame->column);
}

static void put_location(const struct page *page, const struct site *site, const char *arrow)
{
    FILE *out = page->terminal->out;
    put_margin(page, 0, arrow);
    if (site->frame_count)
        put_frame(out, &site->frames[0]);
    else
        fprintf(out, "PTX line %u", site->ptx_line);
    fputc('\n', out);
}

static void put_site(const struct page *page, size_t index, bool repeats_line)
{
    const struct finding *finding = &page->diagnostic->finding;
    const struct site *site = &finding->sites[index];
    FILE *out = page->terminal->out;
    const char *source = diagnostic_source_line(page->diagnostic, index);
    const char *code = source ? source : site->ptx ? site->ptx : "";
    size_t column = source ? site->frames[0].column : 0, indent = strspn(code, " \t");
    if (!repeats_line || !source) {
        put_margin(page, site_line(site), " |");
        put_code(out, code, 0);
        fputc('\n', out);
    }
    put_margin(page, 0, " |");
    fprintf(out, "%*s", put_code(NULL, code, column > indent && column <= strlen(code) ? column - 1 : indent), "");
    begin_style(page->terminal, index ? STYLE_MARGIN : style_of(finding));
    fputs(index ? "- " : "^ ", out);
    put_site_label(out, finding, site);
    end_style(page->terminal);
    fputc('\n', out);
}

/* File by file, the blamed one first, and in the order of their lines within each. */
static void put_sites(const struct page *page, size_t count)
{
    const struct site *sites = page->diagnostic->finding.sites;
    bool shown[MOST_SITES] = {0};
    for (size_t first = 0; first < count; first++) {
        if (!shown[first])
            put_location(page, &sites[first], first ? ":::" : "-->");
        for (const struct site *previous = NULL;;) {
            size_t next = count;
            for (size_t i = first; i < count; i++)
                if (!shown[i] && same_file(site_file(&sites[i]), site_file(&sites[first])) &&
                    (next == count || site_line(&sites[i]) < site_line(&sites[next])))
                    next = i;
            if (next == count)
                break;
            put_site(page, next, previous && site_line(previous) == site_line(&sites[next]));
            shown[next] = true;
            previous = &sites[next];
        }
    }
}

/* Starts a line such as "= note: ", and returns the stream for the rest of it. */
static FILE *begin_remark(const struct page *page, const char *kind)
{
    put_margin(page, 0, " =");
    terminal_put(page->terminal, STYLE_STRONG, kind);
    fputs(": ", page->terminal->out);
    return page->terminal->out;
}

static void put_remark(const struct page *page, const char *kind, const char *text)
{
    if (!text)
        return;
    put_visible(begin_remark(page, kind), text);
    fputc('\n', page->terminal->out);
}

static bool same_frames(const struct site *a, const struct site *b)
{
    size_t alike = 0;
    while (alike < a->frame_count && alike < b->frame_count && a->frames[alike].line == b->frames[alike].line &&
           same_file(a->frames[alike].file, b->frames[alike].file))
        alike++;
    return alike == a->frame_count && alike == b->frame_count;
}

static void put_callers(const struct page *page, const struct site *site)
{
    if (site->frame_count < 2)
        return;
    for (const struct site *earlier = page->diagnostic->finding.sites; earlier < site; earlier++)
        if (same_frames(earlier, site))
            return;
    FILE *out = begin_remark(page, "note");
    fprintf(out, "line %u is inlined", site_line(site));
    for (size_t i = 1; i < site->frame_count; i++) {
        fputs(i == 1 ? " at " : ", at ", out);
        put_frame(out, &site->frames[i]);
    }
    fputc('\n', out);
}

static void put_origin(const struct page *page)
{
    const struct diagnostic *diagnostic = page->diagnostic;
    const struct finding *finding = &diagnostic->finding;
    if (!diagnostic->kernel)
        return;
    char kernel[2 * MOST_FUNCTION_BYTES];
    copy_shortened(kernel, sizeof kernel, diagnostic->kernel);
    FILE *out = begin_remark(page, "note");
    put_within(out, "kernel `", kernel, "`");
    if (finding->site_count && !spans_blocks(finding))
        fprintf(out, ", block %s", dimensions(finding->sites[0].block).text);
    if (finding->count > 1)
        fprintf(out, "; %" PRIu64 " more like this", finding->count - 1);
    fputs(diagnostic->rejected ? "; the launch was refused\n" : "\n", out);
}

static bool is_python(const struct host_frame *frame)
{
    return frame->object && frame->file && strcmp(frame->object, PYTHON_OBJECT) == 0;
}

void put_host_frame(FILE *out, const struct host_frame *frame)
{
    char function[MOST_FUNCTION_BYTES];
    copy_shortened(function, sizeof function,
                   !frame->function   ? "?"
                   : is_python(frame) ? frame->function
                                      : kernel_short_name(frame->function).text);
    put_visible(out, function);
    if (frame->file) {
        fputs(" at ", out);
        put_frame(out, &(struct frame){.file = frame->file, .line = frame->line});
    } else if (frame->object) {
        put_within(out, " in ", basename(frame->object), "");
    }
}

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

bool host_frame_is_interpreters(const struct host_frame *frame)
{
    static const char *const names[] = {"python", "libpython"};
    return frame->object && starts_with_any(basename(frame->object), names, COUNT_OF(names));
}

bool python_file_is_users(const char *path)
{
    static const char *const packages[] = {"torch/",   "triton/", "cupy/",   "numba",  "cuda/",
                                           "_pytest/", "pluggy/", "pytest/", "xdist/", "execnet/"};
    const char *installed = strstr(path, "-packages/");
    if (installed)
        return !starts_with_any(installed + strlen("-packages/"), packages, COUNT_OF(packages));
    static const char *const built_in[] = {"<frozen ", "<asynccheck>"};
    return !starts_with_any(path, built_in, COUNT_OF(built_in)) && !strstr(path, "/lib/python3");
}

bool host_frame_is_users(const struct host_frame *frame, const char *kernel)
{
    static const char *const plumbing[] = {"_",         "cudaLaunch", "cudaMem",    "cudaMalloc", "cudaFree",
                                           "cudaGraph", "cudaHost",   "libcudart_", "cudart::",   "cuLaunch",
                                           "std::",     "pybind11::", "torch::",    "c10::"};
    static const char *const libraries[] = {"libcuda", "libtorch", "libc10", "__triton_launcher", "cuda_utils.cpython"};
    if (is_python(frame))
        return python_file_is_users(frame->file);
    const char *object = frame->object ? frame->object : "";
    return frame->function && !starts_with_any(basename(object), libraries, COUNT_OF(libraries)) &&
           !host_frame_is_interpreters(frame) && python_file_is_users(object) &&
           !(kernel && strcmp(frame->function, kernel) == 0) &&
           !starts_with_any(kernel_short_name(frame->function).text, plumbing, COUNT_OF(plumbing));
}

const struct host_frame *launch_frame(const struct diagnostic *diagnostic)
{
    const struct host_frame *innermost = NULL;
    for (size_t i = 0; i < diagnostic->stack_depth; i++) {
        const struct host_frame *frame = &diagnostic->stack[i];
        if (!host_frame_is_users(frame, diagnostic->kernel))
            continue;
        if (frame->file)
            return frame;
        innermost = innermost ? innermost : frame;
    }
    return innermost;
}

static void put_host_stack(const struct page *page, bool in_python)
{
    const struct diagnostic *diagnostic = page->diagnostic;
    FILE *out = page->terminal->out;
    size_t shown = 0;
    for (size_t i = 0; i < diagnostic->stack_depth && shown < MOST_HOST_FRAMES; i++) {
        if (is_python(&diagnostic->stack[i]) != in_python ||
            !host_frame_is_users(&diagnostic->stack[i], diagnostic->kernel))
            continue;
        if (!shown)
            begin_remark(page, in_python ? "python" : "host");
        fputs(shown++ ? ", from " : "", out);
        put_host_frame(out, &diagnostic->stack[i]);
    }
    if (shown)
        fputc('\n', out);
}

void terminal_diagnostic(const struct terminal *terminal, const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    size_t site_count = finding->site_count < MOST_SITES ? finding->site_count : MOST_SITES;
    struct page page = {terminal, diagnostic, .margin = 2};
    for (size_t i = 0; i < site_count; i++) {
        int digits = snprintf(NULL, 0, "%u", site_line(&finding->sites[i]));
        page.margin = digits > page.margin ? digits : page.margin;
    }
    put_headline(terminal, diagnostic);
    put_sites(&page, site_count);
    for (size_t i = 0; i < site_count; i++)
        put_callers(&page, &finding->sites[i]);
    for (size_t i = 0; i < finding->note_count; i++)
        put_remark(&page, "note", finding->notes[i]);
    put_origin(&page);
    put_remark(&page, "test", diagnostic->label);
    put_host_stack(&page, false);
    put_host_stack(&page, true);
    put_remark(&page, "help", finding->help);
    if (site_count && !finding->sites[0].frame_count)
        put_remark(&page, "help", "build with `-lineinfo` to see source lines in place of PTX");
    suppression_write(begin_remark(&page, "suppress"), diagnostic);
    fputc('\n', terminal->out);
}

void terminal_repeat(const struct terminal *terminal, const struct diagnostic *diagnostic)
{
    struct page page = {terminal, diagnostic, .margin = 2};
    put_headline(terminal, diagnostic);
    if (diagnostic->finding.site_count)
        put_location(&page, &diagnostic->finding.sites[0], "-->");
    put_remark(&page, "note", "the same cause as above, in another launch");
    put_origin(&page);
}
