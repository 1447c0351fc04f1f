#include "base/http_url.h"

#include <curl/curl.h>

#include "base/alloc.h"
#include "base/slice.h"

/* NULL unless it is an http or https URL. */
static CURLU *parse_url(const char *url)
{
    struct slice rest = slice_of(url);
    struct slice scheme = slice_split(&rest, ':');
    if (!slice_is_nocase(scheme, "http") && !slice_is_nocase(scheme, "https"))
        return NULL;
    CURLU *parsed = curl_url();
    if (parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        return parsed;
    curl_url_cleanup(parsed);
    return NULL;
}

char *http_url_label(const char *url)
{
    static const CURLUPart secret_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY};
    CURLU *parsed = parse_url(url);
    if (!parsed)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(secret_parts); i++)
        curl_url_set(parsed, secret_parts[i], NULL, 0);
    char *text = NULL;
    char *label = curl_url_get(parsed, CURLUPART_URL, &text, 0) == CURLUE_OK ? xstrdup(text) : NULL;
    curl_free(text);
    curl_url_cleanup(parsed);
    return label;
}

bool http_url_is_loopback(const char *url)
{
    CURLU *parsed = parse_url(url);
    char *host = NULL;
    bool loopback =
        parsed && curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        (!strcmp(host, "localhost") || !strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]"));
    curl_free(host);
    curl_url_cleanup(parsed);
    return loopback;
}
