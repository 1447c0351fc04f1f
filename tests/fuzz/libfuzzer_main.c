/* tests/fuzz/libfuzzer_main.c: libFuzzer's entry points. It passes over --target=NAME. */
#include "tests/fuzz/fuzz.h"

static fuzz_fn *target;

int LLVMFuzzerInitialize(int *count, char ***words)
{
    struct slice name = slice_of(*count > 1 ? (*words)[1] : NULL);
    target = fuzz_start(slice_take(&name, SLICE("--target=")) ? name.data : NULL);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    target((struct slice){(const char *)data, len});
    return 0;
}
