/* Settings: a line of flags, a line that is CRIER_HISTORY, and then the file. They are only read
 * and checked, so nothing that they name is opened or run. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "server/settings/arguments.h"
#include "server/settings/settings.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_WORDS = 24
};

static void read_settings(char *const *words, const char *path)
{
    struct arguments arguments;
    struct error error = {""};
    struct settings *settings = NULL;
    if (arguments_parse(&arguments, words, NULL, &error)) {
        json_object_set_new(arguments.flags, "config", json_string(path));
        settings = settings_read(&arguments, false, &error);
    }
    require((settings && settings_check(settings, &error)) || error.text[0]);
    settings_free(settings);
    arguments_free(&arguments);
}

void fuzz_settings(struct slice input)
{
    struct slice flags = slice_split(&input, '\n');
    char *words[MAX_WORDS + 1] = {0};
    for (size_t i = 0; flags.len && i < MAX_WORDS; i++)
        words[i] = slice_dup(slice_split(&flags, ' '));

    char *variable = slice_dup(slice_split(&input, '\n'));
    /* Not setenv(), which keeps every value for good. */
    static struct buffer assignment;
    unsetenv("CRIER_HISTORY");
    assignment.len = 0;
    buffer_printf(&assignment, "CRIER_HISTORY=%s", variable);
    if (*variable)
        putenv(buffer_text(&assignment));
    free(variable);

    struct slice contents = input.len ? input : SLICE("{}");
    int file = memfd_create("settings", 0);
    require(write(file, contents.data, contents.len) == (ssize_t)contents.len);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    read_settings(words, path);
    close(file);
    for (char **word = words; *word; word++)
        free(*word);
}
