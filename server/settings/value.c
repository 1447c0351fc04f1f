#include "server/settings/value.h"

#include <inttypes.h>
#include <math.h>

#include "auth/access.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "channels/names/history_rule.h"
#include "server/settings/problems.h"

#define RULE(kind, field) .type = SETTING_##kind, .offset = offsetof(struct history_rule, field)

#define RULE_GLOB                                                                                  \
    {                                                                                              \
        "glob", RULE(TEXT, glob), .problem = channel_glob_problem                                  \
    }
#define RULE_COUNT(name)                                                                           \
    {                                                                                              \
        name, RULE(NUMBER, max_events), .min = 1, .max = INT32_MAX                                 \
    }
#define RULE_SECONDS(most)                                                                         \
    {                                                                                              \
        "seconds", RULE(DURATION, max_age_ms), .min = 1, .max = UINT64_C(1000) * (most)            \
    }
#define RULE_BYTES                                                                                 \
    {                                                                                              \
        "bytes", RULE(NUMBER, max_bytes), .min = 1, .max = UINT64_C(1) << 48                       \
    }

enum {
    DAY_SECONDS = 24 * 3600,
    DECADE_SECONDS = 10 * 366 * DAY_SECONDS
};

/* Each setting of rules. `members` are in the order in which a rule's short form has them. */
static const struct rule_form {
    const char *setting;
    struct history_rule defaults;
    const char *member_names;
    struct setting members[6];
} rule_forms[] = {
    {"history",
     {.kind = RULE_HISTORY,
      .max_events = HISTORY_DEFAULT_EVENTS,
      .max_age_ms = HISTORY_DEFAULT_AGE_MS,
      .max_bytes = HISTORY_DEFAULT_BYTES},
     "glob, count, seconds, bytes and client_events",
     {RULE_GLOB,
      RULE_COUNT("count"),
      RULE_SECONDS(DECADE_SECONDS),
      RULE_BYTES,
      {"client_events", RULE(TEXT, client_events)}}},
    {"state",
     {.kind = RULE_STATE,
      .max_events = STATE_DEFAULT_KEYS,
      .max_age_ms = STATE_DEFAULT_AGE_MS,
      .max_bytes = HISTORY_DEFAULT_BYTES},
     "glob, keys, seconds and bytes",
     {RULE_GLOB, RULE_COUNT("keys"), RULE_SECONDS(DECADE_SECONDS), RULE_BYTES}},
    {"acks",
     {.kind = RULE_ACKS, .max_age_ms = ACKS_DEFAULT_WAIT_MS},
     "glob and seconds",
     {RULE_GLOB, RULE_SECONDS(DAY_SECONDS)}},
};

static bool refuse(const struct setting *setting, const char *text, const char *problem,
                   struct error *error)
{
    if (setting->traits & SECRET)
        return error_set(error, "the value %s", problem);
    return error_set(error, "\"%.200s\" %s", text, problem);
}

static bool store_number(const struct setting *setting, const char *text, uint64_t *field,
                         struct error *error)
{
    if (slice_to_u64(slice_of(text), field) && *field >= setting->min && *field <= setting->max)
        return true;
    error_set(error, "is not a whole number from %" PRIu64 " to %" PRIu64, setting->min,
              setting->max);
    return refuse(setting, text, error->text, error);
}

static bool store_duration(const struct setting *setting, const char *text, uint64_t *field,
                           struct error *error)
{
    char *end;
    double ms = strtod(text, &end) * 1000;
    if (!*end && !text[strspn(text, "0123456789.e-")] && ms >= (double)setting->min &&
        ms <= (double)setting->max) {
        *field = ms > 0 && ms < 1 ? 1 : (uint64_t)llround(ms);
        return true;
    }
    error_set(error, "is not a number of seconds from %.12g to %.12g", (double)setting->min / 1000,
              (double)setting->max / 1000);
    return refuse(setting, text, error->text, error);
}

/* The place of `word` among `words`, which `|` separates, or -1. */
static int find_word(const char *words, struct slice word)
{
    struct slice rest = slice_of(words);
    for (int place = 0; rest.data; place++)
        if (slice_equal(slice_split(&rest, '|'), word))
            return place;
    return -1;
}

static bool store_choice(const struct setting *setting, const char *text, unsigned *field,
                         struct error *error)
{
    int place = find_word(setting->hint, slice_of(text));
    if (place < 0)
        return error_set(error, "\"%.200s\" is not one of %s", text, setting->hint);
    *field = (unsigned)place;
    return true;
}

static bool store_hook(const char *text, char **hooks, struct error *error)
{
    struct slice target = slice_of(text);
    struct slice name = slice_split(&target, '=');
    int kind = find_word("connect|subscribe|client-event", name);
    if (kind < 0 || !target.len)
        return error_set(error, "must be connect=TARGET, subscribe=TARGET or client-event=TARGET");
    if (strstr(text, ",connect=") || strstr(text, ",subscribe=") || strstr(text, ",client-event="))
        return error_set(error, "holds several hooks: repeat the flag, or use a JSON array");
    if (hooks[kind])
        return error_set(error, "there are two %.*s hooks", SLICE_ARGS(name));
    struct slice path = target;
    bool is_file = slice_take(&path, SLICE("exec:")) || slice_take(&path, SLICE("plugin:"));
    if (is_file ? !path.len : http_url_problem(target.data) != NULL)
        return error_set(error, "the %.*s hook is not an http(s) URL, exec:PATH or plugin:PATH",
                         SLICE_ARGS(name));
    hooks[kind] = slice_dup(target);
    return true;
}

static bool store_switch(const struct setting *setting, const char *text, bool *field,
                         struct error *error)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (slice_is_nocase(slice_of(text), words[i])) {
            *field = i % 2;
            return true;
        }
    }
    return refuse(setting, text, "is not true or false (or 1, 0, yes, no, on or off)", error);
}

/* What a file or a shell leaves around a value cannot be seen, and makes it match nothing. */
static const char *stray_character_problem(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\r')
            return "holds a carriage return (CR), as a file with Windows line ends leaves: remove "
                   "it";
        if (text.data[i] == '\n')
            return "holds a line feed (LF), as `echo` leaves at the end: remove it";
        if ((unsigned char)text.data[i] < ' ')
            return "holds a tab or another control character: remove it";
    }
    return slice_trim(text).len == text.len ? NULL : "starts or ends with a space: remove it";
}

static bool store_text(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    if (!*text)
        return error_set(error, "must not be empty");
    const char *problem = stray_character_problem(slice_of(text));
    if (problem)
        return error_set(error, "the value %s", problem);
    problem = setting->problem ? setting->problem(text) : NULL;
    if (problem)
        return refuse(setting, text, problem, error);

    switch (setting->type) {
    case SETTING_SWITCH:
        return store_switch(setting, text, field, error);
    case SETTING_NUMBER:
        return store_number(setting, text, field, error);
    case SETTING_DURATION:
        return store_duration(setting, text, field, error);
    case SETTING_CHOICE:
        return store_choice(setting, text, field, error);
    case SETTING_HOOKS:
        return store_hook(text, field, error);
    case SETTING_LIST:
        string_list_add(field, slice_of(text));
        return true;
    default:
        *(char **)field = xstrdup(text);
        return true;
    }
}

static bool store_scalar(const struct setting *setting, const json_t *value, void *field,
                         struct error *error)
{
    bool is_numeric = setting->type == SETTING_NUMBER || setting->type == SETTING_DURATION;
    struct buffer text = {0};
    if (json_is_string(value))
        buffer_add_text(&text, json_string_value(value));
    else if (json_is_integer(value))
        buffer_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value) && is_numeric)
        buffer_printf(&text, "%.15g", json_real_value(value));
    else if (json_is_boolean(value) && setting->type == SETTING_SWITCH)
        buffer_add_text(&text, json_is_true(value) ? "true" : "false");
    else if (setting->type == SETTING_SWITCH)
        return error_set(error, "must be true or false");
    else
        return error_set(error, "must be %s", is_numeric ? "a number" : "a string");
    bool stored = store_text(setting, buffer_text(&text), field, error);
    buffer_free(&text);
    return stored;
}

/* Turns GLOB[=COUNT[/SECONDS]] into the object that says the same. */
static json_t *expand_rule(const struct rule_form *form, const char *text)
{
    const char *equals = strrchr(text, '=');
    struct slice seconds = slice_of(equals ? equals + 1 : NULL);
    struct slice count = seconds;
    if (!equals || !form->members[2].name)
        seconds = SLICE_NONE;
    else
        count = slice_split(&seconds, '/');
    struct slice parts[] = {
        {text, equals ? (size_t)(equals - text) : strlen(text)}, count, seconds};
    json_t *rule = json_object();
    for (size_t i = 0; i < ARRAY_LEN(parts) && parts[i].data; i++)
        json_object_set_new(rule, form->members[i].name,
                            json_stringn_nocheck(parts[i].data, parts[i].len));
    return rule;
}

static bool read_rule(const struct rule_form *form, json_t *object, struct history_rule *rule,
                      struct error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        const struct setting *member = setting_named(form->members, slice_of(key));
        if (!member)
            return error_set(error, "a rule has no key \"%.100s\", only %s", key,
                             form->member_names);
        if (!strcmp(key, "client_events") && json_is_boolean(value))
            rule->client_events = json_is_true(value) ? xstrdup("*") : NULL;
        else if (!json_is_null(value) &&
                 !store_scalar(member, value, (char *)rule + member->offset, error))
            return error_set(error, "a rule's %s: %s", key, error->text);
    }
    const char *events = rule->client_events;
    if (events && events[0] != '*' && !slice_starts(slice_of(events), SLICE("client")))
        return error_set(error,
                         "a rule's client_events: \"%.100s\" matches no client- event; "
                         "give true, false or a glob",
                         events);
    return rule->glob || error_set(error, "a rule needs a glob");
}

static bool store_rule(const struct setting *setting, json_t *value, struct history_rules *rules,
                       struct error *error)
{
    if (!json_is_string(value) && !json_is_object(value))
        return error_set(error, "a rule must be a string or an object");
    const struct rule_form *form = rule_forms;
    while (strcmp(form->setting, setting->name) != 0)
        form++;
    json_t *object =
        json_is_string(value) ? expand_rule(form, json_string_value(value)) : json_incref(value);
    struct history_rule rule = form->defaults;
    bool valid = read_rule(form, object, &rule, error);
    if (valid)
        history_rules_add(rules, &rule);
    free(rule.glob);
    free(rule.client_events);
    json_decref(object);
    return valid;
}

static bool store_item(const struct setting *setting, json_t *value, void *field,
                       struct error *error)
{
    return setting->type == SETTING_HISTORY ? store_rule(setting, value, field, error)
                                            : store_scalar(setting, value, field, error);
}

bool value_store(const struct setting *setting, json_t *value, void *owner, struct error *error)
{
    void *field = (char *)owner + setting->offset;
    if (!setting_repeats(setting))
        return store_scalar(setting, value, field, error);
    if (json_is_string(value) && (setting->traits & COMMAS) &&
        strchr(json_string_value(value), ','))
        return refuse(setting, json_string_value(value), "has a comma: use an array", error);
    /* As in a flag or a variable, an empty text is an empty list. */
    bool is_blank =
        json_is_string(value) && (setting->traits & COMMAS) && !json_string_length(value);
    if (!json_is_array(value) && !is_blank)
        return store_item(setting, value, field, error);
    if (!json_array_size(value) && (setting->traits & NEVER_EMPTY))
        return error_set(error, "must not be empty; leave it out to get the default");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!store_item(setting, json_array_get(value, i), field, error))
            return false;
    return true;
}

void value_split(const struct setting *setting, const char *text, json_t *items)
{
    if (!(setting->traits & COMMAS)) {
        json_array_append_new(items, json_string_nocheck(text));
        return;
    }
    for (struct slice rest = slice_of(text); rest.data;) {
        struct slice item = slice_trim(slice_split(&rest, ','));
        if (item.len)
            json_array_append_new(items, json_stringn_nocheck(item.data, item.len));
    }
}

void value_describe(const struct setting *setting, const void *owner, struct buffer *out)
{
    const void *field = (const char *)owner + setting->offset;
    const struct string_list *list = field;
    if (setting->type == SETTING_TEXT)
        buffer_add_text(out, *(char *const *)field);
    else if (setting->type == SETTING_SWITCH)
        buffer_add_u64(out, *(const bool *)field);
    else if (setting->type == SETTING_CHOICE)
        buffer_add_u64(out, *(const unsigned *)field);
    else if (setting->type != SETTING_LIST)
        buffer_add_u64(out, *(const uint64_t *)field);
    else
        for (size_t i = 0; i < list->count; i++)
            buffer_printf(out, "%s\n", list->items[i]);
}

void value_free(const struct setting *setting, void *owner)
{
    void *field = (char *)owner + setting->offset;
    if (setting->type == SETTING_TEXT)
        free(*(char **)field);
    else if (setting->type == SETTING_LIST)
        string_list_free(field);
    else if (setting->type == SETTING_HISTORY)
        history_rules_free(field);
    else if (setting->type == SETTING_HOOKS)
        for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++)
            free(((char **)field)[kind]);
}
