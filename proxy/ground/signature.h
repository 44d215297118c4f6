/* The three functions as a client sees them: their parameters, and the columns of their results. */
#pragma once

#include "adapters/request.h"
#include "protocol/result.h"

enum {
    SIGNATURE_ARGUMENTS = 3,
    SIGNATURE_COLUMNS = 8,
};

/* The columns of a verdict. */
enum output {
    OUTPUT_VERDICT,
    OUTPUT_REASON,
    OUTPUT_CHECKS,
};

/* The columns that a call selects, in the formats that its request asks for. */
struct selection {
    struct column columns[SIGNATURE_COLUMNS];
    enum output outputs[SIGNATURE_COLUMNS];
    size_t count;
};

/* Also makes sure that the call, and any Bind, fit the function. */
[[nodiscard]] bool signature_select(const struct request *request, struct selection *selection,
                                    struct error *error);

/* A ParameterDescription. */
void signature_put_parameters(struct buffer *out, const struct request *request);

/* Gives each argument as a C string in `scratch` or the statement; a NULL slice for none or NULL.
 */
[[nodiscard]] bool signature_arguments(const struct request *request, struct buffer *scratch,
                                       struct slice arguments[SIGNATURE_ARGUMENTS],
                                       struct error *error);
