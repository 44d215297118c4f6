/* The page that Prometheus reads, in its text format. */
#pragma once

#include "proxy/watch/census.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* From a census that is done. */
void metrics_put(struct buffer *out, const struct census *census);
