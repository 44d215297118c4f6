#include "proxy/bench/turn.h"

#include "runtime/crew.h"

#include <math.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

static constexpr int SECOND_US = 1000000;
static constexpr int PROGRESS_US = SECOND_US / 10;
static constexpr int RETRY_US =
    SECOND_US / 100; /* after a refused login, so as not to hammer the server */
static constexpr int CLIENT_STACK_BYTES = 512 << 10;

/* Times are clock_monotonic()'s. The lock covers all that follows it. */
struct turn {
    const struct bench_target *target;
    const struct workload *workload;
    pthread_mutex_t lock;
    struct score *score;
    int64_t begin;   /* of measuring, after the warm-up */
    int64_t end;     /* no check is due from here on */
    int64_t cutoff;  /* a check that is overdue may still be sent until here */
    int64_t last;    /* when the last check ended */
    int64_t ticket;  /* at a fixed rate, the next check's number; negative in the warm-up */
    int64_t tickets; /* how many are due between `begin` and `end` */
    uint64_t checks; /* that succeeded */
};

struct turn_client {
    struct turn *turn;
    PGconn *connection;
    uint64_t seed;
    pthread_t thread;
};

static int64_t microseconds(double seconds)
{
    return llround(seconds * SECOND_US);
}

static void sleep_until(int64_t moment)
{
    int64_t left = moment - clock_monotonic();
    if (left > 0)
        nanosleep(&(struct timespec){left / SECOND_US, left % SECOND_US * 1000}, nullptr);
}

/* When the next check is due. At a fixed rate that may be long past, and the wait counts. */
static bool claim_check(struct turn *turn, int64_t *due)
{
    double rate = turn->workload->rate;
    pthread_mutex_lock(&turn->lock);
    *due = clock_monotonic();
    bool claimed =
        rate > 0 ? turn->ticket < turn->tickets && *due < turn->cutoff : *due < turn->end;
    if (claimed && rate > 0)
        *due = turn->begin + microseconds((double)turn->ticket++ / rate);
    pthread_mutex_unlock(&turn->lock);
    return claimed;
}

static void record_check(struct turn *turn, int64_t due, const struct error *error)
{
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&turn->lock);
    if (due >= turn->begin) {
        if (error)
            score_fail(turn->score, error);
        else
            latencies_add(&turn->score->latencies, (uint64_t)(now - due));
        turn->checks += !error;
        turn->last = now > turn->last ? now : turn->last;
    }
    pthread_mutex_unlock(&turn->lock);
}

static bool ask(struct turn_client *client, struct error *error)
{
    const struct workload *workload = client->turn->workload;
    struct bench_values values;
    bench_draw(&values, workload, &client->seed);
    if (workload->autocommit)
        return bench_execute(client->connection, workload->query, &values, error);
    bool ok = bench_execute(client->connection, "BEGIN READ ONLY", nullptr, error) &&
              bench_execute(client->connection, workload->query, &values, error);
    return bench_roll_back(client->connection, ok, error);
}

static void run_check(struct turn_client *client, int64_t due)
{
    struct turn *turn = client->turn;
    struct error error;
    if (!client->connection)
        client->connection = bench_connect(turn->target, &error);
    if (!client->connection) {
        record_check(turn, due, &error);
        sleep_until(clock_monotonic() + RETRY_US);
        return;
    }
    bool ok = ask(client, &error);
    if (turn->workload->reconnect || PQtransactionStatus(client->connection) != PQTRANS_IDLE) {
        PQfinish(client->connection);
        client->connection = nullptr;
    }
    record_check(turn, due, ok ? nullptr : &error);
}

static void *run_client(void *argument)
{
    struct turn_client *client = argument;
    int64_t due = 0;
    /* By default a sleep may overrun by 50 µs, which would count as the server's latency. */
    (void)prctl(PR_SET_TIMERSLACK, 1UL);
    while (claim_check(client->turn, &due)) {
        sleep_until(due);
        run_check(client, due);
    }
    /* A session pooler may have other clients waiting for this one's place. */
    PQfinish(client->connection);
    client->connection = nullptr;
    return nullptr;
}

static bool connect_clients(struct turn *turn, struct turn_client *clients, struct error *error)
{
    for (unsigned i = 0; i < turn->workload->clients; i++) {
        /* Each turn draws other values, lest one warm the server's cache for the next. */
        uint64_t seed = slice_hash(SLICE("client"), (uint64_t)clock_wall() + ((uint64_t)i << 52));
        clients[i] = (struct turn_client){turn, .seed = seed};
        if (turn->workload->reconnect)
            continue;
        clients[i].connection = bench_connect(turn->target, error);
        if (!clients[i].connection)
            return error_detail(error, "That was client %u of %u.", i + 1, turn->workload->clients);
    }
    return true;
}

static void set_schedule(struct turn *turn)
{
    const struct workload *workload = turn->workload;
    turn->begin = clock_monotonic() + microseconds(workload->warmup);
    turn->end = turn->begin + microseconds(workload->seconds);
    turn->cutoff = turn->end + microseconds(fmax(workload->seconds, 1));
    turn->last = turn->end;
    turn->ticket = -(int64_t)(workload->warmup * workload->rate);
    turn->tickets = workload->rate > 0 ? llround(fmax(workload->seconds * workload->rate, 1)) : 0;
}

/* Returns how many were started. Unless that is all, there is no schedule and they stop at once. */
static unsigned start_clients(struct turn *turn, struct turn_client *clients)
{
    unsigned count = 0;
    pthread_mutex_lock(&turn->lock);
    while (count < turn->workload->clients &&
           thread_start(&clients[count].thread, CLIENT_STACK_BYTES, run_client, &clients[count]))
        count++;
    if (count == turn->workload->clients)
        set_schedule(turn);
    pthread_mutex_unlock(&turn->lock);
    return count;
}

static void follow(struct turn *turn, turn_progress *progress, void *context)
{
    for (int64_t now = clock_monotonic(); now < turn->end; now = clock_monotonic()) {
        double elapsed = (double)(now - turn->begin) / SECOND_US;
        pthread_mutex_lock(&turn->lock);
        double checks = (double)turn->checks;
        pthread_mutex_unlock(&turn->lock);
        progress(context, elapsed / turn->workload->seconds, elapsed > 0 ? checks / elapsed : 0);
        sleep_until(now + PROGRESS_US < turn->end ? now + PROGRESS_US : turn->end);
    }
}

static void add_to_score(const struct turn *turn)
{
    struct score *score = turn->score;
    score->unsent += (uint64_t)(turn->tickets - (turn->ticket > 0 ? turn->ticket : 0));
    score->turns[score->turn_count++] =
        (double)turn->checks * SECOND_US / (double)(turn->last - turn->begin);
}

static bool run_clients(struct turn *turn, struct turn_client *clients, turn_progress *progress,
                        void *context, struct error *error)
{
    unsigned started = start_clients(turn, clients);
    follow(turn, progress, context);
    for (unsigned i = 0; i < started; i++)
        pthread_join(clients[i].thread, nullptr);
    if (started < turn->workload->clients)
        return error_set(error, SQLSTATE_OUT_OF_MEMORY, "could not start a thread for client %u",
                         started + 1);
    add_to_score(turn);
    return true;
}

bool turn_take(const struct bench_target *target, const struct workload *workload,
               struct score *score, turn_progress *progress, void *context, struct error *error)
{
    struct turn turn = {target, workload, PTHREAD_MUTEX_INITIALIZER, score};
    struct turn_client *clients = calloc(workload->clients, sizeof *clients);
    if (!clients)
        return error_no_memory(error);
    bool ok = connect_clients(&turn, clients, error) &&
              run_clients(&turn, clients, progress, context, error);
    for (unsigned i = 0; i < workload->clients; i++)
        PQfinish(clients[i].connection);
    free(clients);
    return ok;
}
