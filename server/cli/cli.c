#include "server/cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "server/settings/reference.h"

static const struct command *const commands[] = {
    &serve_command, &demo_command,  &pub_command,    &sub_command,
    &token_command, &check_command, &health_command, &console_command,
};

static void print_usage(const struct command *command)
{
    printf("  crier %s%s[OPTIONS]%s%s\n      %s\n", command->name, *command->name ? " " : "",
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary);
}

static void print_help(const struct command *command)
{
    puts("crier pushes events to browsers and apps as they happen.\n\nUsage:");
    if (command->options) {
        print_usage(command);
        puts("\nOptions:");
        reference_write(stdout, command->options, REFERENCE_HELP);
        puts("\nIt finds the server and the secret from the server's own settings, such as\n"
             "--config, --listen and --app-secret. See crier --help.");
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        print_usage(commands[i]);
    puts("  crier COMMAND --help, crier --version\n\n"
         "Each setting is a flag --foo-bar, a variable CRIER_FOO_BAR and a key foo_bar of\n"
         "the JSON file named by --config, in that order of precedence.");
    reference_write(stdout, settings_table, REFERENCE_HELP);
}

void cli_say(const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    fprintf(stderr, "crier: %s\n", line);
}

struct app_settings *cli_choose_app(const struct settings *settings, const char *id,
                                    struct error *error)
{
    if (!id && settings->app_count > 1) {
        error_set(error, "the config file lists several apps: choose one with --app ID");
        return NULL;
    }
    struct app_settings *app = id ? settings_find_app(settings, id) : &settings->apps[0];
    if (!app)
        error_set(error, "--app: the settings have no app \"%s\"", id);
    return app;
}

static const struct command *find_command(const char *word)
{
    for (size_t i = 0; word && *word && i < ARRAY_LEN(commands); i++)
        if (!strcmp(commands[i]->name, word))
            return commands[i];
    return &serve_command;
}

static bool check_operands(const struct command *command, const struct string_list *operands,
                           struct error *error)
{
    if (operands->count >= command->min_operands && operands->count <= command->max_operands)
        return true;
    if (command->operands)
        return error_set(error, "usage: crier %s [OPTIONS] %s", command->name, command->operands);
    if (find_command(operands->items[0]) != &serve_command)
        return error_set(error, "the command, %s, must come first", operands->items[0]);
    return error_set(error, "\"%.100s\" is neither a command nor a flag's value; see --help",
                     operands->items[0]);
}

static int run_command(const struct command *command, const char *program,
                       const struct arguments *arguments, struct error *error)
{
    void *options = xcalloc(1, command->options_size + 1);
    struct invocation invocation = {program, arguments, .options = options};
    int status = EXIT_USAGE;
    if (check_operands(command, &arguments->operands, error) &&
        (!command->options || options_read(arguments, command->options, options, error)))
        invocation.settings = settings_read(arguments, command == &demo_command, error);
    if (invocation.settings &&
        (!command->needs_server_settings || settings_check(invocation.settings, error))) {
        log_configure(invocation.settings->log_level, invocation.settings->log_format, -1);
        status = command->run(&invocation, error) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    settings_free(invocation.settings);
    if (command->options)
        options_free(command->options, options);
    free(options);
    return status;
}

int cli_run(char **argv)
{
    const struct command *command = find_command(argv[1]);
    struct arguments arguments;
    struct error error;
    int status = EXIT_SUCCESS;
    if (!arguments_parse(&arguments, argv + (*command->name ? 2 : 1), command->options, &error))
        status = EXIT_USAGE;
    else if (arguments.help)
        print_help(command);
    else if (arguments.version)
        puts("crier " CRIER_VERSION);
    else
        status = run_command(command, argv[0], &arguments, &error);
    arguments_free(&arguments);

    if (status == EXIT_SUCCESS && fflush(stdout) != 0) {
        error_set(&error, "cannot write the output: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        cli_say("%s", error.text);
    return status;
}
