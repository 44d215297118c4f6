#include "proxy/http/office.h"

#include "certs/tls.h"
#include "proxy/console/console.h"
#include "proxy/http/pages.h"
#include "proxy/http/visitors.h"
#include "proxy/server/address.h"
#include "proxy/server/staff.h"
#include "runtime/log.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <openssl/ssl.h>
#include <stdlib.h>

struct office {
    struct staff *staff;
    struct evhttp *http;
    struct console *console;
    struct visitors visitors;
    bool exposed; /* it is off loopback */
    SSL_CTX *tls; /* NULL for plaintext */
    char url[sizeof(struct address) + 32];
};

static void on_request(struct evhttp_request *request, void *argument)
{
    struct office *office = argument;
    struct bufferevent *channel =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    bool secure = bufferevent_openssl_get_ssl(channel) != nullptr;

    /* With one request for each connection, the limits on connections bound all the rest. */
    evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    /* Some versions of evhttp read on, and time out, while an answer is being made. */
    bufferevent_disable(channel, EV_READ);
    if (!visitors_receive(&office->visitors, request) || (office->tls && !secure))
        pages_say(request, HTTP_SERVUNAVAIL, "could not set up the connection\n");
    else if (pages_answer(office->staff, request))
        return;
    else if (office->exposed && !secure)
        pages_say(request, HTTP_NOTFOUND, "off loopback, the console needs tls_cert and tls_key\n");
    else
        console_handle(office->console, request, secure);
}

/* Shows the certificate in force, which a reload may have replaced. */
static SSL *new_session(const struct office *office)
{
    SSL_CTX *current = office->staff->config->tls;
    SSL *tls = SSL_new(office->tls);
    STACK_OF(X509) *chain = nullptr;

    if (!tls || !current)
        return tls;
    SSL_certs_clear(tls);
    SSL_CTX_get0_chain_certs(current, &chain);
    if (SSL_use_cert_and_key(tls, SSL_CTX_get0_certificate(current),
                             SSL_CTX_get0_privatekey(current), chain, 1))
        return tls;
    SSL_free(tls);
    return nullptr;
}

/* For NULL, evhttp makes a plain one, whose request on_request() refuses. */
static struct bufferevent *new_channel(struct event_base *base, void *argument)
{
    struct office *office = argument;
    SSL *tls = office->tls ? new_session(office) : nullptr;
    struct bufferevent *channel =
        tls ? bufferevent_openssl_socket_new(base, -1, tls, BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    visitors_add(&office->visitors, channel);
    return channel;
}

static void on_rested(evutil_socket_t, short, void *listener)
{
    evconnlistener_enable(listener);
}

/* With no descriptor to spare, the socket stays readable, and the loop would spin. */
static void on_accept_failure(struct evconnlistener *listener, void *)
{
    log_line(LOG_LEVEL_WARNING, "could not accept an HTTP connection: %s", strerrordesc_np(errno));
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_rested, listener,
                        &(struct timeval){.tv_sec = 1}) == 0)
        evconnlistener_disable(listener);
}

static bool bind_one(void *context, struct addrinfo *place)
{
    struct office *office = context;
    unsigned options = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE |
                       (place->ai_family == AF_INET6 ? LEV_OPT_BIND_IPV6ONLY : 0);
    socklen_t size = place->ai_addrlen;
    struct peer peer;

    struct evconnlistener *listener =
        evconnlistener_new_bind(loop_base(office->staff->home), nullptr, nullptr, options,
                                OFFICE_CONNECTIONS, place->ai_addr, (int)size);
    if (!listener)
        return false;
    if (getsockname(evconnlistener_get_fd(listener), place->ai_addr, &size) < 0 ||
        !evhttp_bind_listener(office->http, listener)) {
        evconnlistener_free(listener);
        return false;
    }
    evconnlistener_set_error_cb(listener, on_accept_failure);
    address_describe(place->ai_addr, &peer);
    office->exposed |= !peer.local;
    return true;
}

static bool serve(struct office *office)
{
    office->visitors.loop = office->staff->home;
    ring_init(&office->visitors.awaited);
    office->http = evhttp_new(loop_base(office->staff->home));
    office->console = console_new(office->staff);
    if (!office->http || !office->console)
        return false;
    evhttp_set_max_headers_size(office->http, OFFICE_HEADER_BYTES);
    evhttp_set_max_body_size(office->http, OFFICE_BODY_BYTES);
    evhttp_set_timeout(office->http, OFFICE_PATIENCE_SECONDS);
    evhttp_set_bevcb(office->http, new_channel, office);
    evhttp_set_gencb(office->http, on_request, office);
    return true;
}

/* The clients' own context would agree only to "postgresql", and ask browsers for a certificate. */
static bool set_up_tls(struct office *office, const struct config *config, struct error *error)
{
    if (!office->exposed || !config->tls)
        return true;
    office->tls = tls_server_new(config->tls_cert, config->tls_key, nullptr, error);
    if (office->tls)
        SSL_CTX_set_alpn_select_cb(office->tls, nullptr, nullptr);
    return office->tls != nullptr;
}

static bool start(struct office *office, const struct config *config, struct error *error)
{
    struct address address;

    if (!address_parse(config->http_listen, &address, error))
        return false;
    if (!serve(office))
        return error_no_memory(error);
    if (!address_bind(&address, true, bind_one, office, error) ||
        !set_up_tls(office, config, error))
        return false;
    (void)snprintf(office->url, sizeof office->url,
                   strchr(address.host, ':') ? "%s://[%s]:%d" : "%s://%s:%d",
                   office->tls ? "https" : "http", address.host, address.port);
    log_line(LOG_LEVEL_INFO, "serving %s", office->url);
    return true;
}

bool office_open(struct office **office, struct staff *staff, const struct config *config,
                 struct error *error)
{
    *office = nullptr;
    if (!config->http_listen)
        return true;
    struct office *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->staff = staff;
    if (start(made, config, error))
        *office = made;
    else
        office_close(made);
    return *office != nullptr;
}

const char *office_url(const struct office *office)
{
    return office ? office->url : nullptr;
}

void office_close(struct office *office)
{
    if (!office)
        return;
    console_free(office->console);
    if (office->http)
        evhttp_free(office->http);
    SSL_CTX_free(office->tls);
    free(office);
}
