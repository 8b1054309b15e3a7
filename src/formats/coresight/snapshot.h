// Arm's snapshot folders, as its debugger and CSAL write them: `snapshot.ini` names a file for each
// device, with its registers and memory dumps, and one that names the trace buffers.
#pragma once

#include "formats/coresight/memory.h"
#include "formats/coresight/unit.h"

#define SNAPSHOT_MARK "snapshot.ini"

enum {
    SNAPSHOT_MAX_FILE = 1 << 20, // bytes of an .ini file
    SNAPSHOT_MAX_DEVICES = 1024,
    SNAPSHOT_MAX_BUFFERS = 256,
    SNAPSHOT_MAX_DUMPS = 4096,
};

enum etm_framing {
    ETM_BARE,
    ETM_FRAMED,
    ETM_DSTREAM, // frames, in blocks that end with a trailer of the probe's
};

struct snapshot_buffer {
    const char *name, *file;
    enum etm_framing framing;
};

struct snapshot_source {
    const char *name;
    struct etm_unit unit;
    uint8_t id;
    const struct snapshot_buffer *buffer; // NULL if it was not captured
};

// A zeroed one is empty. Paths are relative to the folder, and stay inside it.
struct etm_snapshot {
    ARRAY(struct snapshot_buffer) buffers;
    ARRAY(struct snapshot_source) sources; // only those that trace instructions
    ARRAY(struct etm_dump) dumps;
    struct arena arena;
};

struct snapshot_folder {
    struct input *(*open)(const void *context, const char *file, struct error *error);
    const void *context;
};

// Free it whether or not this succeeds.
bool etm_snapshot_read(struct etm_snapshot *snapshot, struct snapshot_folder folder,
                       struct error *error);
void etm_snapshot_free(struct etm_snapshot *snapshot);
