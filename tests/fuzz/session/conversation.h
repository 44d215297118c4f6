/*
 * Reads a fuzzer's input as a conversation. Each step is a character and its arguments, of one byte
 * each; any other byte is ignored. SQL is a byte that picks a stock statement, or text in double
 * quotes. A name is a, b or c, or else the unnamed one.
 *
 *   Q sql                     Query          @ client          who connects
 *   P name sql                Parse          / size            the most to write at a time
 *   B portal statement count  Bind           ~ rows fate step  the plot of the next request
 *   D portal, d statement     Describe       ^ turns           vanish after that many
 *   C portal, c statement     Close          % tens ones       fail that allocation
 *   E portal limit            Execute        $ tens ones       and all that follow it
 *   U sql                     P, B, D and E  ! type size body  any message
 *   S, H, F, X                Sync, Flush, FunctionCall, Terminate
 */
#pragma once

#include "protocol/buffer.h"

struct conversation {
    struct buffer messages; /* whole, of known types, and the last is Sync */
    struct slice farewell;  /* Terminate, or what no client may send */
    struct buffer plots;    /* each a `struct plot` */
    unsigned client;
    size_t write_size;
    unsigned vanish_after; /* 0 for never */
    unsigned failing;      /* likewise */
    bool keeps_failing;
};

void conversation_read(struct conversation *conversation, struct slice input);
void conversation_clear(struct conversation *conversation);
