// What a trace is and what it holds.
#pragma once

#include "analysis/merge/saved_profile.h"
#include "analysis/run/event_counts.h"

void info_add_text(struct buffer *buffer, const struct run *run, const struct event_counts *counts);
void info_add_json(struct buffer *buffer, const struct run *run, const struct event_counts *counts);

// The same for a trace that lacks settings. `refusal` says which.
void info_add_request_text(struct buffer *buffer, const char *name, struct format_settings settings,
                           const struct error *refusal);
void info_add_request_json(struct buffer *buffer, const char *name,
                           struct format_settings settings);

// The same for a pprof file of ours. `program` may be NULL.
void info_add_profile_file_text(struct buffer *buffer, const struct input_facts *input,
                                const struct saved_profile *part, const struct program *program);
void info_add_profile_file_json(struct buffer *buffer, const struct input_facts *input,
                                const struct saved_profile *part, const struct program *program);

// Lines of the text form, so that every kind of file looks the same.
void info_add_count(struct buffer *buffer, const char *label, uint64_t count);
void info_begin_line(struct buffer *buffer, const char *label);
void info_add_file(struct buffer *buffer, const struct input_facts *input);
