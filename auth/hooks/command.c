#include "auth/hooks/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

enum {
    STREAMS = 3, /* standard input, output and error, each at its own number */
    READ_BYTES = 4096,
    MAX_COMPLAINT_BYTES = 1024,
    /* How long an exit, or a call to abandon, may go unnoticed. */
    LONGEST_NAP_MS = 100
};

struct child {
    pid_t pid;
    struct pollfd pipes[STREAMS]; /* our ends; -1 once closed */
    struct slice unwritten;
};

static void close_pipe(struct pollfd *pipe)
{
    if (pipe->fd >= 0)
        close(pipe->fd);
    pipe->fd = -1;
}

/* The caller frees the list, but not its strings. */
static char **environment_without_settings(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = xcalloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; from < count; from++)
        if (!slice_starts(slice_of(environ[from]), SLICE("CRIER_")))
            kept[to++] = environ[from];
    return kept;
}

/* Returns 0 or an errno value. Unlike fork(), posix_spawn() copies no page tables, and holds up
 * only the calling thread. */
static int spawn(const char *path, const int streams[STREAMS], pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < STREAMS; i++)
        posix_spawn_file_actions_adddup2(&files, streams[i], i);
    posix_spawn_file_actions_addclosefrom_np(&files, STREAMS);

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    char *arguments[] = {(char *)path, NULL};
    char **environment = environment_without_settings();
    int error = posix_spawn(pid, path, &files, &attributes, arguments, environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

/* Returns 0 or an errno value. */
static int start(struct child *child, const char *path)
{
    int theirs[STREAMS];
    int error = 0;
    for (int i = 0; i < STREAMS; i++) {
        bool writing = i == STDIN_FILENO;
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[writing], F_SETFL, O_NONBLOCK) != 0)
            error = errno;
        child->pipes[i] = (struct pollfd){ends[writing], writing ? POLLOUT : POLLIN, 0};
        theirs[i] = ends[!writing];
    }
    if (!error)
        error = spawn(path, theirs, &child->pid);
    for (int i = 0; i < STREAMS; i++)
        if (theirs[i] >= 0)
            close(theirs[i]);
    return error;
}

/* A program need not read its input, so a broken pipe is no error. */
static void feed(struct child *child)
{
    struct pollfd *pipe = &child->pipes[STDIN_FILENO];
    if (pipe->fd < 0)
        return;
    ssize_t count = write(pipe->fd, child->unwritten.data, child->unwritten.len);
    if (count > 0)
        child->unwritten = slice_skip(child->unwritten, (size_t)count);
    if (!child->unwritten.len || (count < 0 && errno != EAGAIN))
        close_pipe(pipe);
}

/* Reads what is there, until `out` passes `limit`; from then on, discards a piece at each call. */
static void drain(struct pollfd *pipe, struct buffer *out, size_t limit)
{
    char bytes[READ_BYTES];
    while (pipe->fd >= 0) {
        ssize_t count = read(pipe->fd, bytes, sizeof bytes);
        if (count < 0 && errno == EAGAIN)
            return;
        if (count <= 0)
            close_pipe(pipe);
        else if (out->len > limit)
            return;
        else
            buffer_add(out, (struct slice){bytes, (size_t)count});
    }
}

static bool judge_exit(const siginfo_t *end, struct error *error)
{
    if (end->si_code != CLD_EXITED)
        return error_set(error, "it was killed by signal %d", end->si_status);
    return !end->si_status || error_set(error, "it exited with status %d", end->si_status);
}

/* It goes by the exit rather than the pipes, which a child of the program may hold open. It leaves
 * the program unreaped, so that its group's number cannot pass to another process. */
static bool converse(struct child *child, const struct command *command, struct error *error)
{
    struct pollfd *output = &child->pipes[STDOUT_FILENO];
    for (int exit_wait_ms = 1;;) {
        siginfo_t end = {0};
        if (waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
            return error_set(error, "cannot wait for it: %m");
        feed(child);
        drain(output, command->output, command->max_output_bytes);
        drain(&child->pipes[STDERR_FILENO], command->complaints, MAX_COMPLAINT_BYTES);
        if (command->output->len > command->max_output_bytes)
            return error_set(error, "its answer is over %zu bytes", command->max_output_bytes);
        if (end.si_pid)
            return judge_exit(&end, error);

        uint64_t now_us = clock_steady_us();
        if (now_us >= command->deadline_us || *command->abandon)
            return error_set(error, "it timed out");
        int nap_ms = LONGEST_NAP_MS;
        /* The exit follows the end of the output closely, as a rule. */
        if (output->fd < 0 && exit_wait_ms < LONGEST_NAP_MS) {
            nap_ms = exit_wait_ms;
            exit_wait_ms *= 2;
        }
        uint64_t left_ms = (command->deadline_us - now_us + 999) / 1000;
        poll(child->pipes, STREAMS, left_ms < (uint64_t)nap_ms ? (int)left_ms : nap_ms);
    }
}

bool command_run(const struct command *command, struct error *error)
{
    struct child child = {.unwritten = command->input};
    bool succeeded = false;
    errno = start(&child, command->path);
    if (errno) {
        error_set(error, "cannot start it: %m");
    } else {
        succeeded = converse(&child, command, error);
        if (!succeeded) {
            kill(-child.pid, SIGKILL);
            kill(child.pid, SIGKILL); /* in case it left its group */
        }
        waitpid(child.pid, NULL, 0);
    }
    for (int i = 0; i < STREAMS; i++)
        close_pipe(&child.pipes[i]);
    if (command->complaints->len > MAX_COMPLAINT_BYTES)
        command->complaints->len = MAX_COMPLAINT_BYTES;
    return succeeded;
}
