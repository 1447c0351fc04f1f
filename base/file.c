#include "base/file.h"

#include <errno.h>
#include <stdio.h>

bool file_read(const char *path, size_t max_bytes, struct buffer *out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t start = out->len;
    int problem = 0;
    while (!problem && !feof(file)) {
        out->len += fread(buffer_reserve(out, BUFSIZ), 1, BUFSIZ, file);
        if (ferror(file))
            problem = errno;
        else if (out->len - start > max_bytes)
            problem = EFBIG;
    }
    fclose(file);
    if (problem)
        out->len = start;
    errno = problem;
    return !problem;
}
