#include "certs/authority.h"

#include "certs/tls.h"
#include "protocol/buffer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <unistd.h>

enum {
    CA_DAYS = 3650,
    SERVER_DAYS = 825,            /* the most that Apple's systems accept */
    CLOCK_SKEW_SECONDS = 60 * 60, /* a client's clock may be behind ours */
    MOST_HOST_NAME_BYTES = 253,
};

struct extension {
    int id;
    const char *value;
};

struct profile {
    const char *title;
    int days;
    struct extension extensions[6]; /* ends with a zeroed row */
};

static const struct profile ca_profile = {
    "Groundwire local CA",
    CA_DAYS,
    {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
    },
};

static const struct profile server_profile = {
    "Groundwire server",
    SERVER_DAYS,
    {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
    },
};

struct identity {
    X509 *cert;
    EVP_PKEY *key;
};

/* One PEM file: a certificate or a key. */
struct output {
    const char *name;
    X509 *cert;
    EVP_PKEY *key;
};

static bool is_address(const char *name)
{
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static bool is_host_name(const char *name)
{
    const char *plain = slice_starts(slice_of(name), "*.") ? name + 2 : name;
    size_t size =
        strspn(plain, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");

    return size > 0 && size <= MOST_HOST_NAME_BYTES && plain[size] == '\0';
}

/* Lists the names in OpenSSL's configuration syntax, with a NUL. */
static bool list_names(const struct strings *names, struct buffer *list, struct error *error)
{
    if (!names->count)
        return error_set(error, SQLSTATE_BAD_PARAMETER, "a server certificate needs a name");
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!is_address(name) && !is_host_name(name))
            return error_set(error, SQLSTATE_BAD_PARAMETER,
                             "\"%s\" is neither a host name nor an IP address", name);
        buffer_printf(list, "%s%s:%s", i ? "," : "", is_address(name) ? "IP" : "DNS", name);
    }
    buffer_put_u8(list, 0);
    return !list->failed || error_no_memory(error);
}

static bool add_extension(X509 *cert, X509 *issuer, struct extension extension)
{
    X509V3_CTX context = {};

    X509V3_set_ctx(&context, issuer, cert, nullptr, nullptr, 0);
    X509_EXTENSION *made = X509V3_EXT_nconf_nid(nullptr, &context, extension.id, extension.value);
    bool added = made && X509_add_ext(cert, made, -1);
    X509_EXTENSION_free(made);
    return added;
}

/* The serial number is in the name too, so that two such CAs can share a trust store. */
static bool set_subject(X509 *cert, const char *title)
{
    uint64_t serial = 0;
    char name[64];

    if (RAND_bytes((unsigned char *)&serial, sizeof serial) != 1)
        return false;
    (void)snprintf(name, sizeof name, "%s %016" PRIx64, title, serial);
    return ASN1_INTEGER_set_uint64(X509_get_serialNumber(cert), serial) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(cert), NID_commonName, MBSTRING_UTF8,
                                      (const unsigned char *)name, -1, -1, 0);
}

/* Makes a certificate, and a key if there is none. The issuer may be the subject; `names`, NULL. */
static bool issue(struct identity *subject, const struct identity *issuer,
                  const struct profile *profile, const char *names)
{
    X509 *cert = subject->cert = X509_new();

    if (!subject->key)
        subject->key = EVP_EC_gen("P-256");
    if (!cert || !subject->key || !X509_set_version(cert, X509_VERSION_3) ||
        !set_subject(cert, profile->title) || !X509_set_pubkey(cert, subject->key) ||
        !X509_set_issuer_name(cert, X509_get_subject_name(issuer->cert)) ||
        !X509_gmtime_adj(X509_getm_notBefore(cert), -CLOCK_SKEW_SECONDS) ||
        !X509_time_adj_ex(X509_getm_notAfter(cert), profile->days, -CLOCK_SKEW_SECONDS, nullptr))
        return false;
    for (const struct extension *extension = profile->extensions; extension->id; extension++)
        if (!add_extension(cert, issuer->cert, *extension))
            return false;
    if (names &&
        !add_extension(cert, issuer->cert, (struct extension){NID_subject_alt_name, names}))
        return false;
    return X509_sign(cert, issuer->key, EVP_sha256()) > 0;
}

static bool cannot_issue(struct error *error)
{
    return error_set(error, SQLSTATE_INTERNAL, "could not make a certificate: %s", tls_failure());
}

static bool write_pem(int fd, const struct output *output)
{
    BIO *file = BIO_new_fd(fd, BIO_NOCLOSE);
    bool written = file && (output->key ? PEM_write_bio_PrivateKey(file, output->key, nullptr,
                                                                   nullptr, 0, nullptr, nullptr)
                                        : PEM_write_bio_X509(file, output->cert));

    BIO_free(file);
    return written;
}

/* Returns 0 or an errno, and on failure leaves no file of its own. */
static int save(int directory, const struct output *output)
{
    int fd = openat(directory, output->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    output->key ? 0600 : 0644);

    if (fd < 0)
        return errno;
    errno = EIO;
    bool written = write_pem(fd, output);
    if (close(fd) == 0 && written)
        return 0;
    int cause = errno;
    unlinkat(directory, output->name, 0);
    return cause;
}

static bool save_all(const char *path, const struct output *outputs, size_t count,
                     struct error *error)
{
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int cause = directory < 0 ? errno : 0;
    size_t saved = 0;

    while (!cause && saved < count && !(cause = save(directory, &outputs[saved])))
        saved++;
    if (cause) {
        error_set(error, SQLSTATE_CONFIGURATION, "could not create \"%s/%s\": %s", path,
                  outputs[saved].name, strerror(cause));
        if (cause == EEXIST)
            error_hint(error, "To renew the server's certificate under the same CA, add --renew.");
        while (saved)
            unlinkat(directory, outputs[--saved].name, 0);
    }
    if (directory >= 0)
        close(directory);
    return !cause;
}

static bool create(const char *directory, const char *names, struct identity *ca,
                   struct identity *server, struct error *error)
{
    if (!issue(ca, ca, &ca_profile, nullptr) || !issue(server, ca, &server_profile, names))
        return cannot_issue(error);

    const struct output outputs[] = {
        {AUTHORITY_CA_CERT, .cert = ca->cert},
        {AUTHORITY_CA_KEY, .key = ca->key},
        {AUTHORITY_SERVER_CERT, .cert = server->cert},
        {AUTHORITY_SERVER_KEY, .key = server->key},
    };
    return save_all(directory, outputs, COUNT_OF(outputs), error);
}

static void identity_clear(struct identity *identity)
{
    X509_free(identity->cert);
    EVP_PKEY_free(identity->key);
}

bool authority_create(const char *directory, const struct strings *names, struct error *error)
{
    struct identity ca = {};
    struct identity server = {};
    struct buffer list = {};
    bool created = list_names(names, &list, error) &&
                   create(directory, buffer_slice(&list).data, &ca, &server, error);

    buffer_clear(&list);
    identity_clear(&server);
    identity_clear(&ca);
    return created;
}

struct path {
    char text[PATH_MAX];
};

static struct path path_in(const char *directory, const char *name)
{
    struct path path;

    if (snprintf(path.text, sizeof path.text, "%s/%s", directory, name) >= PATH_MAX)
        *path.text = '\0';
    return path;
}

/* Reads a certificate or, if `cert` is NULL, a key. */
static bool load(struct path path, X509 **cert, EVP_PKEY **key, struct error *error)
{
    FILE *file = fopen(path.text, "re");

    if (!file)
        return error_set(error, SQLSTATE_CONFIGURATION, "could not read \"%s\": %s", path.text,
                         strerror(errno));
    bool loaded = cert ? PEM_read_X509(file, cert, nullptr, nullptr) != nullptr
                       : PEM_read_PrivateKey(file, key, nullptr, nullptr) != nullptr;
    (void)fclose(file);
    return loaded || error_set(error, SQLSTATE_CONFIGURATION, "could not load \"%s\": %s",
                               path.text, tls_failure());
}

static bool load_ca(const char *directory, struct identity *ca, struct error *error)
{
    if (!load(path_in(directory, AUTHORITY_CA_CERT), &ca->cert, nullptr, error) ||
        !load(path_in(directory, AUTHORITY_CA_KEY), nullptr, &ca->key, error))
        return false;
    if (!X509_check_private_key(ca->cert, ca->key))
        return error_set(error, SQLSTATE_CONFIGURATION,
                         AUTHORITY_CA_KEY " is not the key of " AUTHORITY_CA_CERT);
    return X509_cmp_current_time(X509_get0_notAfter(ca->cert)) > 0 ||
           error_set(error, SQLSTATE_CONFIGURATION,
                     "the CA has expired; make a new one in another directory");
}

static bool add_alternative(struct strings *names, const GENERAL_NAME *name)
{
    char address[INET6_ADDRSTRLEN];

    if (name->type == GEN_DNS)
        return strings_add(names, (struct slice){(const char *)name->d.dNSName->data,
                                                 (size_t)name->d.dNSName->length});
    if (name->type != GEN_IPADD)
        return true;
    bool long_form = name->d.ip->length == sizeof(struct in6_addr);
    if (!long_form && name->d.ip->length != sizeof(struct in_addr))
        return true;
    inet_ntop(long_form ? AF_INET6 : AF_INET, name->d.ip->data, address, sizeof address);
    return strings_add(names, slice_of(address));
}

static bool load_names(struct path path, struct strings *names, struct error *error)
{
    X509 *cert = nullptr;

    if (!load(path, &cert, nullptr, error))
        return false;
    GENERAL_NAMES *all = X509_get_ext_d2i(cert, NID_subject_alt_name, nullptr, nullptr);
    bool added = true;
    for (int i = 0; added && i < sk_GENERAL_NAME_num(all); i++)
        added = add_alternative(names, sk_GENERAL_NAME_value(all, i));
    GENERAL_NAMES_free(all);
    X509_free(cert);
    return added || error_no_memory(error);
}

/* The key stays, with its owner and mode, so that one rename is the whole change. */
static bool renew(const char *directory, const char *names, const struct identity *ca,
                  struct identity *server, struct error *error)
{
    struct path key = path_in(directory, AUTHORITY_SERVER_KEY);
    struct path fresh = path_in(directory, AUTHORITY_SERVER_CERT ".new");
    bool has_key = access(key.text, F_OK) == 0;

    if (has_key && !load(key, nullptr, &server->key, error))
        return false;
    if (!issue(server, ca, &server_profile, names))
        return cannot_issue(error);

    const struct output outputs[] = {
        {AUTHORITY_SERVER_CERT ".new", .cert = server->cert},
        {AUTHORITY_SERVER_KEY, .key = server->key},
    };
    unlink(fresh.text);
    if (!save_all(directory, outputs, has_key ? 1 : 2, error))
        return false;
    return rename(fresh.text, path_in(directory, AUTHORITY_SERVER_CERT).text) == 0 ||
           error_set(error, SQLSTATE_CONFIGURATION, "could not rename \"%s\": %s", fresh.text,
                     strerror(errno));
}

bool authority_renew(const char *directory, struct strings *names, struct error *error)
{
    struct identity ca = {};
    struct identity server = {};
    struct buffer list = {};
    bool renewed =
        load_ca(directory, &ca, error) &&
        (names->count || load_names(path_in(directory, AUTHORITY_SERVER_CERT), names, error)) &&
        list_names(names, &list, error) &&
        renew(directory, buffer_slice(&list).data, &ca, &server, error);

    buffer_clear(&list);
    identity_clear(&server);
    identity_clear(&ca);
    return renewed;
}
