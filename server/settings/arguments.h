/* server/settings/arguments.h: a command line, sorted into flags and operands. */
#ifndef CRIER_SERVER_SETTINGS_ARGUMENTS_H
#define CRIER_SERVER_SETTINGS_ARGUMENTS_H

#include <jansson.h>

#include "base/error.h"
#include "base/string_list.h"
#include "server/settings/table.h"

/* Owns its members until arguments_free(). */
struct arguments {
    json_t *flags; /* by name: a string, or an array of them for a flag that repeats */
    struct string_list operands;
    bool help, version;
};

/* `words` ends with NULL. They may name any setting, or one of a command's own `options` (a table,
 * or NULL). The caller frees `arguments` even after a failure. */
bool arguments_parse(struct arguments *arguments, char *const *words, const struct setting *options,
                     struct error *error);

/* Fills in the fields of zeroed `owner` that `options` describes. The caller releases them with
 * options_free(), even after a failure. */
bool options_read(const struct arguments *arguments, const struct setting *options, void *owner,
                  struct error *error);
void options_free(const struct setting *options, void *owner);

/* What a flag, or else a variable, gives for a setting that does not repeat; borrowed, or NULL. */
const char *arguments_or_variable(const struct arguments *arguments, const struct setting *setting);

void arguments_free(struct arguments *arguments);

#endif
