/* Against a real cluster of three masters, the last of which starts with no slot. */
#include "channels/broker/redis/shards/shards.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/loop.h"
#include "tests/unit/support/unit.h"

enum {
    NODES = 3,
    BUS_OFFSET = 1
};

static struct node {
    char folder[32], id[48];
    int port;
    pid_t pid;
    redisContext *admin;
} nodes[NODES];

static char url[64];
static struct redis_shards *shards;
static struct redis_client *client;
static struct {
    unsigned ups, downs, sent, answered, failed, confirmed, lost, refused, messages;
} seen;

/* Valid until the next call. */
static const char *ask(struct node *node, const char *format, ...)
{
    static char text[4096];
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(node->admin, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text, "%s", reply && reply->str ? reply->str : "");
    freeReplyObject(reply);
    return text;
}

/* False if its ports were taken. */
static bool start_node(struct node *node)
{
    char socket[64];
    snprintf(socket, sizeof socket, "%s/socket", node->folder);
    node->port = 5000 + (int)crypto_random_below(4000);
    node->pid = fork();
    if (node->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--port", resp_decimal((uint64_t)node->port).text,
               "--cluster-port", resp_decimal((uint64_t)node->port + BUS_OFFSET).text, "--bind",
               "127.0.0.1", "--unixsocket", socket, "--cluster-enabled", "yes", "--save", "",
               "--cluster-require-full-coverage", "no", "--dir", node->folder, "--logfile",
               "/dev/null", NULL);
        _exit(1);
    }
    while (waitpid(node->pid, NULL, WNOHANG) == 0) {
        node->admin = redisConnectUnix(socket);
        if (!node->admin->err && *ask(node, "PING"))
            return true;
        redisFree(node->admin);
        usleep(2000);
    }
    return false;
}

static int start_cluster(void **state)
{
    signal(SIGPIPE, SIG_IGN);
    for (struct node *node = nodes; node < nodes + NODES; node++) {
        snprintf(node->folder, sizeof node->folder, "/tmp/crier-test-XXXXXX");
        if (!mkdtemp(node->folder))
            return -1;
        for (int tries = 1; !start_node(node); tries++)
            if (tries == 10)
                return -1;
        snprintf(node->id, sizeof node->id, "%.40s", ask(node, "CLUSTER MYID"));
        ask(node, "CLUSTER SET-CONFIG-EPOCH %d", (int)(node - nodes) + 1);
        for (struct node *other = nodes; other < node; other++)
            ask(node, "CLUSTER MEET 127.0.0.1 %d %d", other->port, other->port + BUS_OFFSET);
        if (node < nodes + 2)
            ask(node, node == nodes ? "CLUSTER ADDSLOTSRANGE 0 8191"
                                    : "CLUSTER ADDSLOTSRANGE 8192 16383");
    }
    unit_open_loop(state);
    for (struct node *node = nodes; node < nodes + NODES; node++)
        RUN_UNTIL(strstr(ask(node, "CLUSTER INFO"), "state:ok\r\ncluster_slots_assigned:16384") &&
                  strstr(ask(node, "CLUSTER INFO"), "known_nodes:3") &&
                  !strstr(ask(node, "CLUSTER NODES"), "handshake"));
    return unit_close_loop(state);
}

static int stop_cluster(void **state)
{
    (void)state;
    for (struct node *node = nodes; node < nodes + NODES; node++) {
        redisFree(node->admin);
        kill(node->pid, SIGKILL);
        waitpid(node->pid, NULL, 0);
        if (chdir(node->folder) || (unlink("socket"), unlink("nodes.conf"), rmdir(node->folder)))
            return -1;
    }
    return 0;
}

static void on_up(void *owner, struct redis_shard *shard)
{
    (void)owner, (void)shard;
    seen.ups++;
}

static void on_down(void *owner, struct redis_shard *shard, const char *why)
{
    (void)owner, (void)shard, (void)why;
    seen.downs++;
}

static int open_shards(void **state)
{
    static const struct redis_client_listener listener = {.up = on_up, .down = on_down};
    struct error error;
    memset(&seen, 0, sizeof seen);
    unit_open_loop(state);
    snprintf(url, sizeof url, "redis://localhost:%d", nodes[0].port);
    shards = redis_shards_new(&(struct redis_options){.url = url, .lease_ms = 10000, .quiet = true},
                              &error);
    client = redis_client_new(shards, "crier:", &listener, NULL);
    RUN_UNTIL(redis_shards_are_up(shards));
    return 0;
}

static int close_shards(void **state)
{
    redis_client_free(client);
    redis_shards_free(shards);
    return unit_close_loop(state);
}

static void on_counted(void *context, const struct redis_result *result)
{
    (void)context;
    if (result->outcome != REDIS_ANSWERED) {
        seen.failed++;
        return;
    }
    /* It ran once, and in its turn. */
    assert_int_equal(result->reply->integer, ++seen.answered);
}

/* Each call returns its number if all before it have run once. `other` is a second key. */
static void count(const char *key, const char *other, unsigned calls)
{
    const struct redis_script *script = redis_script_of(
        shards, SLICE("return redis.call('INCR', KEYS[1]) == ARGV[1] + 0 and ARGV[1] + 0 or -1"));
    for (unsigned end = seen.sent + calls; seen.sent < end; seen.sent++)
        redis_call(client,
                   &(struct redis_request){
                       .script = script,
                       .key = slice_of(key),
                       .words = RESP_WORDS(SLICE("2"), slice_of(key), slice_of(other),
                                           slice_of(resp_decimal(seen.sent + 1).text))},
                   on_counted, NULL);
}

static struct node *owner_of(unsigned slot)
{
    const char *address = redis_shard_address(redis_shard_of(shards, slot));
    struct node *node = nodes;
    while (!strstr(address, resp_decimal((uint64_t)node->port).text))
        node++;
    return node;
}

static void turn(unsigned times)
{
    for (uint64_t deadline = unit_deadline(); times--;)
        unit_turn(deadline, "a turn");
}

/* Calls go on between all the steps. */
static void move_slot(const char *key, const char *other, struct node *from, struct node *to)
{
    unsigned slot = redis_slot(slice_of(key));
    ask(to, "CLUSTER SETSLOT %u IMPORTING %s", slot, from->id);
    ask(from, "CLUSTER SETSLOT %u MIGRATING %s", slot, to->id);
    count(key, other, 20), turn(2);
    ask(from, "MIGRATE 127.0.0.1 %d %s 0 5000", to->port, key);
    count(key, other, 20), turn(2);
    count(key, other, 20);
    assert_string_equal(ask(to, "CLUSTER SETSLOT %u NODE %s", slot, to->id), "OK");
    ask(from, "CLUSTER SETSLOT %u NODE %s", slot, to->id);
    count(key, other, 20), turn(1);
    count(key, other, 20);
    RUN_UNTIL(seen.answered + seen.failed == seen.sent);
    assert_int_equal(seen.failed, 0);
}

static void on_confirmed(struct redis_subscription *subscription)
{
    (void)subscription;
    seen.confirmed++;
}

static void on_lost(struct redis_subscription *subscription)
{
    (void)subscription;
    seen.lost++;
}

static void on_refused(struct redis_subscription *subscription, const char *error)
{
    (void)subscription;
    assert_non_null(strstr(error, "NOPERM"));
    seen.refused++;
}

static void on_message(struct redis_subscription *subscription, struct slice name,
                       struct slice payload)
{
    (void)subscription, (void)name;
    assert_slice(payload, "hello");
    seen.messages++;
}

static const struct redis_subscription_listener subscriber = {on_confirmed, on_lost, on_refused,
                                                              on_message};

TEST(slots_are_those_of_redis)
{
    static const char *const keys[] = {"",    "123456789", "{a}b",  "x{}{a}", "x{{a}}",
                                       "a{b", "a}{b}c",    "\377é", "{a}{b}"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        redisReply *reply = redisCommand(nodes[0].admin, "CLUSTER KEYSLOT %s", keys[i]);
        assert_int_equal(redis_slot(slice_of(keys[i])), reply->integer);
        freeReplyObject(reply);
    }
    for (unsigned slot = 0; slot < REDIS_SLOTS; slot++)
        assert_int_equal(redis_slot(slice_of(redis_slot_tag(slot))), slot);
}

TEST(calls_keep_their_order_through_a_script_flush)
{
    count("flushed", "flushed", 50);
    RUN_UNTIL(seen.answered == 50);
    ask(owner_of(redis_slot(SLICE("flushed"))), "SCRIPT FLUSH");
    for (int i = 0; i < 10; i++)
        count("flushed", "flushed", 10), turn(1);
    RUN_UNTIL(seen.answered + seen.failed == seen.sent);
    assert_int_equal(seen.failed, 0);
    assert_int_equal(seen.ups, 2);
}

TEST(calls_and_subscriptions_follow_a_slot_to_a_new_master_and_on)
{
    struct redis_subscription sharded, classic;
    redis_listen(client, &sharded, REDIS_SHARDED, SLICE("a"), &subscriber);
    redis_listen(client, &classic, REDIS_CLASSIC, SLICE("a"), &subscriber);
    count("a", "a", 1);
    RUN_UNTIL(seen.confirmed == 2 && seen.answered);

    move_slot("a", "a", &nodes[1], &nodes[2]);
    RUN_UNTIL(seen.confirmed == 3);
    assert_int_equal(seen.ups, 3);
    /* A key that does not exist makes Redis answer TRYAGAIN until the slot has moved. */
    count("a", "a", 1);
    move_slot("a", "{a}missing", &nodes[2], &nodes[0]);
    RUN_UNTIL(seen.downs == 1 && redis_subscription_shard(&sharded));
    assert_ptr_equal(redis_subscription_shard(&sharded), redis_shard_of(shards, sharded.slot));
    assert_ptr_equal(owner_of(sharded.slot), &nodes[0]);
    /* The emptied master turns into a replica, which may take the subscription for a moment. */
    assert_in_range(seen.lost, 2, 3);
    assert_int_equal(seen.confirmed, 2 + seen.lost);

    ask(&nodes[0], "SPUBLISH a hello");
    ask(&nodes[0], "PUBLISH a hello");
    RUN_UNTIL(seen.messages == 2);
    redis_unlisten(&sharded);
    redis_unlisten(&classic);
}

TEST(a_refused_subscription_is_tried_again)
{
    struct redis_subscription subscription;
    struct node *node = owner_of(redis_slot(SLICE("b")));
    ask(node, "ACL SETUSER default resetchannels");
    redis_listen(client, &subscription, REDIS_SHARDED, SLICE("b"), &subscriber);
    RUN_UNTIL(seen.refused);
    ask(node, "ACL SETUSER default allchannels");
    RUN_UNTIL(seen.confirmed);
    redis_unlisten(&subscription);
    assert_int_equal(seen.downs, 0);
}

TEST(an_unsubscribe_that_crosses_the_end_of_its_slot_disturbs_no_other)
{
    for (enum redis_channel_kind kind = REDIS_SHARDED; kind <= REDIS_CLASSIC; kind++) {
        struct redis_subscription ending, next;
        redis_listen(client, &ending, REDIS_SHARDED, slice_of(redis_slot_tag(1)), &subscriber);
        RUN_UNTIL(redis_subscription_shard(&ending));
        /* Redis ends it unasked, and then answers the SUNSUBSCRIBE with CLUSTERDOWN. */
        assert_string_equal(ask(&nodes[0], "CLUSTER DELSLOTS 1"), "OK");
        redis_unlisten(&ending);
        redis_listen(client, &next, kind, slice_of(redis_slot_tag(2)), &subscriber);
        RUN_UNTIL(redis_subscription_shard(&next));
        redis_unlisten(&next);
        assert_string_equal(ask(&nodes[0], "CLUSTER ADDSLOTS 1"), "OK");
    }
    assert_int_equal(seen.refused + seen.downs, 0);
}

TEST(a_shard_fails_alone)
{
    struct redis_subscription here, there;
    redis_listen(client, &here, REDIS_SHARDED, slice_of(redis_slot_tag(0)), &subscriber);
    redis_listen(client, &there, REDIS_SHARDED, slice_of(redis_slot_tag(9000)), &subscriber);
    RUN_UNTIL(seen.confirmed == 2);
    ask(&nodes[0], "CLIENT KILL TYPE normal");
    RUN_UNTIL(seen.downs);
    assert_null(redis_subscription_shard(&here));
    count(redis_slot_tag(9000), redis_slot_tag(9000), 3);
    RUN_UNTIL(seen.answered == 3 && seen.confirmed == 3);
    assert_int_equal(seen.lost, 1);
    redis_unlisten(&here);
    redis_unlisten(&there);
}

#define LINKED_TEST(test) cmocka_unit_test_setup_teardown(test, open_shards, close_shards)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_are_those_of_redis),
        LINKED_TEST(calls_keep_their_order_through_a_script_flush),
        LINKED_TEST(calls_and_subscriptions_follow_a_slot_to_a_new_master_and_on),
        LINKED_TEST(a_refused_subscription_is_tried_again),
        LINKED_TEST(an_unsubscribe_that_crosses_the_end_of_its_slot_disturbs_no_other),
        LINKED_TEST(a_shard_fails_alone),
    };
    return cmocka_run_group_tests(tests, start_cluster, stop_cluster);
}
