/* What a finished trial comes to: for the client, and for the record. */
#pragma once

#include "policy/rules/trial.h"
#include "proxy/ground/signature.h"
#include "proxy/login/caller.h"

/* Records the verdict, and appends the row and its CommandComplete or ground.require's error. */
void answer_put(struct buffer *out, const struct trial *trial, const struct caller *caller,
                enum builtin function, const struct selection *selection);
