#include "auth/origin.h"

#include <ctype.h>
#include <strings.h>

#include "base/glob.h"

/* What follows "scheme://"; SLICE_NONE if there is no scheme, as in the origin "null". */
static struct slice authority_of(struct slice origin)
{
    const char *mark = origin.len ? memmem(origin.data, origin.len, "://", 3) : NULL;
    return mark ? slice_skip(origin, (size_t)(mark - origin.data) + 3) : SLICE_NONE;
}

static struct slice without_port(struct slice authority)
{
    const char *colon = authority.len ? memrchr(authority.data, ':', authority.len) : NULL;
    if (colon && authority.data[authority.len - 1] != ']')
        authority.len = (size_t)(colon - authority.data);
    return authority;
}

void origin_list_add(struct string_list *allowed, struct slice entry)
{
    string_list_add(allowed, entry);
    char *added = allowed->items[allowed->count - 1];
    for (char *c = added; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    entry = slice_of(added);
    if (glob_match(SLICE("https://*:443"), entry) || glob_match(SLICE("http://*:80"), entry))
        added[without_port(entry).len] = '\0';
}

bool origin_is_allowed(const struct string_list *allowed, struct slice origin)
{
    return !allowed->count || string_list_matches(allowed, origin);
}

static bool matches_every_site(struct slice entry)
{
    struct slice name = without_port(authority_of(entry));
    for (size_t i = 0; i < name.len; i++)
        if (name.data[i] != '*' && name.data[i] != '.')
            return false;
    return true;
}

bool origin_is_trusted(const struct string_list *allowed, struct slice origin, struct slice host)
{
    struct slice name = without_port(authority_of(origin));
    if (!name.len)
        return false;
    host = without_port(host);
    if (name.len == host.len && !strncasecmp(name.data, host.data, name.len))
        return true;
    for (size_t i = 0; i < allowed->count; i++) {
        struct slice entry = slice_of(allowed->items[i]);
        if (!matches_every_site(entry) && glob_match(entry, origin))
            return true;
    }
    return false;
}
