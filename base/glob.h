/* base/glob.h: patterns in which `*` stands for any run of bytes and all else for itself. */
#ifndef CRIER_BASE_GLOB_H
#define CRIER_BASE_GLOB_H

#include "base/slice.h"

bool glob_match(struct slice pattern, struct slice text);

#endif
