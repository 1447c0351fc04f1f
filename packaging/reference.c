/* Completes docs/settings.md or the man page from the table of settings.
 * Usage: crier-reference markdown|man INPUT OUTPUT */
#include "server/settings/reference.h"
#include "base/file.h"

/* INPUT is kept up to the end of the line that says this. */
#define MARK "The rest is generated from server/settings/table.c"

enum {
    MAX_INPUT_BYTES = 1024 * 1024
};

int main(int argc, char **argv)
{
    struct buffer input = {0};
    const char *mark = argc == 4 && file_read(argv[2], MAX_INPUT_BYTES, &input)
                           ? strstr(buffer_text(&input), MARK)
                           : NULL;
    FILE *output = mark ? fopen(argv[3], "w") : NULL;
    if (output) {
        fprintf(output, "%.*s\n", (int)(strchrnul(mark, '\n') - input.data), input.data);
        reference_write(output, settings_table,
                        strcmp(argv[1], "man") != 0 ? REFERENCE_MARKDOWN : REFERENCE_MAN);
    }
    buffer_free(&input);
    if (output && fclose(output) == 0)
        return 0;
    fputs("usage: crier-reference markdown|man INPUT OUTPUT, where INPUT says: " MARK "\n", stderr);
    return 1;
}
