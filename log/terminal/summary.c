/* The closing summary: what was checked, what was not, and what to do about it. */
#include "log/common/text.h"
#include "log/terminal/terminal.h"

#include <inttypes.h>

#define PREFIX "asynccheck: "
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@%,="

void put_totals(FILE *out, const struct totals *totals)
{
    const uint64_t *counts = totals->counts;
    const char *separator = ": ";
    fputs(counted(totals_launches(totals), "launch", "launches").text, out);
    if (counts[COUNT_PROCESSES] > 1)
        fprintf(out, " in %" PRIu64 " processes", counts[COUNT_PROCESSES]);
    for (unsigned outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        if (!totals->outcomes[outcome])
            continue;
        fprintf(out, "%s%" PRIu64 " %s", separator, totals->outcomes[outcome], outcome_word(outcome));
        separator = ", ";
    }
    fprintf(out, "; %s, %s", counted(counts[COUNT_ERRORS], "error", "errors").text,
            counted(counts[COUNT_WARNINGS], "warning", "warnings").text);
    if (counts[COUNT_SUPPRESSED])
        fprintf(out, ", %" PRIu64 " suppressed", counts[COUNT_SUPPRESSED]);
    if (counts[COUNT_FAULTS])
        fprintf(out, ", %s", counted(counts[COUNT_FAULTS], "GPU fault", "GPU faults").text);
}

void put_partial_coverage(FILE *out, const char *before, const struct totals *totals, const char *after)
{
    const uint64_t *counts = totals->counts;
    if (counts[COUNT_PARTLY_COVERED_SHAPES])
        fprintf(out, "%sin %s the verdict covers only %" PRIu64 " of %" PRIu64 " blocks%s", before,
                counted(counts[COUNT_PARTLY_COVERED_SHAPES], "launch shape", "launch shapes").text,
                counts[COUNT_THEIR_COVERED_BLOCKS], counts[COUNT_THEIR_BLOCKS], after);
}

static void put_gap(FILE *out, const struct gap *gap)
{
    fputs(PREFIX "not fully checked: `", out);
    put_visible(out, gap->first_kernel);
    fputc('`', out);
    if (gap->kernel_count > 1)
        fprintf(out, " and %s", counted(gap->kernel_count - 1, "other kernel", "other kernels").text);
    fputs(": ", out);
    put_visible(out, gap->reason);
    fputc('\n', out);
}

void put_shell_word(FILE *out, const char *word)
{
    const char *quote = word[strspn(word, SHELL_SAFE)] ? "'" : "";
    fputs(quote, out);
    while (*word) {
        size_t length = *word == '\'' ? 0 : printable_length(word);
        if (length)
            fwrite(word, 1, length, out);
        else
            fprintf(out, *word == '\'' ? "'\\''" : "'$'\\x%02x''", (unsigned char)*word);
        word += length ? length : 1;
    }
    fputs(quote, out);
}

const char *why_nothing_was_rehearsed(const struct totals *totals)
{
    if (!totals_launches(totals))
        return "no kernel was launched, so nothing was checked; make sure that the program reaches its CUDA code";
    if (totals_launches(totals) == totals->outcomes[OUTCOME_EXCLUDED])
        return "no kernel was rehearsed, as every launch was excluded; look at --kernel and --kernel-exclude";
    if (totals->counts[COUNT_REHEARSED_SHAPES] || !totals->outcomes[VERDICT_UNCHECKED])
        return NULL;
    return "no kernel could be rehearsed, so only launch rules were checked; build with -lineinfo "
           "(`asynccheck build -- make`), and see what a file holds with `asynccheck inspect FILE`";
}

void terminal_summary(const struct terminal *terminal, const struct tally *tally, bool strict, const char *logs)
{
    FILE *out = terminal->out;
    struct totals totals = tally_totals(tally);
    bool failed = totals_fail(&totals, strict);
    for (size_t i = 0; i < TALLY_GAPS; i++)
        if (tally->gaps[i].kernel_count)
            put_gap(out, &tally->gaps[i]);
    put_partial_coverage(out, PREFIX, &totals, "\n");
    if (logs && (failed || totals_strict_errors(&totals))) {
        fputs(PREFIX "for details: asynccheck report ", out);
        put_shell_word(out, logs);
        fputc('\n', out);
    }
    if (totals_launches(&totals) || totals.counts[COUNT_ERRORS] || failed) {
        terminal_put(terminal,
                     failed                          ? STYLE_ERROR
                     : totals_strict_errors(&totals) ? STYLE_WARNING
                                                     : STYLE_GOOD,
                     PREFIX);
        put_totals(out, &totals);
        fputs(failed && !totals.counts[COUNT_ERRORS] ? "; failed under --strict\n" : "\n", out);
    }
    const char *warning = why_nothing_was_rehearsed(&totals);
    if (warning) {
        terminal_put(terminal, STYLE_WARNING, PREFIX);
        fprintf(out, "%s\n", warning);
    }
}
