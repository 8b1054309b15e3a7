#include "formats/qemu/listings.h"

#include "formats/qemu/records.h"

#include <stdlib.h>

enum {
    MAX_LISTING = 1 << 20, // bytes; QEMU's blocks have at most 512 instructions
    SMALLEST_PAGE = 1024,
    LISTINGS_IN_CACHE = 4096,
};

bool listing_take_address(struct text *line, uint64_t *address)
{
    text_take_blanks(line);
    return text_take_prefixed_hex(line, address) && text_take(line, ":");
}

bool listings_open(struct listings *listings)
{
    bool closed = listings_close(listings);
    listings->is_open = true;
    listings->has_pc = false;
    listings->lines.length = 0;
    return closed;
}

void listings_add_line(struct listings *listings, struct text line)
{
    if (!listings->is_open || listings->lines.length > MAX_LISTING)
        return;
    buffer_add_text(&listings->lines, line);
    buffer_add_char(&listings->lines, '\n');
    if (!listings->has_pc)
        listings->has_pc = listing_take_address(&line, &listings->pc);
}

// The listing that has the lines of the open one. The text of most is gone, so its hash and the
// address stand for it.
static struct listing *intern(struct listings *listings)
{
    struct text text = buffer_text(&listings->lines);
    uint64_t key = text_hash(text);
    struct listing *listing;
    for (; (listing = map_get_pointer(&listings->by_text, key)); key++) {
        if (listing->pc == listings->pc)
            return listing;
    }
    char *copy = malloc(text.length);
    listing = copy ? arena_allocate(&listings->storage, sizeof *listing) : NULL;
    if (!listing || !map_put_pointer(&listings->by_text, key, listing)) {
        free(copy);
        return NULL;
    }
    *listing = (struct listing){listings->pc, .text = {copy, text.length}};
    memcpy(copy, text.start, text.length);
    return listing;
}

bool listings_close(struct listings *listings)
{
    bool was_open = listings->is_open;
    listings->is_open = false;
    if (!was_open || !listings->has_pc)
        return true;
    struct listing *listing = listings->lines.failed ? NULL : intern(listings);
    if (!listing)
        return false;
    struct listing *earlier = map_get_pointer(&listings->by_pc, listings->pc);
    listing->unclaimed++;
    if (earlier != listing)
        listing->rival = earlier && earlier->unclaimed ? earlier : NULL;
    listings->latest = listing;
    return map_put_pointer(&listings->by_pc, listings->pc, listing);
}

static struct listing *choose(const struct listings *listings, struct listing *bound, uint64_t pc)
{
    bool is_bound = bound && bound->pc == pc;
    if (listings->latest && listings->latest->pc == pc && !(is_bound && listings->is_shared))
        return listings->latest;
    if (is_bound)
        return bound;
    struct listing *listed = map_get_pointer(&listings->by_pc, pc);
    bool may_have_moved = bound && (bound->pc - pc) % SMALLEST_PAGE == 0;
    return may_have_moved && !(listed && listed->unclaimed) ? bound : listed;
}

static bool decode(struct listings *listings, struct listing *listing, const struct reader *reader,
                   const struct event *entry)
{
    if (listing->is_decoded)
        return true;
    if (!listing_decode(listing, listings, reader, entry->flags & IS_THUMB))
        return false;
    if (!listing->lines) {
        free((char *)listing->text.start);
        listing->text = (struct text){0};
    }
    return true;
}

// Two CPUs may translate one address at once, one of them with a limit. Each takes the longest
// listing that fits.
static bool is_better(const struct listing *one, const struct listing *other, size_t limit)
{
    bool fits = !limit || one->count <= limit, other_fits = !limit || other->count <= limit;
    return fits && (!other_fits || one->count > other->count);
}

// The same page of code at another virtual address. Its text would show the wrong addresses.
static struct listing *moved(struct listings *listings, struct listing *listing,
                             const struct reader *reader, uint64_t pc)
{
    struct listing *origin = listing->origin ? listing->origin : listing;
    if (origin->pc == pc || !origin->range)
        return origin;
    uint64_t key = pc * UINT64_C(0x9e3779b97f4a7c15) + origin->range->index;
    struct listing *copy = map_get_pointer(&listings->copies, key);
    if (copy && copy->origin == origin && copy->pc == pc)
        return copy;
    struct range_instruction *instructions = malloc(origin->count * sizeof *instructions);
    copy = arena_allocate(&listings->storage, sizeof *copy);
    for (size_t i = 0; instructions && i < origin->count; i++) {
        instructions[i] = origin->range->instructions[i];
        instructions[i].pc += pc - origin->pc;
        instructions[i].assembly = (struct text){0};
    }
    const struct instruction_range *range =
        instructions ? range_intern(reader->ranges, instructions, origin->count) : NULL;
    free(instructions);
    if (!range || !copy)
        return NULL;
    *copy = (struct listing){pc,
                             range,
                             origin->count,
                             origin->privilege,
                             origin->ending,
                             .is_decoded = true,
                             .is_plain = origin->is_plain,
                             .unclaimed = 1,
                             .origin = origin};
    return map_put_pointer(&listings->copies, key, copy) ? copy : NULL;
}

bool listings_find(struct listings *listings, const struct reader *reader,
                   const struct event *entry, const struct listing **found, enum claim *claim)
{
    struct listing *bound = map_get_pointer(&listings->by_host, entry->address);
    struct listing *listing = choose(listings, bound, entry->pc);
    listings->latest = NULL;
    *found = NULL;
    *claim = CLAIM_NONE;
    if (!listing)
        return true;
    if (!decode(listings, listing, reader, entry))
        return false;
    struct listing *rival = listing->rival;
    if (listings->is_shared && listing != bound && rival && rival->unclaimed) {
        if (!decode(listings, rival, reader, entry))
            return false;
        if (!listing->unclaimed || is_better(rival, listing, entry->value & CFLAGS_LIMIT))
            listing = rival;
    }
    if (listing->pc != entry->pc && !(listing = moved(listings, listing, reader, entry->pc)))
        return false;
    if (listing->unclaimed) {
        listing->unclaimed--;
        *claim = listing == bound ? CLAIM_AGAIN : CLAIM_FIRST;
    }
    *found = listing->range ? listing : NULL;
    return listing == bound || map_put_pointer(&listings->by_host, entry->address, listing);
}

// In two passes, so that the misses of each overlap.
void listings_prefetch(const struct listings *listings, struct events records)
{
    if (listings->by_host.count < LISTINGS_IN_CACHE)
        return;
    for (size_t i = 0; i < records.count; i++)
        __builtin_prefetch(map_home(&listings->by_host, records.items[i].address));
    for (size_t i = 0; i < records.count; i++)
        __builtin_prefetch(map_get_pointer(&listings->by_host, records.items[i].address));
}

void listings_unbind(struct listings *listings)
{
    map_free(&listings->by_host);
}

void listings_free(struct listings *listings)
{
    buffer_free(&listings->lines);
    for (size_t i = 0; i < listings->by_text.capacity; i++) {
        const struct listing *listing = listings->by_text.slots[i].pointer;
        if (listing)
            free((char *)listing->text.start);
    }
    map_free(&listings->by_text);
    map_free(&listings->by_pc);
    map_free(&listings->by_host);
    map_free(&listings->copies);
    map_free(&listings->return_addresses);
    free(listings->scratch);
    arena_free(&listings->storage);
}
