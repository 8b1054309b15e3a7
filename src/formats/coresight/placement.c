#include "formats/coresight/placement.h"

#include "program/module.h"

#include <sys/param.h>

enum {
    PAGE = 4096,          // every bias is a multiple of this
    MAX_TRIES = 16 << 20, // of a target on a page, for one image
    MAX_PAGES = 64 << 10,
    MAX_BIASES = 1 << 20,
    MIN_HITS = 3,
};

struct search {
    const struct image *image;
    struct map starts; // of functions, as linked
    struct map hits;   // by bias
    bool has_no_memory;
};

static bool note_start(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    return map_put(&search->starts, symbol->start - search->image->bias, true);
}

static bool ends_call(const struct image *image, uint64_t linked, bool thumb, unsigned length)
{
    struct text bytes = elf_bytes_at(&image->module->elf, linked - length);
    struct instruction before = instruction_decode(image->isa, thumb, linked - length, bytes);
    return before.kind == INSTRUCTION_CALL && before.length == length;
}

static bool is_likely_target(const struct search *search, uint64_t linked)
{
    const struct image *image = search->image;
    return map_get(&search->starts, linked) || ends_call(image, linked, false, 4) ||
           (isa_info(image->isa)->has_thumb_state &&
            (ends_call(image, linked, true, 4) || ends_call(image, linked, true, 2)));
}

static void vote(struct search *search, uint64_t target, uint64_t pages)
{
    uint64_t linked = search->image->code_start / PAGE * PAGE + target % PAGE;
    for (; pages > 0 && !search->has_no_memory; pages--, linked += PAGE) {
        if (target < linked || !is_likely_target(search, linked))
            continue;
        uint64_t hits = map_get(&search->hits, target - linked);
        if (hits || search->hits.count < MAX_BIASES)
            search->has_no_memory = !map_put(&search->hits, target - linked, hits + 1);
    }
}

// Twice the targets that a bias explains, less those in the file's code that it does not.
static uint64_t score_of(const struct image *image, const struct map *targets, size_t slots,
                         const struct map_slot *candidate)
{
    uint64_t inside = 0;
    for (size_t i = 0; i < slots; i++) {
        uint64_t linked = targets->slots[i].key - candidate->key;
        inside +=
            targets->slots[i].value && linked >= image->code_start && linked < image->code_end;
    }
    return 3 * candidate->value - MIN(3 * candidate->value, inside);
}

static bool place(struct etm_image *placed, const struct map *targets)
{
    const struct image *image = placed->image;
    struct search search = {image};
    search.has_no_memory = !map_put(&search.starts, image->entry, true) ||
                           !image_each_symbol(image, note_start, &search);
    uint64_t pages = MIN((image->code_end - image->code_start) / PAGE + 2, MAX_PAGES);
    size_t slots = MIN(targets->capacity, MAX_TRIES / pages);
    for (size_t i = 0; i < slots; i++) {
        if (targets->slots[i].value)
            vote(&search, targets->slots[i].key, pages);
    }
    uint64_t best = 0, rival = 0, bias = 0, hits = 0;
    for (size_t i = 0; i < search.hits.capacity; i++) {
        const struct map_slot *candidate = &search.hits.slots[i];
        if (2 * candidate->value <= MAX(rival, best / 2))
            continue;
        uint64_t score = score_of(image, targets, slots, candidate);
        rival = MAX(rival, MIN(score, best));
        if (score > best) {
            best = score;
            bias = candidate->key;
            hits = candidate->value;
        }
    }
    if (hits >= MIN_HITS && best >= hits && best >= 2 * rival)
        *placed = (struct etm_image){image, bias, .is_placed = true, .was_inferred = true};
    map_free(&search.starts);
    map_free(&search.hits);
    return !search.has_no_memory;
}

bool etm_place_images(struct etm_memory *memory, const struct map *targets)
{
    for (size_t i = 0; i < memory->images.count; i++) {
        if (!memory->images.items[i].is_placed && !place(&memory->images.items[i], targets))
            return false;
    }
    return true;
}
