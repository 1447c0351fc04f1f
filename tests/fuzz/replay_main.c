/* tests/fuzz/replay_main.c: fuzz-replay TARGET FILE... runs each file, and each start of it, with
 * no need of libFuzzer. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_INPUT_BYTES = 1024 * 1024,
    MAX_CUTS = 100
};

/* In an allocation of its own size, so that a read past the end is seen. */
static void run(fuzz_fn *target, const char *bytes, size_t len)
{
    char *exact = xmalloc(len);
    memcpy(exact, bytes, len);
    target((struct slice){exact, len});
    free(exact);
}

int main(int count, char **words)
{
    fuzz_fn *target = fuzz_start(words[1]);
    require(count > 2);
    for (int i = 2; i < count; i++) {
        struct buffer input = {0};
        printf("%s\n", words[i]);
        fflush(stdout);
        require(file_read(words[i], MAX_INPUT_BYTES, &input) && input.len);
        run(target, input.data, input.len);
        for (size_t len = 1; len < input.len; len += input.len / MAX_CUTS + 1)
            run(target, input.data, len);
        buffer_free(&input);
    }
    return 0;
}
