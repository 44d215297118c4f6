/* What a finished trial comes to, for the client. */
#pragma once

#include "policy/rules/trial.h"
#include "proxy/ground/signature.h"

/* Appends the row and its CommandComplete or ground.require's error. */
void answer_put(struct buffer *out, const struct trial *trial, enum builtin function,
                const struct selection *selection);
