// With `-d tid -D log.%d`, each thread has its own file. A block is listed only in the file of the
// thread that translated it, so the others borrow it from there.
#pragma once

#include "formats/qemu/listings.h"

// A zeroed struct has not looked for any files yet.
struct siblings {
    bool were_read;
    struct listings listings;
};

// The block of a RECORD_ENTRY, or NULL. The first call reads the files whose names differ from the
// reader's only in a number. A block counts only at the same address on the host and in the guest,
// so a log of another run does no harm. False when memory runs out.
bool siblings_find(struct siblings *siblings, const struct reader *reader,
                   const struct event *entry, const struct listing **found);

// Whether there are any such files.
bool siblings_exist(const struct reader *reader);

void siblings_free(struct siblings *siblings);
