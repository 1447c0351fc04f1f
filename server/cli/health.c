#include "server/cli/remote.h"

struct health_options {
    struct remote_options remote;
};

static const struct setting options_table[] = {REMOTE_OPTIONS(health_options), {0}};

static bool ask_readiness(const struct invocation *invocation, struct error *error)
{
    const struct health_options *options = invocation->options;
    struct remote remote;
    bool ready = remote_open(&remote, invocation->settings, &options->remote, error) &&
                 remote_call(&remote, "/readyz", NULL, error) == 200;
    remote_close(&remote);
    if (ready)
        puts("ready");
    return ready;
}

const struct command health_command = {
    .name = "health",
    .summary = "Exit with 0 if the running server is ready.",
    .options = options_table,
    .options_size = sizeof(struct health_options),
    .run = ask_readiness,
};
