#include "certs/authority.h"
#include "certs/tls.h"
#include "tests/unit/runner.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error error;
static char directory[32];

static void enter_directory()
{
    strcpy(directory, "/tmp/authority-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);
}

static int remove_files()
{
    return (unlink(AUTHORITY_CA_CERT) == 0) + (unlink(AUTHORITY_CA_KEY) == 0) +
           (unlink(AUTHORITY_SERVER_CERT) == 0) + (unlink(AUTHORITY_SERVER_KEY) == 0);
}

static void leave_directory()
{
    remove_files();
    ck_assert_int_eq(rmdir(directory), 0);
}

static bool create(const char *name)
{
    struct strings names = {};

    ck_assert(strings_add(&names, slice_of(name)) && strings_add(&names, SLICE("::1")));
    bool created = authority_create(directory, &names, &error);
    strings_clear(&names);
    return created;
}

/* The server has read `early` bytes from the socket before its handshake starts. */
static bool shake_hands(SSL_CTX *server_context, SSL_CTX *client_context, size_t early)
{
    SSL *client = SSL_new(client_context);
    enum tls_progress progress = TLS_WANTS_READ;
    char received[4096];
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    SSL_set_fd(client, fds[0]);
    SSL_connect(client);
    ssize_t size = early ? recv(fds[1], received, early, 0) : 0;
    SSL *server = tls_accept(server_context, fds[1], (struct slice){received, (size_t)size});
    for (int turn = 0; turn < 5 && progress == TLS_WANTS_READ; turn++) {
        progress = tls_handshake(server, &error);
        SSL_connect(client);
    }
    SSL_free(server);
    SSL_free(client);
    close(fds[0]);
    close(fds[1]);
    return progress == TLS_ESTABLISHED;
}

static const struct {
    const char *host;
    size_t early;
    int newest_version;
    bool accepted;
} clients[] = {
    {"db.example", 0, TLS1_3_VERSION, true},     {"db.example", 1, TLS1_3_VERSION, true},
    {"db.example", 100, TLS1_2_VERSION, true},   {"::1", 4096, TLS1_3_VERSION, true},
    {"other.example", 0, TLS1_3_VERSION, false}, {"db.example", 0, TLS1_1_VERSION, false},
};

START_TEST(a_strict_client_trusts_the_server_by_its_names)
{
    ck_assert(create("db.example"));
    SSL_CTX *server = tls_server_new(AUTHORITY_SERVER_CERT, AUTHORITY_SERVER_KEY, nullptr, &error);
    SSL_CTX *client = SSL_CTX_new(TLS_client_method());
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(client);

    SSL_CTX_set_security_level(client, 0);
    SSL_CTX_set_max_proto_version(client, clients[_i].newest_version);
    SSL_CTX_load_verify_file(client, AUTHORITY_CA_CERT);
    SSL_CTX_set_verify(client, SSL_VERIFY_PEER, nullptr);
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_X509_STRICT);
    if (!X509_VERIFY_PARAM_set1_ip_asc(checks, clients[_i].host))
        X509_VERIFY_PARAM_set1_host(checks, clients[_i].host, 0);
    ck_assert_int_eq(shake_hands(server, client, clients[_i].early), clients[_i].accepted);
    SSL_CTX_free(client);
    SSL_CTX_free(server);
}

START_TEST(keys_are_private)
{
    struct stat status;

    umask(0);
    ck_assert(create("localhost"));
    ck_assert(stat(AUTHORITY_CA_KEY, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
    ck_assert(stat(AUTHORITY_SERVER_KEY, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
}

START_TEST(nothing_is_overwritten_or_left_half_done)
{
    ck_assert_int_eq(symlink("elsewhere", AUTHORITY_SERVER_KEY), 0);
    ck_assert(!create("localhost"));
    ck_assert_ptr_nonnull(strstr(error.message, "server.key\": File exists"));
    ck_assert_int_eq(remove_files(), 1);
}

START_TEST(a_name_cannot_add_another)
{
    ck_assert(!create("a.example,DNS:b.example"));
    ck_assert(!create(""));
    ck_assert_int_eq(remove_files(), 0);
}

static const char *const bad_files[][4] = {
    {"missing.crt", AUTHORITY_SERVER_KEY, nullptr, "certificate \"missing.crt\": No such file"},
    {AUTHORITY_SERVER_CERT, AUTHORITY_CA_KEY, nullptr,
     "private key \"ca.key\": key values mismatch"},
    {AUTHORITY_SERVER_CERT, AUTHORITY_SERVER_KEY, AUTHORITY_CA_KEY, "CA certificate \"ca.key\""},
};

START_TEST(the_file_at_fault_is_named)
{
    ck_assert(create("localhost"));
    ck_assert_ptr_null(
        tls_server_new(bad_files[_i][0], bad_files[_i][1], bad_files[_i][2], &error));
    ck_assert_msg(strstr(error.message, bad_files[_i][3]), "%s", error.message);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_directory, leave_directory);
    tcase_add_loop_test(tests, a_strict_client_trusts_the_server_by_its_names, 0,
                        COUNT_OF(clients));
    tcase_add_test(tests, keys_are_private);
    tcase_add_test(tests, nothing_is_overwritten_or_left_half_done);
    tcase_add_test(tests, a_name_cannot_add_another);
    tcase_add_loop_test(tests, the_file_at_fault_is_named, 0, COUNT_OF(bad_files));
}
