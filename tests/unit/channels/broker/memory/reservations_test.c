#include "channels/broker/memory/reservations.h"

#include "tests/unit/support/unit.h"

TEST(shrinking_drops_the_least_recently_set)
{
    struct reservations set = {0};
    reservations_set(&set, SLICE("a"), SLICE("1"), 60000);
    reservations_set(&set, SLICE("b"), SLICE("2"), 60000);
    reservations_set(&set, SLICE("a"), SLICE("3"), 60000);
    reservations_shrink(&set, set.bytes - 1);
    assert_slice(reservations_holder(&set, SLICE("a")), "3");
    assert_null(reservations_holder(&set, SLICE("b")).data);
    reservations_shrink(&set, 0);
    assert_int_equal(table_count(&set.names), 0);
}

TEST(a_reservation_frees_its_memory_when_it_lapses)
{
    struct reservations set = {0};
    reservations_set(&set, SLICE("key"), SLICE_NONE, 1);
    assert_non_null(reservations_holder(&set, SLICE("key")).data);
    RUN_UNTIL(set.bytes == 0);
    assert_null(reservations_holder(&set, SLICE("key")).data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shrinking_drops_the_least_recently_set),
        cmocka_unit_test(a_reservation_frees_its_memory_when_it_lapses),
    };
    return cmocka_run_group_tests(tests, unit_open_loop, unit_close_loop);
}
