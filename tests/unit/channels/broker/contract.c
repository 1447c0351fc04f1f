#include "tests/unit/channels/broker/contract.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "channels/broker/memory/memory_broker.h"
#include "channels/broker/redis/redis_broker.h"
#include "tests/unit/channels/broker/probe.h"

struct broker *contract_broker;

static struct history_rules rules;
static struct broker_options options;
static char prefix[32];

static struct {
    char folder[32];
    char socket[64];
    char url[80];
    pid_t pid; /* 0 while the embedded broker is under test */
    struct redis_options options;
    struct redis_session *session;
} redis;

static int start_redis(void **state)
{
    (void)state;
    snprintf(redis.folder, sizeof redis.folder, "/tmp/crier-test-XXXXXX");
    if (!mkdtemp(redis.folder))
        return -1;
    snprintf(redis.socket, sizeof redis.socket, "%s/redis.sock", redis.folder);
    snprintf(redis.url, sizeof redis.url, "unix://%s", redis.socket);
    redis.options = (struct redis_options){.url = redis.url, .lease_ms = 10000};
    redis.pid = fork();
    if (redis.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--port", "0", "--unixsocket", redis.socket,
               "--save", "", "--dir", redis.folder, "--logfile", "/dev/null", NULL);
        perror("redis-server");
        _exit(1);
    }
    while (access(redis.socket, F_OK) != 0) {
        if (redis.pid < 0 || waitpid(redis.pid, NULL, WNOHANG) != 0)
            return -1;
        usleep(2000);
    }
    return 0;
}

static int stop_redis(void **state)
{
    (void)state;
    kill(redis.pid, SIGKILL);
    waitpid(redis.pid, NULL, 0);
    redis.pid = 0;
    unlink(redis.socket);
    return rmdir(redis.folder);
}

static void add_rule(enum rule_kind kind, const char *glob, uint64_t events, uint64_t age_ms,
                     uint64_t bytes)
{
    history_rules_add(
        &rules, &(struct history_rule){kind, (char *)glob, events, age_ms, bytes, NULL, NULL, 0});
}

int contract_open(void **state)
{
    static unsigned apps;
    unit_open_loop(state);
    add_rule(RULE_HISTORY, "log*", HISTORY_DEFAULT_EVENTS, HISTORY_DEFAULT_AGE_MS,
             HISTORY_DEFAULT_BYTES);
    add_rule(RULE_HISTORY, "few*", FEW_EVENTS, HISTORY_DEFAULT_AGE_MS, HISTORY_DEFAULT_BYTES);
    add_rule(RULE_HISTORY, "small*", HISTORY_DEFAULT_EVENTS, HISTORY_DEFAULT_AGE_MS, SMALL_BYTES);
    add_rule(RULE_HISTORY, "brief*", HISTORY_DEFAULT_EVENTS, BRIEF_MS, HISTORY_DEFAULT_BYTES);
    add_rule(RULE_STATE, "state-few*", FEW_EVENTS, STATE_DEFAULT_AGE_MS, SMALL_BYTES);
    add_rule(RULE_STATE, "state-brief*", FEW_EVENTS, BRIEF_MS, HISTORY_DEFAULT_BYTES);
    add_rule(RULE_STATE, "state*", STATE_DEFAULT_KEYS, STATE_DEFAULT_AGE_MS, HISTORY_DEFAULT_BYTES);
    history_rules_add_cache(&rules);
    snprintf(prefix, sizeof prefix, "app%u:", ++apps);
    options = (struct broker_options){.prefix = prefix,
                                      .history = &rules,
                                      .max_payload_bytes = CONTRACT_MAX_PAYLOAD,
                                      .announce_counts = true,
                                      .record_publish = true,
                                      .leave_grace_ms = CONTRACT_LEAVE_GRACE_MS,
                                      .offline_grace_ms = CONTRACT_OFFLINE_GRACE_MS,
                                      .transition = probe_transition};
    if (redis.pid) {
        struct error error;
        redis.session = redis_session_new(&redis.options, getpid(), &error);
        if (!redis.session)
            fail_msg("%s", error.text);
        contract_broker = redis_broker_new(redis.session, &options);
    } else {
        contract_broker = memory_broker_new(&options);
    }
    RUN_UNTIL(contract_broker->ops->is_up(contract_broker));
    return 0;
}

void contract_free_broker(void)
{
    probes_close();
    if (contract_broker)
        contract_broker->ops->free(contract_broker);
    contract_broker = NULL;
}

int contract_close(void **state)
{
    contract_free_broker();
    if (redis.session)
        redis_session_free(redis.session);
    redis.session = NULL;
    history_rules_free(&rules);
    journals_clear();
    return unit_close_loop(state);
}

int contract_run(const struct CMUnitTest *tests, size_t count)
{
    signal(SIGPIPE, SIG_IGN);
    log_configure(LOG_WARN, LOG_TEXT, -1);
    print_message("The embedded broker\n");
    int failures = _cmocka_run_group_tests("memory", tests, count, NULL, NULL);
    print_message("The Redis broker\n");
    return failures + _cmocka_run_group_tests("redis", tests, count, start_redis, stop_redis);
}
