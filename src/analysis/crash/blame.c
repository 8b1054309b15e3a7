#include "analysis/crash/blame.h"

#include "analysis/traps/trap_kinds.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CACHE_BITS = 18,
    LONGEST_OFFSET = 4096, // from a pointer to a field, where the instruction is not decoded
    LOAD_REACH = 4,        // instructions from a pointer's load to its use, without its value
};

static struct stored_word *slot_of(const struct blame *blame, uint64_t word)
{
    return &blame->words[(word ^ word >> CACHE_BITS) & ((1 << CACHE_BITS) - 1)];
}

static uint64_t code_address_in(const struct blame *blame, uint64_t value)
{
    return value & instruction_address_mask(blame->code->isa);
}

uint64_t expected_return(const struct task *task)
{
    for (size_t i = task->frames.count; i-- > 0;) {
        const struct stack_frame *frame = &task->frames.items[i];
        if (frame->kind != FRAME_TAIL)
            return frame->kind == FRAME_CALL ? frame->return_address : 0;
    }
    return 0;
}

static struct crash_writer writer_of(const struct hart *hart, const struct site *site)
{
    const struct task *task = hart->task;
    struct crash_writer writer = {hart->instructions, hart->id, task->name, {site}};
    size_t count = 1;
    for (size_t i = task->frames.count; i-- > 1 && count < CRASH_WRITER_FRAMES;) {
        const struct stack_frame *frame = &task->frames.items[i];
        if (frame->kind == FRAME_TRAP || !frame->call_site)
            break;
        if (!frame[-1].is_hidden)
            writer.sites[count++] = frame->call_site;
    }
    return writer;
}

static void note_store(const struct blame *blame, const struct hart *hart, const struct site *site,
                       const struct event *store)
{
    unsigned size = isa_word_size(blame->code->isa);
    uint64_t first = store->address / size, returns_to = expected_return(hart->task);
    uint64_t count = (store->address % size + MAX(store->size, 1) - 1) / size + 1;
    for (uint64_t word = first; word - first < count; word++) {
        struct stored_word *slot = slot_of(blame, word);
        if (slot->word != word)
            *slot = (struct stored_word){word};
        slot->has_value = (store->flags & HAS_VALUE) && store->size == size && count == 1;
        slot->value = store->value;
        slot->writer = writer_of(hart, site);
        if (slot->has_value && returns_to && code_address_in(blame, store->value) == returns_to)
            slot->saved_return = returns_to;
    }
}

static void note_load(const struct blame *blame, struct recent_loads *loads,
                      const struct hart *hart, const struct site *site, const struct event *event)
{
    unsigned size = isa_word_size(blame->code->isa);
    if (event->size != size && event->size != 0)
        return;
    struct recent_load *load = &loads->items[loads->count++ % BLAME_LOADS];
    *load = (struct recent_load){site, hart->instructions, event->address, event->value,
                                 event->flags & HAS_VALUE};
    // A value that differs was written unseen: by DMA, a system call or the entry of a trap.
    const struct stored_word *slot = slot_of(blame, event->address / size);
    if (slot->word == event->address / size &&
        !(slot->has_value && load->has_value && slot->value != load->value))
        load->source = *slot;
}

bool blame_note_access(struct blame *blame, struct recent_loads *loads, const struct hart *hart,
                       const struct event *access)
{
    if (!blame->words && !(blame->words = calloc(1 << CACHE_BITS, sizeof *blame->words)))
        return false;
    uint64_t pc = code_address_in(blame, access->pc);
    bool is_earlier = (access->flags & HAS_PC) && pc != hart->node->pc;
    const struct site *site = is_earlier ? code_site(blame->code, pc) : hart->node->site;
    if (site && access->kind == EVENT_STORE)
        note_store(blame, hart, site, access);
    else if (site)
        note_load(blame, loads, hart, site, access);
    return site;
}

// 0 is the latest. NULL past the oldest.
static const struct recent_load *load_at(const struct recent_loads *loads, size_t age)
{
    return age < MIN(loads->count, BLAME_LOADS)
               ? &loads->items[(loads->count - 1 - age) % BLAME_LOADS]
               : NULL;
}

static void accuse(const struct recent_load *load, struct bad_value *bad)
{
    bad->was_loaded = true;
    bad->loaded_from = load->address;
    bad->writer = load->source.writer;
    bad->has_value |= load->has_value;
    bad->value = load->has_value ? load->value : bad->value;
}

void blame_transfer(const struct blame *blame, const struct recent_loads *loads,
                    uint64_t instruction, struct bad_value *bad)
{
    const struct recent_load *load, *by_value = NULL;
    for (size_t age = 0; (load = load_at(loads, age)); age++) {
        if (load->instruction > instruction)
            continue;
        uint64_t value = code_address_in(blame, load->value);
        bool is_target = load->has_value && bad->has_value && value == bad->value;
        bool may_be_target = is_target || !load->has_value || !bad->has_value;
        bool is_saved = bad->expected && load->source.saved_return == bad->expected;
        if (may_be_target && (is_saved || load->instruction == instruction)) {
            accuse(load, bad);
            return;
        }
        by_value = !by_value && is_target ? load : by_value;
    }
    if (by_value)
        accuse(by_value, bad);
}

static bool decode_access(const struct blame *blame, const struct site *site,
                          struct based_access *access)
{
    const struct code *code = blame->code;
    return opcode_based_access(code->isa, site->is_thumb, site_first_word(code, site), access);
}

// `use` is NULL if the instruction that faulted is not decoded.
static bool brought_pointer(const struct blame *blame, const struct recent_load *load,
                            const struct based_access *use, const struct crash_event *fault)
{
    if (fault->has_address && load->has_value) {
        bool is_exact = use && use->has_offset;
        uint64_t distance = fault->address - load->value - (is_exact ? use->offset : 0);
        distance = low_bytes(distance, isa_word_size(blame->code->isa));
        return is_exact ? distance == 0 : distance < LONGEST_OFFSET;
    }
    struct based_access own;
    return use && fault->instruction - load->instruction <= LOAD_REACH &&
           decode_access(blame, load->site, &own) && own.is_load && own.data == use->base;
}

void blame_pointer(const struct blame *blame, const struct recent_loads *loads,
                   const struct site *site, struct crash_event *fault)
{
    const struct code *code = blame->code;
    if (loads->count == 0 ||
        !opcode_may_access_memory(code->isa, site->is_thumb, site_first_word(code, site)))
        return;
    struct based_access use;
    bool is_decoded = decode_access(blame, site, &use);
    const struct recent_load *load;
    for (size_t age = 0; (load = load_at(loads, age)); age++) {
        bool is_own = load->site == site && load->instruction == fault->instruction;
        if (!is_own && brought_pointer(blame, load, is_decoded ? &use : NULL, fault)) {
            fault->bad.kind = BAD_POINTER;
            accuse(load, &fault->bad);
            return;
        }
    }
}

void blame_free(struct blame *blame)
{
    free(blame->words);
}
