/* tests/unit/auth/test_app.h: an app with the key and secret of Pusher's published examples. */
#ifndef CRIER_TESTS_UNIT_AUTH_TEST_APP_H
#define CRIER_TESTS_UNIT_AUTH_TEST_APP_H

#include "auth/access.h"

#define TEST_KEY "278d425bdf160c739803"
#define TEST_SECRET "7ad3773142a6692b25b8"

/* Every channel is public that can be. */
extern const struct access_options test_app;

/* cmocka fixtures that open the loop and keep an access to `test_app` in `*state`. */
int test_app_open(void **state);
int test_app_close(void **state);
#define APP_TEST(name) cmocka_unit_test_setup_teardown(name, test_app_open, test_app_close)

#endif
