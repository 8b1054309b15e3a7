#include "trace/code_walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static struct text bytes_of_program(void *program, uint64_t address)
{
    return program_bytes(program, address);
}

bool code_walker_open(struct code_walker *walker, const struct reader *reader, const char *format,
                      struct error *error)
{
    *walker = (struct code_walker){reader->ranges, reader->isa, bytes_of_program, reader->program};
    if (!reader->program)
        return error_set(error,
                         "%s: the format '%s' records only branches; give the program's ELF file "
                         "too, for the instructions between them",
                         reader->name, format);
    return isa_info(reader->isa)->decode ||
           error_set(error, "%s: the format '%s' cannot be followed through the code of %s",
                     reader->name, format, program_image(reader->program, 0)->path);
}

void code_walker_forget(struct code_walker *walker)
{
    map_free(&walker->stretches[false]);
    map_free(&walker->stretches[true]);
}

bool code_walker_check(const struct code_walker *walker, const struct reader *reader,
                       struct error *error)
{
    if (walker->out_of_memory)
        return error_no_memory(error);
    return !walker->is_full ||
           error_set(error,
                     "%s: the run covers more code than the limit of %d million instructions",
                     reader->name, WALKER_MAX_INSTRUCTIONS >> 20);
}

void code_walker_free(struct code_walker *walker)
{
    code_walker_forget(walker);
    arena_free(&walker->arena);
}

// Fills in `stretch` from its `start`, and its instructions.
static void decode_instructions(const struct code_walker *walker, struct code_stretch *stretch,
                                struct range_instruction *instructions)
{
    struct text bytes = walker->bytes_at(walker->context, stretch->start);
    unsigned guarded = 0;
    do {
        struct instruction next =
            instruction_decode(walker->isa, stretch->is_thumb, stretch->end, bytes);
        if (next.kind == INSTRUCTION_UNKNOWN || next.length == 0)
            return;
        unsigned kept = MIN(next.length, sizeof instructions->opcode);
        struct cursor opcode = cursor_over(bytes.start, kept, false);
        instructions[stretch->count++] = (struct range_instruction){
            .pc = stretch->end,
            .opcode = (uint32_t)cursor_unsigned(&opcode, kept),
            .flags = HAS_OPCODE | (stretch->is_thumb ? IS_THUMB : 0),
            .size = next.length,
        };
        next.is_conditional |= guarded > 0 && next.kind != INSTRUCTION_PLAIN;
        guarded = guarded > 0 ? guarded - 1 : next.guards;
        stretch->last = next;
        stretch->last_opcode = instructions[stretch->count - 1].opcode;
        stretch->end += next.length;
        bytes = text_after(bytes, next.length);
    } while (stretch->last.kind == INSTRUCTION_PLAIN && (!stretch->last.is_sleep || guarded > 0) &&
             stretch->count < STRETCH_MAX_INSTRUCTIONS);
}

struct code_stretch *stretch_decode(struct code_walker *walker, uint64_t address, bool thumb)
{
    struct range_instruction instructions[STRETCH_MAX_INSTRUCTIONS];
    struct code_stretch found = {.start = address, .end = address, .is_thumb = thumb};
    decode_instructions(walker, &found, instructions);
    if (found.count == 0 || found.end < address)
        return NULL;
    if (walker->instructions + found.count > WALKER_MAX_INSTRUCTIONS) {
        walker->is_full = true;
        return NULL;
    }
    walker->instructions += found.count;
    found.range = range_intern(walker->ranges, instructions, found.count);
    struct code_stretch *stretch = arena_allocate(&walker->arena, sizeof *stretch);
    if (!found.range || !stretch || !map_put_pointer(&walker->stretches[thumb], address, stretch)) {
        walker->out_of_memory = true;
        return NULL;
    }
    *stretch = found;
    return stretch;
}

// The index of the instruction that holds a byte of the stretch.
static size_t index_holding(const struct code_stretch *stretch, uint64_t address)
{
    size_t index = stretch->count - 1U;
    while (stretch->range->instructions[index].pc > address)
        index--;
    return index;
}

size_t stretch_find(const struct code_stretch *stretch, uint64_t address)
{
    if (address < stretch->start || address >= stretch->end)
        return stretch->count;
    size_t index = index_holding(stretch, address);
    return stretch->range->instructions[index].pc == address ? index : stretch->count;
}

// A system call comes back, and a trace may leave the kernel out.
static bool may_go_on(const struct instruction *last)
{
    return last->kind == INSTRUCTION_PLAIN || last->kind == INSTRUCTION_SYSTEM_CALL ||
           last->is_conditional || last->may_be_plain || last->has_delay_slot;
}

size_t code_walk_straight(struct code_walker *walker, struct batch *batch, uint32_t hart,
                          uint64_t first, uint64_t last, bool thumb, uint64_t *final)
{
    size_t events_before = batch->events.count, instructions = 0;
    struct code_stretch *stretch = first <= last ? stretch_at(walker, first, thumb) : NULL;
    while (stretch && stretch->end <= last) {
        batch_add_stretch(batch, stretch, stretch->count)->hart = hart;
        instructions += stretch->count;
        stretch = may_go_on(&stretch->last) ? stretch_next(walker, stretch) : NULL;
    }
    if (!stretch) {
        batch->events.count = events_before;
        return 0;
    }
    size_t index = index_holding(stretch, last);
    batch_add_stretch(batch, stretch, index + 1)->hart = hart;
    *final = stretch->range->instructions[index].pc;
    return instructions + index + 1;
}

bool walk_limit_open(struct walk_limit *limit, const struct reader *reader, struct error *error)
{
    limit->given = 0;
    return reader_setting_number(reader, "max-instructions", INT64_MAX, &limit->given, error);
}

const char *walk_limit_damage(struct walk_limit *limit, uint64_t bytes)
{
    snprintf(limit->message, sizeof limit->message,
             "the trace stands for more than the limit of %" PRIu64
             " instructions up to here; if it is not damaged, give a higher --trace-option "
             "max-instructions",
             walk_limit_at(limit, bytes));
    return limit->message;
}
