/* tests/unit/support/unit.h: cmocka, and what most unit tests need beside it. */
#ifndef CRIER_TESTS_UNIT_SUPPORT_UNIT_H
#define CRIER_TESTS_UNIT_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/slice.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_slice(actual, expected) check_slice(actual, expected, __FILE__, __LINE__)
void check_slice(struct slice actual, const char *expected, const char *file, int line);

/* A repeatable number below `bound`; `seed` is the generator's state. */
uint32_t seeded_below(uint64_t *seed, uint32_t bound);

/* Turns the open loop until `condition` holds; fails the test if that takes 20 s. */
#define RUN_UNTIL(condition)                                                                       \
    for (uint64_t deadline = unit_deadline(); !(condition);)                                       \
    unit_turn(deadline, #condition)
uint64_t unit_deadline(void);
void unit_turn(uint64_t deadline, const char *condition);

/* cmocka fixtures: the second fails if the test left a handle open. */
int unit_open_loop(void **state);
int unit_close_loop(void **state);

#endif
