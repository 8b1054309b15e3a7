// What a JIT log is and holds.
#pragma once

#include "base/json.h"
#include "jit/log.h"

// Reads an input for which jit_is_log holds, and describes it. A fault in the log is an error,
// after what came before it has been described.
bool jit_info_add(struct buffer *buffer, struct input *input, bool as_json,
                  const struct jit_options *options, struct error *error);

// The members that every JSON object about a log has. NULL selects all traces.
void jit_info_add_members(struct json *json, const struct jit_log *log, const bool *selected);

// How JSON refers to a trace, which may be NULL.
static inline void jit_add_trace_index(struct json *json, const char *key,
                                       const struct jit_trace *trace)
{
    json_unsigned_or_null(json, key, trace != NULL, trace ? trace->index : 0);
}
