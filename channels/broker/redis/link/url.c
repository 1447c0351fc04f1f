#include "channels/broker/redis/link/url.h"

#include <curl/curl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/alloc.h"

/* The caller frees the result; NULL if `text` is empty. */
static char *unescape(struct slice text)
{
    if (!text.len)
        return NULL;
    char *decoded = curl_easy_unescape(NULL, text.data, (int)text.len, NULL);
    if (!decoded)
        abort();
    char *copy = xstrdup(decoded);
    curl_free(decoded);
    return copy;
}

bool redis_address_set(struct redis_address *address, struct slice host, struct slice port)
{
    uint64_t number;
    if (!host.len || host.len >= sizeof address->host || !slice_to_u64(port, &number) || !number ||
        number > UINT16_MAX)
        return false;
    *address = (struct redis_address){.port = (uint16_t)number};
    memcpy(address->host, host.data, host.len);
    return true;
}

bool redis_address_parse(struct redis_address *address, struct slice text)
{
    const char *colon = text.len ? memrchr(text.data, ':', text.len) : NULL;
    struct slice host = {text.data, colon ? (size_t)(colon - text.data) : 0};
    return colon && redis_address_set(address, host, slice_skip(text, host.len + 1));
}

struct redis_address_text redis_address_text(const struct redis_address *address)
{
    struct redis_address_text out;
    if (!address->port)
        snprintf(out.text, sizeof out.text, "%s", address->host);
    else
        snprintf(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
                 address->host, address->port);
    return out;
}

static struct redis_address *add_address(struct redis_url *url)
{
    url->addresses = xrealloc(url->addresses, (url->address_count + 1) * sizeof *url->addresses);
    return &url->addresses[url->address_count++];
}

static bool parse_host(struct redis_url *url, struct slice rest, const char *default_port)
{
    struct slice host;
    if (slice_take(&rest, SLICE("["))) {
        host = slice_split(&rest, ']');
        if (!rest.data || (rest.len && !slice_take(&rest, SLICE(":"))))
            return false;
    } else {
        host = slice_split(&rest, ':');
    }
    return redis_address_set(add_address(url), host, rest.len ? rest : slice_of(default_port));
}

static bool parse_database(struct redis_url *url, struct slice text, struct error *error)
{
    uint64_t number;
    if (!slice_to_u64(text, &number) || number > INT_MAX)
        return error_set(error, "the database in the Redis URL must be a number, as in /0");
    if (number && url->cluster)
        return error_set(error, "on a Redis Cluster, crier uses only database 0");
    url->database = (unsigned)number;
    return true;
}

static bool parse_network(struct redis_url *url, struct slice rest, bool sentinel,
                          struct error *error)
{
    struct slice hosts = slice_split(&rest, '/');
    do {
        if (!parse_host(url, slice_split(&hosts, ','), sentinel ? "26379" : "6379"))
            return error_set(error, "the Redis URL needs HOST, HOST:PORT or [IPV6]:PORT, with a "
                                    "port from 1 to 65535");
    } while (hosts.data);
    if (!sentinel && !url->cluster && url->address_count > 1)
        return error_set(error,
                         "only a redis+sentinel:// or redis+cluster:// URL may list several hosts");
    if (sentinel) {
        url->master_name = rest.len ? unescape(slice_split(&rest, '/')) : NULL;
        if (!url->master_name)
            return error_set(error, "a Sentinel URL needs the master's name, as in "
                                    "redis+sentinel://HOST:PORT/NAME");
    }
    return !rest.len || parse_database(url, rest, error);
}

static bool parse_socket(struct redis_url *url, struct slice text, struct error *error)
{
    char *path = unescape(text);
    bool usable = path && path[0] == '/' && strlen(path) < sizeof(struct sockaddr_un){0}.sun_path;
    if (usable) {
        struct redis_address *address = add_address(url);
        address->port = 0;
        snprintf(address->host, sizeof address->host, "%s", path);
    }
    free(path);
    return usable || error_set(error, "a unix:// URL needs an absolute path of at most 107 bytes, "
                                      "as in unix:///run/redis/redis.sock");
}

static bool parse_options(struct redis_url *url, struct slice rest, struct error *error)
{
    struct redis_login *sentinel = &url->sentinel_login;
    while (rest.len) {
        struct slice value = slice_split(&rest, '&');
        struct slice name = slice_split(&value, '=');
        if (slice_is(name, "db")) {
            if (!parse_database(url, value, error))
                return false;
        } else if (url->master_name && !sentinel->user && slice_is(name, "sentinel_user")) {
            sentinel->user = unescape(value);
        } else if (url->master_name && !sentinel->password && slice_is(name, "sentinel_password")) {
            sentinel->password = unescape(value);
        } else {
            return error_set(error, "the Redis URL's options are db and, for Sentinels, one "
                                    "sentinel_user and one sentinel_password");
        }
    }
    return true;
}

static bool parse(struct redis_url *url, struct slice rest, struct error *error)
{
    bool unix_socket = slice_take(&rest, SLICE("unix"));
    url->tls = !unix_socket && slice_take(&rest, SLICE("rediss"));
    bool known = unix_socket || url->tls || slice_take(&rest, SLICE("redis"));
    bool sentinel = !unix_socket && slice_take(&rest, SLICE("+sentinel"));
    url->cluster = !unix_socket && !sentinel && slice_take(&rest, SLICE("+cluster"));
    if (!known || !slice_take(&rest, SLICE("://")))
        return error_set(error, "the Redis URL must start with redis://, rediss://, unix://, "
                                "redis[s]+sentinel:// or redis[s]+cluster://");

    const char *at = slice_starts(rest, SLICE("/")) ? NULL : memrchr(rest.data, '@', rest.len);
    if (at) {
        struct slice login = {rest.data, (size_t)(at - rest.data)};
        rest = slice_skip(rest, login.len + 1);
        url->login.user = unescape(slice_split(&login, ':'));
        if (!login.data)
            return error_set(error, "the Redis URL's login must be USER:PASSWORD@ or :PASSWORD@");
        url->login.password = unescape(login);
    }
    struct slice place = slice_split(&rest, '?');
    bool placed =
        unix_socket ? parse_socket(url, place, error) : parse_network(url, place, sentinel, error);
    return placed && parse_options(url, rest, error);
}

bool redis_url_parse(const char *text, struct redis_url *url, struct error *error)
{
    *url = (struct redis_url){0};
    bool parsed = parse(url, slice_of(text), error);
    if (!parsed)
        redis_url_free(url);
    return parsed;
}

void redis_url_free(struct redis_url *url)
{
    free(url->addresses);
    free(url->master_name);
    free(url->login.user);
    free(url->login.password);
    free(url->sentinel_login.user);
    free(url->sentinel_login.password);
    *url = (struct redis_url){0};
}

bool redis_url_check(const char *url, unsigned *database, struct error *error)
{
    struct redis_url parsed;
    if (!redis_url_parse(url, &parsed, error))
        return false;
    *database = parsed.database;
    redis_url_free(&parsed);
    return true;
}
