// The list of events, within its limit.
#include "analysis/crash/watcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

// The first half of the limit stays, and the later slots are used in turn.
static size_t slot_of(const struct crash_watcher *watcher, uint64_t serial)
{
    size_t kept = watcher->limit / 2;
    return serial < watcher->limit ? serial : kept + (serial - kept) % (watcher->limit - kept);
}

struct crash_event *crash_find_event(const struct crash_watcher *watcher, uint64_t serial)
{
    struct crash_event *event = &watcher->crashes->events.items[slot_of(watcher, serial)];
    return event->serial == serial ? event : NULL;
}

bool crash_add_event(struct crash_watcher *watcher, const struct crash_event *event)
{
    struct crashes *crashes = watcher->crashes;
    size_t slot =
        event->kind == CRASH_END ? crashes->events.count : slot_of(watcher, watcher->serial);
    if (slot == crashes->events.count && !array_push(&crashes->events, *event))
        return false;
    crashes->events.items[slot] = *event;
    crashes->events.items[slot].serial = watcher->serial++;
    crashes->faults += event->kind == CRASH_FAULT;
    crashes->resets += event->kind == CRASH_RESET;
    return true;
}

void crash_add_cause(struct crash_event *event, struct text words)
{
    size_t length = strlen(event->cause);
    snprintf(event->cause + length, sizeof event->cause - length, "%s%.*s",
             length > 0 ? ", then " : "", (int)MIN(words.length, CRASH_CAUSE_SIZE), words.start);
}

static int compare_serials(const void *a, const void *b)
{
    return COMPARE(((const struct crash_event *)a)->serial,
                   ((const struct crash_event *)b)->serial);
}

void crash_sort_events(struct crashes *crashes)
{
    array_sort(&crashes->events, compare_serials);
}
