#include "adapters/web/site.h"

#include "adapters/web/header.h"

#include <curl/curl.h>

static const char *const framing_headers[] = {
    "Connection", "Content-Length", "Expect", "Transfer-Encoding", "Upgrade", nullptr,
};

static CURLUcode parse_url(const char *text)
{
    CURLU *url = curl_url();
    CURLUcode code = CURLUE_OUT_OF_MEMORY;

    if (url)
        code = curl_url_set(url, CURLUPART_URL, text, CURLU_DISALLOW_USER);
    curl_url_cleanup(url);
    return code;
}

/* What is wrong with the URL, or NULL. It is never quoted, since it may hold a secret. */
static const char *url_fault(const struct site *site, const struct site_rules *rules)
{
    bool secure = slice_starts_folded(slice_of(site->url), "https://");

    if (!secure && !slice_starts_folded(slice_of(site->url), "http://"))
        return "it must start with https:// or http://";
    if (!secure && site->ca_file)
        return "it must start with https:// when ca_file is set";
    /* libcurl forgives a third slash, and would take the host from the path that follows. */
    const char *authority = strstr(site->url, "//") + 2;
    if (strcspn(authority, "/?") == 0)
        return "it has no host";
    if (strpbrk(authority, "#{}\\"))
        return "it cannot have a \"#\", a brace or a backslash";
    if (!rules->takes_query && strchr(authority, '?'))
        return "it cannot have a query";

    CURLUcode code = parse_url(site->url);
    if (code == CURLUE_USER_NOT_ALLOWED)
        return "credentials belong in headers";
    return code == CURLUE_OK ? nullptr : curl_url_strerror(code);
}

static bool check_header(const struct pair *header, const struct site_rules *rules,
                         struct error *error)
{
    struct slice name = slice_of(header->name);

    if (!header_name_is_valid(name))
        return error_set(error, SQLSTATE_CONFIGURATION,
                         "a name in headers has a character that HTTP does not allow there");
    if (slice_index(name, framing_headers) >= 0 ||
        (rules->reserved && slice_index(name, rules->reserved) >= 0))
        return error_set(error, SQLSTATE_CONFIGURATION,
                         "header \"%s\" cannot be set, because the adapter sets it", header->name);
    return header_value_is_valid(slice_of(header->value)) ||
           error_set(error, SQLSTATE_CONFIGURATION,
                     "header \"%s\" has a line break or another control character", header->name);
}

bool site_check(const struct site *site, const struct site_rules *rules, struct error *error)
{
    const char *fault = url_fault(site, rules);

    if (fault)
        return error_set(error, SQLSTATE_CONFIGURATION, "invalid %s: %s", rules->url_field, fault);
    for (size_t i = 0; i < site->headers.count; i++) {
        if (!check_header(&site->headers.items[i], rules, error))
            return false;
    }
    return true;
}
