/* The operator's web console: its pages and its API. It lives on the main thread's loop. */
#pragma once

struct console;
struct evhttp_request;
struct staff;

/* The staff is borrowed until console_free(). NULL without memory. */
struct console *console_new(struct staff *staff);

/* Once staff->home has stopped, which it does only when no request waits. Harmless for NULL. */
void console_free(struct console *console);

/* Answers the request, now or later. `secure`: it came over TLS. */
void console_handle(struct console *console, struct evhttp_request *request, bool secure);
