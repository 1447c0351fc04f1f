/* base/http_url.h: what a URL says, as libcurl reads it. */
#ifndef CRIER_BASE_HTTP_URL_H
#define CRIER_BASE_HTTP_URL_H

#include <stdbool.h>

/* `url` without its credentials and query, and so fit for the log; the caller frees it.
 * NULL unless it is an http or https URL. */
char *http_url_label(const char *url);

/* Whether its host is localhost, 127.0.0.1 or [::1]. */
bool http_url_is_loopback(const char *url);

#endif
