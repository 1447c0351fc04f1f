#include "auth/jwt_mint.h"
#include "base/rawjson.h"
#include "base/utf8.h"
#include "server/cli/cli.h"
#include "server/settings/problems.h"
#include "server/settings/state.h"

struct token_options {
    char *app, *user, *info;
    struct string_list channels;
    uint64_t lifetime_ms;
};

static const char *json_problem(const char *text)
{
    return utf8_valid(slice_of(text)) && rawjson_parse(slice_of(text)).data ? NULL : "is not JSON";
}

static const struct setting options_table[] = {
    {"user", "ID", "Signs this user in.", OPTION(TEXT, token_options, user),
     .problem = user_problem},
    {"info", "JSON", "The user's presence data.", OPTION(TEXT, token_options, info),
     .problem = json_problem},
    {"channel", "GLOB", "Channels that the holder may subscribe to.",
     OPTION(LIST, token_options, channels), .problem = channel_glob_problem},
    {"ttl", "SECONDS", "How long it is valid.", OPTION(DURATION, token_options, lifetime_ms),
     .preset = "3600", .min = 1, .max = UINT64_C(100) * 365 * 24 * 3600 * 1000},
    APP_OPTION(token_options, app),
    {0},
};

static bool print_token(const struct invocation *invocation, struct error *error)
{
    const struct token_options *options = invocation->options;
    if (options->info && !options->user)
        return error_set(error, "--info needs --user");
    struct app_settings *app = cli_choose_app(invocation->settings, options->app, error);
    if (!app ||
        !(app->access.jwt_secret || state_load_secret(invocation->settings, app, false, error)))
        return false;
    struct jwt_grant grant = {slice_of(options->user), slice_of(options->info), &options->channels,
                              options->lifetime_ms};
    struct buffer token = {0};
    jwt_mint(&app->access, &grant, &token);
    puts(buffer_text(&token));
    buffer_free(&token);
    return true;
}

const struct command token_command = {
    .name = "token",
    .summary = "Print a JWT that the server accepts.",
    .options = options_table,
    .options_size = sizeof(struct token_options),
    .run = print_token,
};
