/* An app's access state: loading, reloading and freeing it. connect.c and subscribe.c decide. */
#include "auth/access.h"

#include "auth/check.h"
#include "auth/origin.h"

static char *copy_text(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static struct string_list copy_list(const struct string_list *list,
                                    void (*add)(struct string_list *, struct slice))
{
    struct string_list copy = {0};
    for (size_t i = 0; i < list->count; i++)
        add(&copy, slice_of(list->items[i]));
    return copy;
}

static bool check_secrets(const struct access_options *options, struct error *error)
{
    if (!options->secrets.count)
        return error_set(error, "app-secret is not set");
    for (size_t i = 0; i < options->secrets.count; i++)
        if (!*options->secrets.items[i])
            return error_set(error, "app-secret is empty");
    return !options->jwt_secret || *options->jwt_secret || error_set(error, "jwt-secret is empty");
}

static bool load_jwt_keys(struct jwt_keys *keys, const struct access_options *options,
                          struct error *error)
{
    if (options->jwt_secret)
        jwt_keys_add_secret(keys, slice_of(options->jwt_secret));
    else
        for (size_t i = 0; i < options->secrets.count; i++)
            jwt_keys_add_secret(keys, slice_of(options->secrets.items[i]));
    return !options->jwt_key_file || jwt_keys_add_file(keys, options->jwt_key_file, error);
}

static void free_credentials(struct access *access)
{
    keyring_free(&access->keyring);
    jwt_keys_free(&access->jwt_keys);
    string_list_free(&access->options.secrets);
    free(access->options.jwt_secret);
    free(access->options.jwt_key_file);
}

bool access_reload(struct access *access, const struct access_options *options, struct error *error)
{
    struct jwt_keys keys = {0};
    if (!check_secrets(options, error) || !load_jwt_keys(&keys, options, error)) {
        jwt_keys_free(&keys);
        return false;
    }
    free_credentials(access);
    access->jwt_keys = keys;
    access->options.secrets = copy_list(&options->secrets, string_list_add);
    access->options.jwt_secret = copy_text(options->jwt_secret);
    access->options.jwt_key_file = copy_text(options->jwt_key_file);
    keyring_init(&access->keyring, access->options.app_key, &options->secrets);
    if (access->jwks)
        jwks_refresh(access->jwks);
    return true;
}

static bool load_hooks(struct access *access, const struct access_options *options,
                       struct error *error)
{
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++) {
        if (!options->hooks[kind])
            continue;
        access->hooks[kind] = hook_target_new(hook_names[kind], options->hooks[kind], error);
        if (!access->hooks[kind])
            return false;
    }
    return true;
}

static bool load_key_set(struct access *access, const struct access_options *options,
                         struct error *error)
{
    if (!options->jwks_url)
        return true;
    if (!options->jwt_audience)
        return error_set(error, "jwks-url needs jwt-audience, or a token that the issuer made for "
                                "any other service would be accepted");
    access->jwks = jwks_new(options->jwks_url, error);
    return access->jwks != NULL;
}

struct access *access_new(const struct access_options *options, struct hook_runner *runner,
                          struct error *error)
{
    struct access *access = xcalloc(1, sizeof *access);
    access->runner = runner;
    access->options = (struct access_options){
        .app_id = copy_text(options->app_id),
        .app_key = copy_text(options->app_key),
        .public_channels = copy_list(&options->public_channels, string_list_add),
        .allowed_origins = copy_list(&options->allowed_origins, origin_list_add),
        .jwks_url = copy_text(options->jwks_url),
        .jwt_audience = copy_text(options->jwt_audience),
        .jwt_issuer = copy_text(options->jwt_issuer)};
    if (access_reload(access, options, error) && load_hooks(access, options, error) &&
        load_key_set(access, options, error))
        return access;
    access_free(access);
    return NULL;
}

void access_free(struct access *access)
{
    if (!access)
        return;
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++)
        hook_target_free(access->hooks[kind]);
    jwks_free(access->jwks);
    free_credentials(access);
    string_list_free(&access->options.public_channels);
    string_list_free(&access->options.allowed_origins);
    free(access->options.app_id);
    free(access->options.app_key);
    free(access->options.jwks_url);
    free(access->options.jwt_audience);
    free(access->options.jwt_issuer);
    free(access);
}

const char *access_app_key(const struct access *access)
{
    return access->options.app_key;
}

const struct string_list *access_secrets(const struct access *access)
{
    return &access->options.secrets;
}

const struct keyring *access_keyring(const struct access *access)
{
    return &access->keyring;
}

const struct access_options *access_options(const struct access *access)
{
    return &access->options;
}

bool access_trusts_origin(const struct access *access, struct slice origin, struct slice host)
{
    return origin_is_trusted(&access->options.allowed_origins, origin, host);
}
