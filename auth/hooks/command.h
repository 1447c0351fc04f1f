/* auth/hooks/command.h: runs a program as a filter and waits for it. For pool threads only: it
 * blocks, and relies on SIGPIPE being blocked. */
#ifndef CRIER_AUTH_HOOKS_COMMAND_H
#define CRIER_AUTH_HOOKS_COMMAND_H

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"

/* All of it is borrowed for the call. */
struct command {
    const char *path; /* run with no shell and no arguments */
    struct slice input;
    size_t max_output_bytes;
    uint64_t deadline_us; /* on the steady clock */
    const atomic_bool *abandon;
    struct buffer *output;
    struct buffer *complaints; /* takes the start of its standard error */
};

/* True if the program exited with status 0. At the deadline, past the output limit or once
 * `*abandon` is set, its whole process group is killed. It inherits no descriptor, no blocked or
 * ignored signal and no CRIER_ variable. */
bool command_run(const struct command *command, struct error *error);

#endif
