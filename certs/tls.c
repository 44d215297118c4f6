#include "certs/tls.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

const char *tls_failure()
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code))
                                                : ERR_reason_error_string(code);

    ERR_clear_error();
    return reason ? reason : "no reason was given";
}

static int choose_protocol(SSL *, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *)
{
    static const unsigned char ours[] = "\x0apostgresql";
    unsigned char *found = nullptr;

    if (SSL_select_next_proto(&found, chosen_size, ours, sizeof ours - 1, offered, offered_size) !=
        OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = found;
    return SSL_TLSEXT_ERR_OK;
}

static bool configure(SSL_CTX *context, struct error *error)
{
    /* No PostgreSQL driver resumes a session, so tickets would only slow the handshake. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_NO_COMPRESSION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
    /* With no passphrase at all, OpenSSL would ask the terminal for one. */
    static char no_passphrase[] = "";
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);

    return (SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
            SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20") &&
            SSL_CTX_set_num_tickets(context, 0)) ||
           error_set(error, SQLSTATE_INTERNAL, "could not set up TLS: %s", tls_failure());
}

static bool cannot_load(const char *what, const char *path, struct error *error)
{
    return error_set(error, SQLSTATE_CONFIGURATION, "could not load %s \"%s\": %s", what, path,
                     tls_failure());
}

static bool load_identity(SSL_CTX *context, const char *cert, const char *key, struct error *error)
{
    if (!SSL_CTX_use_certificate_chain_file(context, cert))
        return cannot_load("certificate", cert, error);
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
        SSL_CTX_check_private_key(context))
        return true;
    cannot_load("private key", key, error);
    return error_hint(error, "It must be the certificate's key, in PEM, with no passphrase.");
}

static bool load_client_ca(SSL_CTX *context, const char *ca, struct error *error)
{
    if (!SSL_CTX_load_verify_file(context, ca))
        return cannot_load("CA certificate", ca, error);
    /* Java picks its certificate by these names. */
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(ca));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    return true;
}

SSL_CTX *tls_server_new(const char *cert, const char *key, const char *ca, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context) {
        error_no_memory(error);
        return nullptr;
    }
    if (configure(context, error) && load_identity(context, cert, key, error) &&
        (!ca || load_client_ca(context, ca, error)))
        return context;
    SSL_CTX_free(context);
    return nullptr;
}

bool tls_derive_secret(const SSL_CTX *context, const char *purpose,
                       unsigned char secret[TLS_SECRET_BYTES])
{
    unsigned char *key = nullptr;
    int size = i2d_PrivateKey(SSL_CTX_get0_privatekey(context), &key);

    if (size <= 0)
        return false;
    bool derived =
        HMAC(EVP_sha256(), purpose, (int)strlen(purpose), key, (size_t)size, secret, nullptr);
    OPENSSL_clear_free(key, (size_t)size);
    return derived;
}

/* Has the handshake read these bytes first; see resume_socket(). */
static bool replay(SSL *tls, struct slice received)
{
    BIO *memory = BIO_new(BIO_s_mem());

    if (!memory)
        return false;
    SSL_set0_rbio(tls, memory);
    return BIO_write(memory, received.data, (int)received.size) == (int)received.size;
}

static void resume_socket(SSL *tls)
{
    BIO *socket = SSL_get_wbio(tls);

    if (SSL_get_rbio(tls) != socket && BIO_up_ref(socket))
        SSL_set0_rbio(tls, socket);
}

SSL *tls_accept(SSL_CTX *context, int fd, struct slice received)
{
    SSL *tls = SSL_new(context);

    if (tls && SSL_set_fd(tls, fd) && (!received.size || replay(tls, received))) {
        SSL_set_read_ahead(tls, 1); /* one read for each flight of the handshake */
        return tls;
    }
    SSL_free(tls);
    ERR_clear_error();
    return nullptr;
}

enum tls_progress tls_handshake(SSL *tls, struct error *error)
{
    ERR_clear_error();
    int outcome = SSL_get_error(tls, SSL_accept(tls));

    if (outcome == SSL_ERROR_NONE)
        return TLS_ESTABLISHED;
    if (outcome == SSL_ERROR_WANT_WRITE)
        return TLS_WANTS_WRITE;
    if (outcome == SSL_ERROR_WANT_READ) {
        resume_socket(tls);
        return TLS_WANTS_READ;
    }
    long verdict = SSL_get_verify_result(tls);
    const char *reason = tls_failure();
    error_set(error, SQLSTATE_CONNECTION_FAILURE, "TLS handshake failed: %s",
              verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict));
    return TLS_FAILED;
}

bool tls_speaks_postgresql(const SSL *tls)
{
    const unsigned char *name = nullptr;
    unsigned size = 0;

    SSL_get0_alpn_selected(tls, &name, &size);
    return size > 0;
}

size_t tls_binding(const SSL *tls, unsigned char hash[TLS_MOST_BINDING_BYTES])
{
    static_assert(TLS_MOST_BINDING_BYTES >= EVP_MAX_MD_SIZE, "any digest fits");
    X509 *cert = SSL_get_certificate(tls);
    int algorithm = NID_undef;
    unsigned size = 0;

    if (!cert || !X509_get_signature_info(cert, &algorithm, nullptr, nullptr, nullptr))
        return 0;
    if (algorithm == NID_md5 || algorithm == NID_sha1)
        algorithm = NID_sha256;
    const EVP_MD *digest = EVP_get_digestbynid(algorithm);
    return digest && X509_digest(cert, digest, hash, &size) ? size : 0;
}

bool tls_client_is(const SSL *tls, struct slice name)
{
    X509 *cert = SSL_get0_peer_certificate(tls);

    if (!cert || SSL_get_verify_result(tls) != X509_V_OK)
        return false;
    const X509_NAME *subject = X509_get_subject_name(cert);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0)
        return false;

    unsigned char *text = nullptr;
    int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    bool same = size > 0 && slice_equal(name, (struct slice){(const char *)text, (size_t)size});
    OPENSSL_free(text);
    return same;
}
