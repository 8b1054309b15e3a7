// What a process has mapped, from /proc. In user mode QEMU maps the guest's files as its own.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct maps_entry {
    uint64_t start, end, file_offset;
    char path[PATH_MAX]; // empty for memory without a file
};

// Reads the next line of /proc/PID/maps.
bool maps_next(FILE *maps, struct maps_entry *entry);
