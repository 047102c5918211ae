#include "log/render/wording.h"

#include "log/common/text.h"

#include <inttypes.h>

enum { MOST_COMMAND_WORDS = 12 };

void put_command(FILE *out, const struct process *process)
{
    for (size_t i = 0; i < process->word_count && i < MOST_COMMAND_WORDS; i++) {
        fputs(i ? " " : "", out);
        put_shell_word(out, process->command[i]);
    }
    fputs(process->word_count > MOST_COMMAND_WORDS ? " ..." : process->word_count ? "" : "unknown command", out);
}

void put_process_fate(FILE *out, const struct process *process)
{
    fprintf(out, "process %" PRId64 " (", process->pid);
    put_command(out, process);
    fputs(") ", out);
    if (process->fault_error) {
        put_within(out, "met a GPU fault: ", process->fault_call ? process->fault_call : "a call", " returned ");
        put_visible(out, process->fault_error);
        if (process->end == END_SUMMARY)
            return;
        fputs("; it ", out);
    }
    if (process->end == END_NOT_YET)
        fputs("is still running", out);
    else if (process->signal_number)
        fprintf(out, "was ended by signal %d (%s)", process->signal_number, strsignal(process->signal_number));
    else
        fputs("did not finish: it crashed, was killed or replaced itself, or its log was cut", out);
}

void put_last_launches(FILE *out, const struct process *process, size_t most)
{
    size_t count = process->last_launches.count, hidden = count > most ? count - most : 0;
    if (!count && !process->last_launches_past_limit)
        fputs(process->counted_whole ? "  no launch was under way\n"
                                     : "  its flight recorder was not found, so its last launches are not known\n",
              out);
    if (hidden)
        fprintf(out, "  ... %zu earlier\n", hidden);
    for (size_t i = hidden; i < count; i++) {
        fputs("  ", out);
        put_flight_entry(out, &process->last_launches.at[i].entry, process->last_launches.at[i].launch);
        fputc('\n', out);
    }
    if (process->last_launches_past_limit)
        fprintf(out,
                "  ... %" PRIu64
                " past the limit of %d last launches in a report; report on this process's log alone\n",
                process->last_launches_past_limit, HISTORY_MOST_FLIGHTS);
}

void put_names(FILE *out, const struct name_list *names, bool are_kernels)
{
    size_t held = name_list_held(names);
    for (size_t i = 0; i < held; i++)
        put_within(out, i ? ", `" : "`", are_kernels ? kernel_short_name(names->at[i]).text : names->at[i], "`");
    if (names->count > held)
        fprintf(out, " and %" PRIu64 " more", names->count - held);
}

void put_cause(const struct terminal *terminal, const struct cause *cause)
{
    terminal_diagnostic(terminal, &cause->diagnostic);
    if (cause->process) {
        fputs("First seen in: ", terminal->out);
        put_command(terminal->out, cause->process);
        fputc('\n', terminal->out);
    }
    if (cause->record_count < 2)
        return;
    fprintf(terminal->out, "Reported %" PRIu64 " times%s", cause->record_count, cause->tests.count ? ", in " : "");
    put_names(terminal->out, &cause->tests, false);
    fputs(".\n", terminal->out);
}

void put_geometry(FILE *out, const struct launch_record *launch, const char *separator)
{
    fprintf(out, "grid %s%sblock %s", dimensions(launch->grid).text, separator, dimensions(launch->block).text);
    if (launch->cluster[0] > 1 || launch->cluster[1] > 1 || launch->cluster[2] > 1)
        fprintf(out, "%scluster %s", separator, dimensions(launch->cluster).text);
    if (launch->cooperative)
        fprintf(out, "%scooperative", separator);
}

void put_occupancy(FILE *out, const struct launch_record *launch, const char *separator)
{
    if (launch->blocks_per_sm || launch->limiter)
        fprintf(out, "%s per SM, %" PRIu64 " resident", counted(launch->blocks_per_sm, "block", "blocks").text,
                launch->resident_blocks);
    else
        fputs("not known", out);
    if (launch->limiter) {
        fprintf(out, "%slimited by ", separator);
        put_visible(out, launch->limiter);
    }
    if (launch->registers)
        fprintf(out, "%s%u registers a thread", separator, launch->registers);
}

void put_coverage(FILE *out, const struct launch_record *launch)
{
    fprintf(out, "%" PRIu64 " of %s, by rehearsing %" PRIu64, launch->blocks_covered,
            counted(launch_blocks(launch), "block", "blocks").text, launch->blocks_rehearsed);
}

void put_omissions(FILE *out, const struct history *history)
{
    if (history->findings_filtered)
        fprintf(out, "The filters hide %s.\n", counted(history->findings_filtered, "finding", "findings").text);
    if (history->findings_past_limit)
        fprintf(out,
                "Past the limit of %d causes, %s counted but not shown; narrow the report with --kernel or --rule.\n",
                HISTORY_MOST_CAUSES, counted(history->findings_past_limit, "finding is", "findings are").text);
    if (history->launches_past_limit)
        fprintf(out, "Past the limit of %d kernels, %s counted but not shown; narrow the report with --kernel.\n",
                HISTORY_MOST_KERNELS, counted(history->launches_past_limit, "launch is", "launches are").text);
    if (history->remarks_past_limit)
        fprintf(out,
                "Past the limits of %d reasons for not checking, %d notes and %d problems with logs, %s not shown; "
                "report on fewer logs.\n",
                HISTORY_MOST_GAPS, HISTORY_MOST_REMARKS, HISTORY_MOST_REMARKS,
                counted(history->remarks_past_limit, "more is", "more are").text);
}
