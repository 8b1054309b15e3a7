#include "formats/perf/branches.h"

#include "program/linked.h"

#include <inttypes.h>

enum {
    CERTAIN_MISFITS = 64,
    TOLERATED_SHARE = 20, // one in; a kernel patches its own code
};

bool perf_branches_open(struct perf_branches *branches, struct perf_regions *regions,
                        struct error *error)
{
    const struct reader *reader = regions->reader;
    *branches = (struct perf_branches){regions};
    return walk_limit_open(&branches->limit, reader, error) &&
           (!reader->program || code_walker_open(&branches->unmapped, reader, "perf", error));
}

void perf_branches_free(struct perf_branches *branches)
{
    code_walker_free(&branches->unmapped);
}

// ---- The code of a region ----

static bool find_linked(const struct perf_region *region, uint64_t address, uint64_t *linked)
{
    uint64_t distance = address - region->mapping.start;
    return distance < region->mapping.length &&
           linked_code_at_offset(region->file->code, region->mapping.offset + distance, linked);
}

static struct text bytes_of_region(void *context, uint64_t address)
{
    const struct perf_region *region = context;
    uint64_t linked;
    return find_linked(region, address, &linked) ? linked_code(region->file->code, linked)
                                                 : text_of("");
}

// NULL if there is no code for the place.
static struct code_walker *walker_at(struct perf_branches *branches, struct batch *batch,
                                     struct perf_region *region, uint64_t address)
{
    const struct reader *reader = branches->regions->reader;
    if (region && region->walker)
        return region->walker;
    if (region && perf_region_code(reader, batch, region)) {
        struct code_walker walker = {reader->ranges, reader->isa, bytes_of_region, region};
        region->walker = arena_copy(&branches->regions->storage, &walker, sizeof walker);
        batch->out_of_memory |= !region->walker;
        return region->walker;
    }
    // The first file that is mapped may be the user's under another name.
    const struct image *image = program_image_at(reader->program, address);
    if (image && image->is_pinned && (!region || region->file == branches->regions->first_mapped))
        return &branches->unmapped;
    return NULL;
}

static bool is_thumb_at(const struct reader *reader, const struct perf_region *region,
                        uint64_t address)
{
    uint64_t linked;
    if (!isa_info(reader->isa)->has_thumb_state)
        return false;
    if (!region || !region->walker)
        return program_is_thumb(reader->program, address);
    return find_linked(region, address, &linked) &&
           linked_function(region->file->code, linked).is_thumb;
}

// ---- Straight runs ----

// One line's work.
struct walk {
    struct perf_branches *branches;
    struct batch *batch;
    struct perf_thread *thread;
    struct code_walker *walker;
    bool is_thumb;
};

static bool walk_start(struct walk *walk, uint64_t address)
{
    struct perf_region *region = walk->thread->region;
    walk->walker = walker_at(walk->branches, walk->batch, region, address);
    if (!walk->walker)
        return false;
    walk->is_thumb = is_thumb_at(walk->branches->regions->reader, region, address);
    // The limit is for all walkers together.
    walk->walker->instructions = walk->branches->decoded;
    return true;
}

// Unknown where there is no code.
static struct instruction instruction_in(const struct walk *walk, uint64_t address)
{
    const struct code_walker *walker = walk->walker;
    return instruction_decode(walker->isa, walk->is_thumb, address,
                              walker->bytes_at(walker->context, address));
}

// Adds the instructions from `first` to the one that holds the byte `last`.
static bool add_run(struct walk *walk, uint64_t first, uint64_t last, uint64_t *final)
{
    size_t count = code_walk_straight(walk->walker, walk->batch, walk->thread->hart, first, last,
                                      walk->is_thumb, final);
    walk->branches->instructions += count;
    walk->branches->decoded = walk->walker->instructions;
    walk->thread->is_in_gap &= count == 0;
    return count > 0;
}

// On x86 the source of an interrupt has not run. On Arm it is the last instruction that has.
static bool reports_next_instruction(const struct walk *walk)
{
    return walk->walker->isa == ISA_X86_64 || walk->walker->isa == ISA_X86;
}

// Where the trace has stopped for no stated reason, the place at which it goes on tells whether
// that instruction ran. `address` is 0 if it does not go on.
static void settle_stop(struct walk *walk, uint64_t address)
{
    uint64_t stop = walk->thread->stopped_at, final;
    walk->thread->stopped_at = 0;
    if (!stop || address == stop || !walk_start(walk, stop))
        return;
    struct instruction instruction = instruction_in(walk, stop);
    if (address == stop + instruction.length || instruction.kind == INSTRUCTION_SYSTEM_CALL ||
        !reports_next_instruction(walk))
        add_run(walk, stop, stop, &final);
}

// False if the code cannot have run so.
static bool run_to_source(struct walk *walk, const struct perf_record *branch)
{
    struct perf_thread *thread = walk->thread;
    uint64_t source = branch->place.address, target = branch->target.address, final;
    struct code_stretch *last = stretch_at(walk->walker, source, walk->is_thumb);
    if (!last)
        return false;
    struct instruction instruction = last->count == 1 ? last->last : instruction_in(walk, source);
    bool may_go_there = instruction.kind != INSTRUCTION_PLAIN &&
                        (!instruction.is_direct || instruction.target == target || !target);
    unsigned flags = branch->branch_flags;
    bool is_async = flags & PERF_HAS_FLAGS ? flags & PERF_ASYNC : target && !may_go_there;
    bool is_open = !target && !is_async && !(flags & PERF_TRANSFERS);
    if (is_open || (is_async && reports_next_instruction(walk))) {
        thread->stopped_at = is_open ? source : 0;
        return thread->position == source || (add_run(walk, thread->position, source - 1, &final) &&
                                              final + instruction_in(walk, final).length == source);
    }
    // A jump out of the traced code, as with an address filter, leaves out what runs there.
    if (!target && !is_async && instruction.kind != INSTRUCTION_SYSTEM_CALL)
        thread->resumes_at = instruction.is_direct ? instruction.target : source;
    return (is_async || may_go_there) && add_run(walk, thread->position, source, &final) &&
           final == source;
}

static void miss_code(struct walk *walk)
{
    const struct reader *reader = walk->branches->regions->reader;
    struct perf_file *file = walk->thread->region ? walk->thread->region->file : NULL;
    if (file && !file->was_missed)
        warner_send(reader->warner,
                    "%s: %s was not found, so what ran in it is a gap; give that "
                    "file, or --sysroot",
                    reader->name, file->path.start);
    if (file)
        file->was_missed = true;
    perf_thread_lose(walk->thread, walk->batch, text_of("code that is in no ELF file"));
}

static void follow(struct walk *walk, const struct perf_record *branch)
{
    struct perf_thread *thread = walk->thread;
    struct perf_branches *branches = walk->branches;
    if (!branch->place.address) {
        if (thread->position ||
            (thread->resumes_at && thread->resumes_at != branch->target.address))
            perf_thread_lose(thread, walk->batch, text_of("the trace was off"));
        thread->resumes_at = 0;
        settle_stop(walk, branch->target.address);
        return;
    }
    if (!thread->position) {
        if (thread->region)
            perf_thread_lose(thread, walk->batch, text_of("the trace was off"));
        return;
    }
    if (!walk_start(walk, thread->position)) {
        miss_code(walk);
        return;
    }
    size_t events_before = walk->batch->events.count;
    bool was_in_gap = thread->is_in_gap;
    branches->runs++;
    if (run_to_source(walk, branch))
        return;
    walk->batch->events.count = events_before;
    thread->is_in_gap = was_in_gap;
    if (branches->misfits++ == 0)
        branches->first_misfit = branch->place.address;
    perf_thread_lose(thread, walk->batch, text_of("a branch that the code does not have"));
}

static bool check_fit(const struct perf_branches *branches, bool is_final, struct error *error)
{
    struct reader *reader = branches->regions->reader;
    if (branches->misfits < (is_final ? 1 : CERTAIN_MISFITS))
        return true;
    reader->contradicts_program = branches->misfits * TOLERATED_SHARE > branches->runs;
    bool is_refused =
        reader->contradicts_program && !program_options(reader->program)->tolerates_misfit;
    if (!is_refused && !is_final)
        return true;
    error_format(error,
                 "%s: the code does not lead to %" PRIu64 " of %" PRIu64
                 " branches, the first at 0x%" PRIx64,
                 reader->name, branches->misfits, branches->runs, branches->first_misfit);
    if (is_refused)
        return error_set(error,
                         "%s; is an ELF file from another build, or are branches left out? "
                         "'perf script --itrace=be' prints all. --force takes these for gaps",
                         error->message);
    warner_send(reader->warner, "%s; each is a gap", error->message);
    return true;
}

bool perf_branches_take(struct perf_branches *branches, struct batch *batch,
                        const struct perf_record *branch, struct error *error)
{
    const struct reader *reader = branches->regions->reader;
    if (!reader->program)
        return code_walker_open(&branches->unmapped, reader, "perf", error);
    struct walk walk = {branches, batch, perf_thread_of(branches->regions, batch, branch->thread)};
    if (!walk.thread)
        return error_no_memory(error);
    size_t first = batch->events.count;
    follow(&walk, branch);
    for (size_t i = first; branch->has_time && i < batch->events.count; i++) {
        batch->events.items[i].flags |= HAS_TIME;
        batch->events.items[i].time = branch->time;
    }
    if ((walk.thread->position = branch->target.address))
        walk.thread->region =
            perf_find_address(branches->regions, batch, walk.thread, &branch->target).region;
    return (!walk.walker || code_walker_check(walk.walker, reader, error)) &&
           check_fit(branches, false, error);
}

bool perf_branches_finish(struct perf_branches *branches, struct batch *batch, struct error *error)
{
    const struct hart_table *threads = &branches->regions->threads;
    for (size_t i = 0; i < threads->count; i++)
        settle_stop(&(struct walk){branches, batch, threads->items[i].state}, 0);
    return check_fit(branches, true, error);
}
