/* Keeps out requests that another site has made a browser send. */
#include "proxy/console/visit.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <strings.h>

static bool names_loopback(const char *host)
{
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0;
}

static bool is_certified(const struct config *config, const char *host)
{
    X509 *certificate = config->tls ? SSL_CTX_get0_certificate(config->tls) : nullptr;

    return certificate && (X509_check_host(certificate, host, 0, 0, nullptr) == 1 ||
                           X509_check_ip_asc(certificate, host, 0) == 1);
}

/* A site that points its own name at this address still sends that name as the Host. */
bool gate_check_route(struct visit *visit)
{
    const char *host = visit->host.host;
    struct error error;

    if (!visit->secure && !visit->peer.local)
        return visit_refuse(visit, HTTP_NOT_ALLOWED, "off loopback, the console needs TLS");
    if (address_parse(visit_header(visit, "Host"), &visit->host, &error) &&
        (names_loopback(host) || (visit->secure && is_certified(visit->config, host))))
        return true;
    return visit_refuse(visit, HTTP_NOT_ALLOWED,
                        "the console answers only to localhost, a loopback address, or a name in "
                        "its certificate");
}

static bool is_own_origin(const struct visit *visit, struct slice origin)
{
    const char *scheme = visit->secure ? "https://" : "http://";

    return slice_starts(origin, scheme) &&
           slice_is_folded(slice_after(origin, strlen(scheme)), visit_header(visit, "Host"));
}

/* Browsers name the origin of every POST, and of any GET whose answer another site could read. */
bool gate_check_origin(struct visit *visit)
{
    struct slice origin = slice_of(visit_header(visit, "Origin"));
    struct slice site = slice_of(visit_header(visit, "Sec-Fetch-Site"));
    bool posts = evhttp_request_get_command(visit->request) == EVHTTP_REQ_POST;

    if (((posts || origin.size) && !is_own_origin(visit, origin)) ||
        (site.size && !slice_is(site, "same-origin")))
        return visit_refuse(visit, HTTP_NOT_ALLOWED,
                            "the request's origin is not the console's own page");
    if (posts &&
        !slice_starts_folded(slice_of(visit_header(visit, "Content-Type")), "application/json"))
        return visit_refuse(visit, HTTP_WRONG_TYPE, "the request must be application/json");
    return true;
}
