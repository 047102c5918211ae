#include "tests/report/scratch.h"

#include "log/settings/options.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];
static int real_stderr;

int scratch_enter(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "%s/report-test-XXXXXX", P_tmpdir);
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    setenv("XDG_STATE_HOME", folder, 1);
    setenv("TMPDIR", folder, 1);
    char variable[OPTION_VARIABLE_BYTES];
    for (size_t i = 0; i < option_row_count; i++)
        unsetenv(option_variable(&option_rows[i], variable));
    real_stderr = dup(STDERR_FILENO);
    int caught = open("stderr", O_WRONLY | O_CREAT | O_APPEND, 0600);
    return dup2(caught, STDERR_FILENO) < 0 ? -1 : close(caught);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int scratch_leave(void **state)
{
    (void)state;
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

const char *scratch_read(const char *path)
{
    static char text[1 << 18];
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

size_t occurrences(const char *text, const char *piece)
{
    size_t count = 0;
    for (; (text = strstr(text, piece)); text++)
        count++;
    return count;
}
