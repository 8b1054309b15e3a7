// QEMU tells a plugin nothing of traps, but writes each to its log before the handler runs. `run`
// makes that log a file in memory. Watching the byte at its end costs one load for each block, and
// puts each trap in its exact place.
#include "plugin/plugin.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_DESCRIPTORS = 4096,
};

static const char no_log;
const volatile char *trap_log_end = &no_log;

static char *text;
static int writer; // QEMU's own descriptor of the log

static int find_writer(int shared)
{
    struct stat log, each;
    for (int descriptor = 0; fstat(shared, &log) == 0 && descriptor < MOST_DESCRIPTORS;
         descriptor++) {
        if (descriptor != shared && fstat(descriptor, &each) == 0 && each.st_dev == log.st_dev &&
            each.st_ino == log.st_ino)
            return descriptor;
    }
    return -1;
}

// The file is used again and again, so that it never grows.
static void rewind_log(size_t length)
{
    memset(text, 0, length);
    lseek(writer, 0, SEEK_SET);
    plugin.spool->log_offset = 0;
    trap_log_end = text;
}

void trap_log_open(void)
{
    int shared = plugin.settings.log_descriptor;
    if (shared == 0 || text)
        return;
    if ((writer = find_writer(shared)) < 0 || ftruncate(shared, 0) != 0 ||
        ftruncate(shared, SPOOL_LOG_SIZE) != 0 ||
        (text = mmap(NULL, SPOOL_LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0)) ==
            MAP_FAILED)
        plugin_give_up("QEMU's log of traps cannot be read");
    rewind_log(0);
}

void trap_log_hand_over(void)
{
    size_t start = plugin.spool->log_offset;
    size_t end = start + strnlen(text + start, SPOOL_LOG_SIZE - start);
    if (!spool_add_log(plugin.spool, text + start, MIN(end - start, TGT_TRACK_SIZE)))
        plugin_give_up(NULL);
    plugin.spool->log_offset = (uint32_t)end;
    trap_log_end = text + end;
    if (end > SPOOL_LOG_SIZE / 2)
        rewind_log(end);
}
