#include "server/cli/cli.h"
#include "server/process/node.h"
#include "server/settings/sources.h"

static bool serve(const struct invocation *invocation, struct error *error)
{
    sources_log_unknown_variables();
    struct node node = {invocation->program, invocation->arguments, invocation->settings, NULL};
    return node_serve(&node, error);
}

const struct command serve_command = {
    .name = "",
    .summary = "Serve.",
    .needs_server_settings = true,
    .run = serve,
};

const struct command demo_command = {
    .name = "demo",
    .summary = "Serve, with the chat page at / and IRC on 127.0.0.1:6667.",
    .needs_server_settings = true,
    .run = serve,
};
