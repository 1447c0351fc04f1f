#include <ctype.h>
#include <stdio.h>

#include "server/settings/table.h"

struct setting_names setting_names(const struct setting *setting)
{
    struct setting_names names = {.variable = "CRIER_"};
    snprintf(names.flag, sizeof names.flag, "--%s", setting->name);
    char *variable = names.variable + strlen(names.variable);
    for (size_t i = 0; setting->name[i]; i++) {
        names.key[i] = setting->name[i] == '-' ? '_' : setting->name[i];
        variable[i] = (char)toupper(names.key[i]);
    }
    return names;
}

static bool resembles(const char *name, struct slice spelling)
{
    for (size_t i = 0; i < spelling.len; i++) {
        unsigned char c = (unsigned char)spelling.data[i];
        if (!isalnum(c))
            continue;
        name += *name == '-';
        if (*name++ != tolower(c))
            return false;
    }
    return !*name || !strcmp(name, "s");
}

const struct setting *setting_resembling(const struct setting *table, struct slice spelling)
{
    for (; table && table->name; table++)
        if (resembles(table->name, spelling))
            return table;
    return NULL;
}

const struct setting *setting_named(const struct setting *table, struct slice name)
{
    for (; table && table->name; table++)
        if (slice_is(name, table->name))
            return table;
    return NULL;
}
