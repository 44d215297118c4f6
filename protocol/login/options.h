/* The startup parameter `options`: settings, written as a server's command line. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

/* Set `rest` on a zeroed reader, and clear `word` when done. */
struct options {
    struct slice rest;
    struct buffer word;
};

/* Whether anything but white space is left. */
bool options_remain(struct options *options);

/*
 * Reads "-c name=value", "-cname=value" or "--name=value". Both slices last until the next call.
 * An error's message holds no part of a value, though its detail may.
 */
[[nodiscard]] bool options_next(struct options *options, struct slice *name, struct slice *value,
                                struct error *error);
