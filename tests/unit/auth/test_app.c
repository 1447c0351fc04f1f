#include "tests/unit/auth/test_app.h"

#include "tests/unit/support/unit.h"

const struct access_options test_app = {.app_id = "3",
                                        .app_key = TEST_KEY,
                                        .secrets = {(char *[]){TEST_SECRET}, 1},
                                        .public_channels = {(char *[]){"*"}, 1}};

int test_app_open(void **state)
{
    unit_open_loop(state);
    struct error error;
    *state = access_new(&test_app, NULL, &error);
    return *state ? 0 : -1;
}

int test_app_close(void **state)
{
    access_free(*state);
    return unit_close_loop(state);
}
