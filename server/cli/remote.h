/* server/cli/remote.h: the running server that commands talk to. */
#ifndef CRIER_SERVER_CLI_REMOTE_H
#define CRIER_SERVER_CLI_REMOTE_H

#include <curl/curl.h>

#include "base/buffer.h"
#include "server/cli/cli.h"
#include "server/settings/problems.h"

struct remote_options {
    char *url, *ca;
};

/* For a command's table; its options struct has a member `remote`. */
/* clang-format off */
#define REMOTE_OPTIONS(owner)                                                                      \
    {"url", "URL", "The server's URL, with its base path.", OPTION(TEXT, owner, remote.url),       \
     SECRET, .otherwise = "this machine's, from `listen`", .problem = http_url_problem},           \
    {"ca", "FILE", "The PEM authorities that an https `--url` is checked against.",                \
     OPTION(TEXT, owner, remote.ca), .otherwise = "the system's"}
/* clang-format on */

struct remote {
    char *url; /* with no slash at its end */
    CURL *curl;
    char problem[CURL_ERROR_SIZE];
};

/* The caller closes `remote` even after a failure, and does not move it. */
bool remote_open(struct remote *remote, const struct settings *settings,
                 const struct remote_options *options, struct error *error);
void remote_close(struct remote *remote);

/* Sends the request that is set up on `curl` to `target`, a path and query, and returns the status.
 * If no whole reply came it returns 0, and says why in `error`. */
long remote_send(struct remote *remote, const char *target, struct curl_slist *headers,
                 struct error *error);

/* The same for a short reply, which must come in time. `error` explains any status but 200. */
long remote_call(struct remote *remote, const char *target, struct curl_slist *headers,
                 struct error *error);

/* Puts what the server said in refusing a request into `error`. Returns false. */
bool remote_refusal(long status, struct slice body, struct error *error);

#endif
