/* What a Source would have answered, as a cases file writes it. */
#pragma once

#include "policy/rules/trial.h"

/* Reports what is wrong with one member of a case's `fixtures`. */
void fixture_vet(const struct node *fixture, const struct rule *rule, struct faults *faults);

/* Answers each open probe whose Source is among `fixtures`, which are vetted, or NULL. */
void fixtures_answer(const struct node *fixtures, struct trial *trial);
