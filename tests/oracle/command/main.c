/* The command behind `make oracle`: tries a range of seeds, or shows one. See docs/testing.md. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/oracle/trial.h"

enum { STATUS_DISAGREED = 1, STATUS_USAGE = 2 };

struct options {
    uint64_t first, count;
    bool show;
};

static char crash_notice[64];

static void name_the_seed(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, crash_notice, strlen(crash_notice));
}

/* The handler returns, and the signal then comes again and ends the process. */
static void name_the_seed_on_a_crash(void)
{
    const struct sigaction action = {.sa_handler = name_the_seed, .sa_flags = SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    for (int i = 1; i < argc; i += 2) {
        const bool show = !strcmp(argv[i], "--show");
        uint64_t *number = show || !strcmp(argv[i], "--first") ? &options->first
                           : !strcmp(argv[i], "--count")       ? &options->count
                                                               : NULL;
        if (!number || i + 1 == argc || !parse_number(argv[i + 1], number))
            return false;
        options->show |= show;
    }
    return options->count > 0;
}

static void print_disagreement(const struct trial *trial, uint64_t seed)
{
    const struct judgement *judgement = &trial->judgement;
    printf("seed %" PRIu64 ": %s", seed, disagreement_names[judgement->kind]);
    if (judgement->part < MAX_PARTS) {
        const char *fault = trial->recipe.parts[judgement->part].fault;
        printf(": %s, %s", trial->recipe.parts[judgement->part].kind, fault ? fault : "correct");
    }
    printf("%s%s\n", judgement->detail ? ": " : "", judgement->detail ? judgement->detail : "");
    fflush(stdout);
}

static bool try_seeds(struct trial *trial, const struct options *options)
{
    uint64_t judged[DISAGREEMENT_COUNT] = {0}, with_faults[MAX_PARTS + 1] = {0};
    for (uint64_t seed = options->first; seed - options->first < options->count; seed++) {
        snprintf(crash_notice, sizeof crash_notice, "seed %" PRIu64 ": crash\n", seed);
        trial_run(trial, seed);
        judged[trial->judgement.kind]++;
        unsigned demanded = 0;
        for (uint32_t part = 0; part < MAX_PARTS && part <= trial->expectation.stopping_part; part++)
            demanded += trial->expectation.demands[part] > DEMAND_NOTHING;
        with_faults[demanded]++;
        if (trial->judgement.kind > STOPPED_BY_FAULT)
            print_disagreement(trial, seed);
    }
    printf("%" PRIu64 " kernels: %" PRIu64 " with no fault that must be reported, %" PRIu64 " with one, %" PRIu64
           " with two\n",
           options->count, with_faults[0], with_faults[1], with_faults[2]);
    for (unsigned kind = 0; kind < DISAGREEMENT_COUNT; kind++)
        printf("%8" PRIu64 " %s\n", judged[kind], disagreement_names[kind]);
    return judged[AGREED] + judged[STOPPED_BY_FAULT] == options->count;
}

int main(int argc, char **argv)
{
    struct options options = {.first = 1, .count = 1000};
    struct trial trial = {0};
    bool agreed = false;
    if (!parse_options(argc, argv, &options)) {
        fputs("usage: oracle [--first SEED] [--count KERNELS] | oracle --show SEED\n", stderr);
        return STATUS_USAGE;
    }
    if (options.show) {
        trial_run(&trial, options.first);
        trial_show(&trial, stdout);
        agreed = trial.judgement.kind <= STOPPED_BY_FAULT;
    } else {
        name_the_seed_on_a_crash();
        agreed = try_seeds(&trial, &options);
    }
    trial_release(&trial);
    return agreed ? 0 : STATUS_DISAGREED;
}
