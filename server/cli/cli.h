/* server/cli/cli.h: crier's commands. A command is a file here and a line in cli.c. */
#ifndef CRIER_SERVER_CLI_CLI_H
#define CRIER_SERVER_CLI_CLI_H

#include "server/settings/arguments.h"
#include "server/settings/settings.h"

/* The exit status for a wrong command line or setting. Any other failure is EXIT_FAILURE. */
enum {
    EXIT_USAGE = 2
};

/* Borrowed for the command's run. */
struct invocation {
    const char *program;
    const struct arguments *arguments;
    struct settings *settings; /* read; checked as well if the command `needs_server_settings` */
    const void *options;       /* the struct that the command's `options` describe */
};

struct command {
    const char *name;     /* "" for the server */
    const char *operands; /* as --help shows them */
    const char *summary;
    size_t min_operands, max_operands;
    const struct setting *options; /* or NULL */
    size_t options_size;
    bool needs_server_settings;
    bool (*run)(const struct invocation *invocation, struct error *error);
};

extern const struct command serve_command, demo_command, check_command, pub_command, sub_command,
    token_command, health_command, console_command;

/* Runs the command in `argv` and returns the exit status. */
int cli_run(char **argv);

/* A line on standard error. Control characters, which a server or a file may have put in the
 * arguments, are replaced. */
__attribute__((format(printf, 1, 2))) void cli_say(const char *format, ...);

/* The app that --app names, or without it the only one. Borrowed; NULL on failure. */
struct app_settings *cli_choose_app(const struct settings *settings, const char *id,
                                    struct error *error);

#define OPTION(kind, owner, field) .type = SETTING_##kind, .offset = offsetof(struct owner, field)
#define APP_OPTION(owner, field)                                                                   \
    {                                                                                              \
        "app", "ID", "One of the config file's apps.", OPTION(TEXT, owner, field)                  \
    }

#endif
