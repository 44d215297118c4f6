/* The pages that need no login. */
#pragma once

#include <event2/http.h>

struct staff;

/* Answers /healthz or /metrics, now or later. False for any other path. */
bool pages_answer(struct staff *staff, struct evhttp_request *request);

/* Answers with one line of plain text. */
void pages_say(struct evhttp_request *request, int status, const char *line);
