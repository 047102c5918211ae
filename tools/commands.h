/* The parts of the `asynccheck` command. Each takes its own name as argv[0], and returns the exit status. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

enum { STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

int wrapper_main(int argc, char **argv);
int report_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int build_main(int argc, char **argv);
int explain_main(int argc, char **argv);

#endif
