#include "channels/broker/redis/patterns.h"

#include "base/glob.h"
#include "base/log.h"
#include "base/loop.h"
#include "channels/names/channel_name.h"

enum {
    MAX_NARROW_PATTERNS = 20,
    MAX_SEPARATE_APPS = 10
};

enum width {
    EACH_GLOB,
    EACH_APP, /* the only width that an ACL of `&PREFIX*` allows */
    ALL_APPS
};

struct pattern {
    struct list link;
    struct redis_subscription subscription;
    struct redis_patterns *patterns;
    char *prefix, *glob;
    char *text; /* as Redis reads it */
    bool is_wanted, is_confirmed;
};

struct redis_patterns {
    struct redis_shard *shard;
    const size_t *app_count;
    struct list users, patterns;
    struct task plan;
    enum width width;
    size_t copies_left; /* of the message that is being heard */
    bool is_restricted;
    bool is_covered; /* by the wanted patterns, so the others may go */
};

static struct redis_pattern_user *user_of(struct list *link)
{
    return container_of(link, struct redis_pattern_user, link);
}

static struct pattern *pattern_of(struct list *link)
{
    return container_of(link, struct pattern, link);
}

static bool matches(const struct pattern *pattern, struct slice name)
{
    return slice_take(&name, slice_of(pattern->prefix)) &&
           glob_match(slice_of(pattern->glob), name);
}

static void free_pattern(struct pattern *pattern)
{
    redis_unlisten(&pattern->subscription);
    list_remove(&pattern->link);
    free(pattern->prefix);
    free(pattern->glob);
    free(pattern->text);
    free(pattern);
}

/* Between two copies of a message, it would change which of them counts. */
static void free_unwanted(struct redis_patterns *patterns)
{
    if (!patterns->is_covered || patterns->copies_left)
        return;
    list_for_each(link, &patterns->patterns)
        if (!pattern_of(link)->is_wanted)
            free_pattern(pattern_of(link));
}

static void pass_on(const struct redis_patterns *patterns, struct slice name, struct slice payload)
{
    list_for_each(link, &patterns->users) {
        if (slice_take(&name, user_of(link)->prefix)) {
            user_of(link)->heard(user_of(link), name, payload);
            return;
        }
    }
}

/* Redis sends a copy for each pattern that matches, and only the oldest pattern's counts. */
static void on_message(struct redis_subscription *subscription, struct slice name,
                       struct slice payload)
{
    const struct pattern *pattern = container_of(subscription, struct pattern, subscription);
    struct redis_patterns *patterns = pattern->patterns;
    const struct pattern *oldest = NULL;
    size_t copies = 0;
    list_for_each(link, &patterns->patterns) {
        const struct pattern *each = pattern_of(link);
        if (each == pattern || (each->is_confirmed && matches(each, name)))
            oldest = copies++ ? oldest : each;
    }
    patterns->copies_left = (patterns->copies_left ? patterns->copies_left : copies) - 1;
    if (pattern == oldest)
        pass_on(patterns, name, payload);
    free_unwanted(patterns);
}

static void on_confirmed(struct redis_subscription *subscription)
{
    struct pattern *pattern = container_of(subscription, struct pattern, subscription);
    pattern->is_confirmed = true;
    task_defer(&pattern->patterns->plan);
}

static void on_lost(struct redis_subscription *subscription)
{
    struct pattern *pattern = container_of(subscription, struct pattern, subscription);
    pattern->is_confirmed = false;
    pattern->patterns->copies_left = 0;
}

static void on_refused(struct redis_subscription *subscription, const char *error)
{
    struct pattern *pattern = container_of(subscription, struct pattern, subscription);
    struct redis_patterns *patterns = pattern->patterns;
    if (patterns->width == EACH_APP || !strstr(error, "NOPERM")) {
        if (!strcmp(pattern->glob, "*"))
            log_error("Redis refused PSUBSCRIBE %s, so a plain PUBLISH cannot be recorded: %s",
                      pattern->text, error);
    } else if (!patterns->is_restricted) {
        log_info("Redis's ACL allows only patterns that it lists, so a recorder hears all of its "
                 "app's channels");
        patterns->is_restricted = true;
        task_defer(&patterns->plan);
    }
}

static void add_escaped(struct buffer *out, struct slice text, const char *special)
{
    for (size_t i = 0; i < text.len; i++) {
        if (strchr(special, text.data[i]))
            buffer_add_char(out, '\\');
        buffer_add_char(out, text.data[i]);
    }
}

static void want(struct redis_patterns *patterns, struct slice prefix, const char *glob)
{
    static const struct redis_subscription_listener listener = {on_confirmed, on_lost, on_refused,
                                                                on_message};
    struct buffer text = {0};
    add_escaped(&text, prefix, "*?[]\\");
    add_escaped(&text, slice_of(glob), "?[]\\");
    list_for_each(link, &patterns->patterns) {
        if (slice_is(buffer_slice(&text), pattern_of(link)->text)) {
            pattern_of(link)->is_wanted = true;
            buffer_free(&text);
            return;
        }
    }
    struct pattern *pattern = xmalloc(sizeof *pattern);
    *pattern = (struct pattern){.patterns = patterns,
                                .prefix = slice_dup(prefix),
                                .glob = xstrdup(glob),
                                .text = buffer_text(&text),
                                .is_wanted = true};
    list_append(&patterns->patterns, &pattern->link);
    redis_listen_on(patterns->shard, &pattern->subscription, REDIS_PATTERN, slice_of(pattern->text),
                    &listener);
}

static bool is_cache_glob(const char *glob)
{
    for (const char *const *cache = cache_channel_globs; *cache; cache++)
        if (!strcmp(glob, *cache))
            return true;
    return false;
}

static enum width choose_width(const struct redis_patterns *patterns)
{
    if (patterns->is_restricted)
        return EACH_APP;
    if (*patterns->app_count > MAX_SEPARATE_APPS)
        return ALL_APPS;
    size_t count = 0;
    list_for_each(link, &patterns->users) {
        count++;
        for (size_t i = 0; i < user_of(link)->globs.count; i++)
            count += !is_cache_glob(user_of(link)->globs.items[i]);
    }
    return count > MAX_NARROW_PATTERNS ? EACH_APP : EACH_GLOB;
}

static void want_for_users(struct redis_patterns *patterns)
{
    struct slice common = SLICE_NONE;
    patterns->width = choose_width(patterns);
    list_for_each(link, &patterns->users) {
        const struct redis_pattern_user *user = user_of(link);
        if (!common.data)
            common = user->prefix;
        while (!slice_starts(user->prefix, common))
            common.len--;
        if (patterns->width == EACH_APP)
            want(patterns, user->prefix, "*");
        for (size_t i = 0; patterns->width == EACH_GLOB && i < user->globs.count; i++)
            want(patterns, user->prefix,
                 is_cache_glob(user->globs.items[i]) ? "*cache-*" : user->globs.items[i]);
    }
    if (patterns->width == ALL_APPS && common.data)
        want(patterns, common, "*");
}

static void plan(struct task *task)
{
    struct redis_patterns *patterns = container_of(task, struct redis_patterns, plan);
    list_for_each(link, &patterns->patterns)
        pattern_of(link)->is_wanted = false;
    patterns->is_covered = false;
    want_for_users(patterns);
    list_for_each(link, &patterns->patterns)
        if (pattern_of(link)->is_wanted && !pattern_of(link)->is_confirmed)
            return;

    /* The old ones go only now, so that nothing is missed in between. */
    patterns->is_covered = true;
    free_unwanted(patterns);
    list_for_each(link, &patterns->users) {
        if (user_of(link)->is_waiting) {
            user_of(link)->is_waiting = false;
            user_of(link)->covered(user_of(link));
        }
    }
}

void redis_patterns_want(struct redis_patterns *patterns, struct redis_pattern_user *user,
                         struct string_list globs)
{
    redis_patterns_drop(patterns, user);
    user->globs = globs;
    user->is_waiting = true;
    list_append(&patterns->users, &user->link);
    task_defer(&patterns->plan);
}

void redis_patterns_drop(struct redis_patterns *patterns, struct redis_pattern_user *user)
{
    if (list_linked(&user->link))
        task_defer(&patterns->plan);
    list_remove(&user->link);
    string_list_free(&user->globs);
}

struct redis_patterns *redis_patterns_new(struct redis_shard *shard, const size_t *app_count)
{
    struct redis_patterns *patterns = xmalloc(sizeof *patterns);
    *patterns = (struct redis_patterns){.shard = shard, .app_count = app_count, .plan.run = plan};
    list_init(&patterns->users);
    list_init(&patterns->patterns);
    return patterns;
}

void redis_patterns_free(struct redis_patterns *patterns)
{
    list_for_each(link, &patterns->patterns)
        free_pattern(pattern_of(link));
    task_cancel(&patterns->plan);
    free(patterns);
}
