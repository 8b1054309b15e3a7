// Users' text in formats that have no quoting of their own.
#pragma once

#include "base/buffer.h"

// Control characters, bytes that are not UTF-8, and those in `reserved` are written as \xNN.
void escape_name(struct buffer *buffer, const char *name, const char *reserved);

// Only control characters are written as \xNN, so that the path still names the file.
void escape_path(struct buffer *buffer, const char *path);

// escape_name, with entities for what XML reserves.
void escape_xml(struct buffer *buffer, const char *name);
