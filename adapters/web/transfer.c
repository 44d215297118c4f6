#include "adapters/web/transfer.h"

#include "adapters/web/status.h"
#include "protocol/limits.h"

#include <limits.h>
#include <stdlib.h>

enum {
    LINGER_MS = 20,
    MOST_HEADER_BYTES = 256 << 10,
};

/* A socket that libcurl is waiting for. */
struct watch {
    struct event event;
    curl_socket_t fd;
    short what;
    struct watch *next;
};

/* libcurl overlooks some failed allocations: it may send a URL without its query, for one. */
static thread_local bool starved;

static void *noted(void *memory)
{
    starved |= !memory;
    return memory;
}

static void *noted_malloc(size_t size)
{
    return noted(malloc(size));
}

static void *noted_calloc(size_t count, size_t size)
{
    return noted(calloc(count, size));
}

static void *noted_realloc(void *memory, size_t size)
{
    return noted(realloc(memory, size));
}

static char *noted_strdup(const char *text)
{
    return noted(strdup(text));
}

static void end(struct transfer *transfer, CURLcode code)
{
    /* libcurl takes a connection that closes among the headers for a reply without a body. */
    if (code == CURLE_OK && !transfer->headers_ended)
        code = CURLE_PARTIAL_FILE;
    bool complete = code == CURLE_OK || transfer->state == TRANSFER_LINGERING;

    curl_multi_remove_handle(transfer->multi, transfer->easy);
    event_del(&transfer->linger);
    transfer->state = complete ? TRANSFER_COMPLETE : TRANSFER_FAILED;
    transfer->failure = code;
}

/* The owner is told only once libcurl has returned, since libcurl cannot be re-entered. */
static void on_ready(evutil_socket_t fd, short what, void *argument)
{
    struct transfer *transfer = argument;
    int flags = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    bool was_active = transfer_is_active(transfer);
    size_t had = transfer->body_bytes;
    int count = 0;

    if (what & EV_READ)
        loop_stir(transfer->loop, fd);
    /* The timer's descriptor is -1, which is CURL_SOCKET_TIMEOUT. */
    starved = false;
    curl_multi_socket_action(transfer->multi, fd, flags, &count);
    const CURLMsg *message = curl_multi_info_read(transfer->multi, &count);
    bool ended = message || (starved && was_active);
    if (ended)
        end(transfer, starved ? CURLE_OUT_OF_MEMORY : message->data.result);
    if (was_active && (ended || transfer->body_bytes > had))
        transfer->progressed(transfer);
}

static void on_lingered(evutil_socket_t, short, void *argument)
{
    struct transfer *transfer = argument;

    end(transfer, CURLE_OK);
    transfer->progressed(transfer);
}

/* If a socket cannot be watched, its exchange stalls until the pool's deadline ends it. */
static void start_watch(struct transfer *transfer, struct watch *watch)
{
    event_assign(&watch->event, loop_base(transfer->loop), watch->fd,
                 (short)(watch->what | EV_PERSIST), on_ready, transfer);
    event_add(&watch->event, nullptr);
}

static void forget_socket(struct transfer *transfer, curl_socket_t fd)
{
    struct watch **place = &transfer->watches;

    while (*place && (*place)->fd != fd)
        place = &(*place)->next;
    struct watch *watch = *place;
    if (!watch)
        return;
    if (transfer->loop)
        event_del(&watch->event);
    *place = watch->next;
    free(watch);
}

static int on_socket(CURL *, curl_socket_t fd, int wish, void *argument, void *)
{
    struct transfer *transfer = argument;

    forget_socket(transfer, fd);
    struct watch *watch = wish == CURL_POLL_REMOVE ? nullptr : noted_malloc(sizeof *watch);
    if (!watch)
        return 0;
    int what = (wish & CURL_POLL_IN ? EV_READ : 0) | (wish & CURL_POLL_OUT ? EV_WRITE : 0);
    *watch = (struct watch){.fd = fd, .what = (short)what, .next = transfer->watches};
    transfer->watches = watch;
    if (transfer->loop)
        start_watch(transfer, watch);
    return 0;
}

static int on_timer_change(CURLM *, long milliseconds, void *argument)
{
    struct transfer *transfer = argument;

    if (transfer->loop && milliseconds < 0)
        event_del(&transfer->timer);
    else if (transfer->loop)
        timer_start(&transfer->timer, milliseconds);
    return 0;
}

static size_t on_header(char *line, size_t, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    long status = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    transfer->status = (int)status;
    transfer->headers_ended |= status >= STATUS_OK && (line[0] == '\r' || line[0] == '\n');
    transfer->header_bytes += size;
    return transfer->header_bytes <= MOST_HEADER_BYTES ? size : 0;
}

/* libcurl's own limit counts bytes before they are decompressed, and only if they are announced. */
static size_t on_body(char *bytes, size_t, size_t size, void *argument)
{
    struct transfer *transfer = argument;

    if (transfer->state == TRANSFER_LINGERING)
        return size;
    transfer->body_bytes += size;
    if (transfer->body_bytes > LIMIT_HELD_BYTES)
        return 0;
    buffer_put(&transfer->body, (struct slice){bytes, size});
    return transfer->body.failed ? 0 : size;
}

void transfer_attach(struct transfer *transfer, struct loop *loop)
{
    transfer->loop = loop;
    evtimer_assign(&transfer->timer, loop_base(loop), on_ready, transfer);
    evtimer_assign(&transfer->linger, loop_base(loop), on_lingered, transfer);
    for (struct watch *watch = transfer->watches; watch; watch = watch->next)
        start_watch(transfer, watch);
    if (transfer_is_active(transfer))
        timer_start(&transfer->timer, 0);
}

void transfer_detach(struct transfer *transfer)
{
    if (!transfer->loop)
        return;
    transfer->loop = nullptr;
    event_del(&transfer->timer);
    event_del(&transfer->linger);
    for (struct watch *watch = transfer->watches; watch; watch = watch->next)
        event_del(&watch->event);
}

static bool add_header(struct transfer *transfer, const struct pair *header)
{
    struct buffer line = {};

    /* To libcurl "Name:" means no such header, and "Name;" an empty one. */
    buffer_put(&line, slice_of(header->name));
    buffer_put(&line, *header->value ? SLICE(": ") : SLICE(";"));
    buffer_put_string(&line, slice_of(header->value));
    struct curl_slist *list =
        line.failed ? nullptr : curl_slist_append(transfer->headers, line.data);
    buffer_clear(&line);
    if (list)
        transfer->headers = list;
    return list != nullptr;
}

static bool site_has_header(const struct site *site, const char *name)
{
    for (size_t i = 0; i < site->headers.count; i++) {
        if (slice_is_folded(slice_of(site->headers.items[i].name), name))
            return true;
    }
    return false;
}

static bool list_headers(struct transfer *transfer, const struct pairs *headers)
{
    const struct site *site = transfer->site;

    curl_slist_free_all(transfer->headers);
    transfer->headers = curl_slist_append(nullptr, "Expect:");
    bool listed = transfer->headers != nullptr;
    for (size_t i = 0; listed && i < site->headers.count; i++)
        listed = add_header(transfer, &site->headers.items[i]);
    for (size_t i = 0; listed && i < headers->count; i++) {
        if (!site_has_header(site, headers->items[i].name))
            listed = add_header(transfer, &headers->items[i]);
    }
    return listed;
}

/* Every option is set here. Left alone, libcurl would fetch files and obey proxy variables. */
static bool set_options(struct transfer *transfer, const struct http_exchange *exchange)
{
    CURL *easy = transfer->easy;
    const char *ca_file = transfer->site->ca_file;
    unsigned failed = 0;

    curl_easy_reset(easy); /* which also restarts its count of retries on dead connections */
    failed |= curl_easy_setopt(easy, CURLOPT_URL, exchange->url);
    failed |= curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    failed |= curl_easy_setopt(easy, CURLOPT_PROXY, "");
    failed |= curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
    failed |= curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    failed |= curl_easy_setopt(easy, CURLOPT_DISALLOW_USERNAME_IN_URL, 1L);
    failed |= curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    failed |= curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* Only the pool has a deadline: at libcurl's, it would block the loop for the resolver. */
    failed |= curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)INT_MAX);

    failed |= curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    failed |= curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L);
    failed |= curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L);
    /* The system's bundle would be parsed on the loop for each connection; its folder is not. */
    if (ca_file || curl_version_info(CURLVERSION_NOW)->capath)
        failed |= curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    if (ca_file)
        failed |= curl_easy_setopt(easy, CURLOPT_CAPATH, (char *)nullptr);

    failed |= curl_easy_setopt(easy, CURLOPT_USERAGENT, "groundwire/" GROUNDWIRE_VERSION);
    failed |= curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    failed |= curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    failed |= curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, exchange->method);
    failed |= curl_easy_setopt(easy, CURLOPT_NOBODY, (long)!strcmp(exchange->method, "HEAD"));
    if (exchange->body.data) {
        failed |= curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)exchange->body.size);
        failed |= curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, exchange->body.data);
    }

    failed |= curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    failed |= curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    failed |= curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    failed |= curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);

    failed |= (unsigned)curl_multi_setopt(transfer->multi, CURLMOPT_MAXCONNECTS, 1L);
    failed |= (unsigned)curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    failed |= (unsigned)curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETDATA, transfer);
    failed |= (unsigned)curl_multi_setopt(transfer->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    failed |= (unsigned)curl_multi_setopt(transfer->multi, CURLMOPT_TIMERDATA, transfer);
    return !failed;
}

static void start_library()
{
    curl_global_init_mem(CURL_GLOBAL_DEFAULT, noted_malloc, free, noted_realloc, noted_strdup,
                         noted_calloc);
}

static bool make_handles(struct transfer *transfer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_library);
    if (!transfer->multi)
        transfer->multi = curl_multi_init();
    if (!transfer->easy)
        transfer->easy = curl_easy_init();
    return transfer->multi && transfer->easy;
}

bool transfer_start(struct transfer *transfer, const struct http_exchange *exchange,
                    struct error *error)
{
    buffer_clear(&transfer->body);
    transfer->status = 0;
    transfer->body_bytes = transfer->header_bytes = 0;
    transfer->headers_ended = false;
    if (!make_handles(transfer) || !list_headers(transfer, exchange->headers) ||
        !set_options(transfer, exchange) ||
        curl_multi_add_handle(transfer->multi, transfer->easy) != CURLM_OK)
        return error_no_memory(error);
    transfer->state = TRANSFER_RUNNING;
    event_del(&transfer->timer);
    if (exchange->delay_ms)
        timer_start(&transfer->timer, exchange->delay_ms);
    else
        event_active(&transfer->timer, EV_TIMEOUT, 0); /* in this turn */
    return true;
}

void transfer_wind_down(struct transfer *transfer)
{
    transfer->state = TRANSFER_LINGERING;
    timer_start(&transfer->linger, LINGER_MS);
}

/* libcurl's detailed messages can quote the URL or the reply, so only its fixed ones are used. */
bool transfer_fail(const struct transfer *transfer, struct error *error)
{
    static const struct {
        CURLcode code;
        const char *sqlstate;
        const char *message;
    } causes[] = {
        {CURLE_COULDNT_RESOLVE_HOST, SQLSTATE_CANNOT_CONNECT, "could not resolve the host name"},
        {CURLE_COULDNT_CONNECT, SQLSTATE_CANNOT_CONNECT, "could not connect"},
        {CURLE_SSL_CONNECT_ERROR, SQLSTATE_CANNOT_CONNECT, "could not complete the TLS handshake"},
        {CURLE_PEER_FAILED_VERIFICATION, SQLSTATE_CANNOT_CONNECT,
         "could not verify the server's certificate"},
        {CURLE_SSL_CACERT_BADFILE, SQLSTATE_CONFIGURATION, "could not load ca_file"},
        {CURLE_UNSUPPORTED_PROTOCOL, SQLSTATE_BAD_DATA, "reply is not HTTP"},
        {CURLE_WEIRD_SERVER_REPLY, SQLSTATE_BAD_DATA, "reply is not HTTP"},
        {CURLE_BAD_CONTENT_ENCODING, SQLSTATE_BAD_DATA, "could not decompress the reply"},
        {CURLE_OUT_OF_MEMORY, SQLSTATE_OUT_OF_MEMORY, "out of memory"},
    };

    if (transfer->body_bytes > LIMIT_HELD_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "reply is larger than the limit of %d bytes",
                         LIMIT_HELD_BYTES);
    if (transfer->header_bytes > MOST_HEADER_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "reply's headers are larger than the limit of %d bytes",
                         MOST_HEADER_BYTES);
    if (transfer->body.failed)
        return error_no_memory(error);

    long cause = 0;
    if (transfer->failure == CURLE_COULDNT_CONNECT &&
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &cause) == CURLE_OK && cause)
        return error_set(error, SQLSTATE_CANNOT_CONNECT, "could not connect: %s",
                         strerrordesc_np((int)cause));
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].code == transfer->failure)
            return error_set(error, causes[i].sqlstate, "%s", causes[i].message);
    }
    error_set(error, SQLSTATE_CONNECTION_FAILURE, "connection failed before the reply was whole");
    return error_detail(error, "%s.", curl_easy_strerror(transfer->failure));
}

struct slice transfer_header(const struct transfer *transfer, const char *name)
{
    struct curl_header *header = nullptr;

    if (curl_easy_header(transfer->easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return (struct slice){};
    return slice_trim(slice_of(header->value));
}

int transfer_retry_after_ms(const struct transfer *transfer)
{
    curl_off_t seconds = 0;

    if (transfer->status != 0)
        curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > INT_MAX / 1000)
        return INT_MAX;
    return seconds > 0 ? (int)seconds * 1000 : 0;
}

void transfer_clear(struct transfer *transfer)
{
    if (transfer_is_active(transfer))
        curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_multi_cleanup(transfer->multi);
    curl_slist_free_all(transfer->headers);
    buffer_clear(&transfer->body);
    while (transfer->watches)
        forget_socket(transfer, transfer->watches->fd);
    *transfer = (struct transfer){.site = transfer->site, .progressed = transfer->progressed};
}
