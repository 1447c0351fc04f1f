#include "server/settings/arguments.h"

#include "server/settings/value.h"

static void add_flag(json_t *flags, const struct setting *setting, const char *text)
{
    if (!setting_repeats(setting)) {
        json_object_set_new(flags, setting->name, json_string_nocheck(text));
        return;
    }
    if (!json_object_get(flags, setting->name))
        json_object_set_new(flags, setting->name, json_array());
    value_split(setting, text, json_object_get(flags, setting->name));
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] == '-';
}

/* Reads the flag at `**words`, and moves on to its value if that is a word of its own. */
static bool parse_flag(json_t *flags, char *const **words, const struct setting *options,
                       struct error *error)
{
    struct slice value = slice_of(**words + 2);
    struct slice name = slice_split(&value, '=');
    const struct setting *setting = setting_named(options, name);
    if (!setting)
        setting = setting_named(settings_table, name);
    if (!setting) {
        const struct setting *meant = setting_resembling(settings_table, name);
        return error_set(error, "unknown flag --%.*s; %s%s", SLICE_ARGS(name),
                         meant ? "it is spelt --" : "see --help", meant ? meant->name : "");
    }

    const char *next = (*words)[1];
    if (value.data)
        add_flag(flags, setting, value.data);
    else if (setting->type == SETTING_SWITCH)
        add_flag(flags, setting, "true");
    else if (next && !is_flag(next))
        add_flag(flags, setting, *++*words);
    else
        return error_set(error, "--%s needs a value: %s", setting->name, setting->hint);
    return true;
}

bool arguments_parse(struct arguments *arguments, char *const *words, const struct setting *options,
                     struct error *error)
{
    *arguments = (struct arguments){.flags = json_object()};
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (!strcmp(*words, "--help") || !strcmp(*words, "-h"))
            arguments->help = true;
        else if (!strcmp(*words, "--version"))
            arguments->version = true;
        else if (!is_flag(*words))
            string_list_add(&arguments->operands, slice_of(*words));
        else if (!parse_flag(arguments->flags, &words, options, error))
            return false;
    }
    if (*words)
        while (*++words)
            string_list_add(&arguments->operands, slice_of(*words));
    return true;
}

bool options_read(const struct arguments *arguments, const struct setting *options, void *owner,
                  struct error *error)
{
    for (const struct setting *option = options; option->name; option++) {
        json_t *value = json_incref(json_object_get(arguments->flags, option->name));
        if (!value)
            value = json_string(option->preset);
        bool valid = !value || value_store(option, value, owner, error);
        json_decref(value);
        if (!valid)
            return error_set(error, "--%s: %s", option->name, error->text);
    }
    return true;
}

void options_free(const struct setting *options, void *owner)
{
    for (; options->name; options++)
        value_free(options, owner);
}

const char *arguments_or_variable(const struct arguments *arguments, const struct setting *setting)
{
    const char *text = json_string_value(json_object_get(arguments->flags, setting->name));
    struct setting_names names = setting_names(setting);
    return text ? text : getenv(names.variable);
}

void arguments_free(struct arguments *arguments)
{
    json_decref(arguments->flags);
    string_list_free(&arguments->operands);
}
