/* base/file.h: reading a small file whole. It blocks, so it is for start-up and reloads. */
#ifndef CRIER_BASE_FILE_H
#define CRIER_BASE_FILE_H

#include "base/buffer.h"

/* Appends the file's bytes to `out`. On failure it sets errno, to EFBIG beyond `max_bytes`, and
 * leaves `out` as it was. */
bool file_read(const char *path, size_t max_bytes, struct buffer *out);

#endif
