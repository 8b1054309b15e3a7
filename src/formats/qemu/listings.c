#include "formats/qemu/listings.h"

#include "base/cursor.h"
#include "isa/instruction.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_LISTING = 1 << 20, // bytes; QEMU's blocks have at most 512 instructions
    MAX_INSTRUCTIONS = 512,
    MAX_INSTRUCTION_SIZE = 15,
    MAX_CODE = MAX_INSTRUCTIONS * MAX_INSTRUCTION_SIZE, // bytes; each may have a line
    SMALLEST_PAGE = 1024,
};

static bool take_listed_address(struct text *line, uint64_t *address)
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
        listings->has_pc = take_listed_address(&line, &listings->pc);
}

bool listings_close(struct listings *listings)
{
    bool was_open = listings->is_open;
    listings->is_open = false;
    if (!was_open || !listings->has_pc)
        return true;
    size_t number;
    if (listings->lines.failed ||
        !names_add(&listings->texts, buffer_text(&listings->lines), &number))
        return false;
    if (number == listings->by_number.count) {
        struct listing *added = arena_allocate(&listings->storage, sizeof *added);
        if (!added || !array_push(&listings->by_number, added))
            return false;
        *added = (struct listing){.text = listings->texts.list.items[number], .pc = listings->pc};
    }
    listings->latest = listings->by_number.items[number];
    listings->latest->is_unclaimed = true;
    return map_put_pointer(&listings->by_pc, listings->pc, listings->latest);
}

// A listing while it is decoded.
struct block {
    enum isa isa;
    uint64_t pc;
    struct event instructions[MAX_CODE];
    size_t count;
    char code[MAX_CODE];
    size_t code_size;
    bool has_raw_bytes; // the disassembler did not know them, or there is none
};

static void add_code(struct block *block, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size && block->code_size < sizeof block->code; i++)
        block->code[block->code_size++] = (char)(value >> 8 * i);
}

// Adds the bytes at the front to the instruction: a word, halfwords or single bytes, all alike.
static void take_bytes(struct text *line, struct event *instruction, struct block *block)
{
    struct text rest = *line, word;
    uint64_t value;
    for (size_t width = 0; text_take_word(&rest, &word); *line = rest) {
        width = width ? width : word.length;
        if (word.length != width || (width != 2 && width != 4 && width != 8) ||
            !text_take_hex(&word, &value) || word.length > 0 ||
            instruction->size >= MAX_INSTRUCTION_SIZE)
            return;
        if (instruction->size < sizeof instruction->opcode)
            instruction->opcode |= (uint32_t)(value << (8 * instruction->size));
        if (width == 4 && (block->isa == ISA_ARM || instruction->size == 2))
            instruction->flags |= IS_THUMB;
        instruction->size += width / 2;
        add_code(block, value, width / 2);
    }
}

// A QEMU without a disassembler lists a block's bytes alone, in lines of "OBJD-T: 97020000...".
static void add_raw_bytes(struct block *block, struct text digits)
{
    block->has_raw_bytes = true;
    for (; digits.length >= 2; digits = text_after(digits, 2)) {
        uint64_t byte = 0;
        text_take_hex(&(struct text){digits.start, 2}, &byte);
        add_code(block, byte, 1);
    }
}

static char privilege_of(struct text level)
{
    level = text_trim(level);
    return text_take(&level, "0") ? 'U' : text_take(&level, "1") ? 'S' : 'M';
}

static void read_lines(struct block *block, struct text lines)
{
    struct event next = {.kind = EVENT_INSTRUCTION, .flags = HAS_PC | HAS_OPCODE, .pc = block->pc};
    for (struct text line; text_take_line(&lines, &line);) {
        struct text rest = text_trim(line);
        uint64_t address;
        if (text_take(&rest, "Priv:"))
            next.privilege = privilege_of(rest);
        if (text_take(&rest, "OBJD-T:"))
            add_raw_bytes(block, text_trim(rest));
        // A line whose address does not continue the block is the host's code, from `out_asm`.
        if (!take_listed_address(&rest, &address) || address != next.pc)
            continue;
        struct event instruction = next;
        take_bytes(&rest, &instruction, block);
        next.pc += instruction.size;
        text_take_blanks(&rest);
        if (instruction.size > 0 && rest.length > 0 && block->count < MAX_CODE) {
            event_set_text(&instruction, line);
            instruction.assembly = span_of(line, rest);
            block->instructions[block->count++] = instruction;
            block->has_raw_bytes |= text_starts_with(rest, ".byte");
        } else if (rest.length == 0 && block->count > 0) {
            // x86 has eight bytes on a line, and the rest on the next.
            block->instructions[block->count - 1].size += instruction.size;
        }
    }
}

// Finds the instructions by their lengths. After bytes that it does not know, QEMU's disassembler
// goes on in mid-instruction, so a line is kept only where it agrees. 0 if the bytes make no sense.
static size_t split_code(const struct block *block, bool is_thumb, struct event *instructions)
{
    const struct event *listed = block->instructions, *listed_end = listed + block->count;
    is_thumb |= block->count > 0 && (listed->flags & IS_THUMB);
    struct text bytes = {block->code, block->code_size};
    size_t count = 0;
    for (uint64_t pc = block->pc; bytes.length > 0 && count < MAX_INSTRUCTIONS; count++) {
        uint8_t size = instruction_decode(block->isa, is_thumb, pc, bytes).length;
        if (size == 0 || size > bytes.length)
            return 0;
        while (listed < listed_end && listed->pc < pc)
            listed++;
        struct cursor opcode = cursor_over(bytes.start, size, false);
        struct event unlisted = {
            .kind = EVENT_INSTRUCTION,
            .size = size,
            .flags = HAS_PC | HAS_OPCODE | (is_thumb ? IS_THUMB : 0),
            .opcode = (uint32_t)cursor_unsigned(&opcode, MIN(size, sizeof(uint32_t))),
            .pc = pc,
        };
        bool agrees = listed < listed_end && listed->pc == pc && listed->size == size;
        instructions[count] = agrees ? *listed : unlisted;
        pc += size;
        bytes = text_after(bytes, size);
    }
    return count;
}

static bool decode(struct listing *listing, enum isa isa, bool is_thumb, struct arena *storage)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return false;
    block->isa = isa;
    block->pc = listing->pc;
    block->count = block->code_size = 0;
    block->has_raw_bytes = false;
    read_lines(block, listing->text);
    struct event split[MAX_INSTRUCTIONS];
    size_t count = block->has_raw_bytes ? split_code(block, is_thumb, split) : 0;
    listing->count = count ? count : block->count;
    listing->instructions =
        arena_copy(storage, count ? split : block->instructions, listing->count * sizeof *split);
    free(block);
    return listing->instructions != NULL;
}

static struct listing *choose(const struct listings *listings, struct listing *bound, uint64_t pc)
{
    if (listings->latest && listings->latest->pc == pc)
        return listings->latest;
    if (bound && bound->pc == pc)
        return bound;
    struct listing *listed = map_get_pointer(&listings->by_pc, pc);
    bool may_have_moved = bound && (bound->pc - pc) % SMALLEST_PAGE == 0;
    return may_have_moved && !(listed && listed->is_unclaimed) ? bound : listed;
}

bool listings_find(struct listings *listings, const struct event *entry, enum isa isa,
                   const struct listing **found)
{
    struct listing *bound = map_get_pointer(&listings->by_host, entry->address);
    struct listing *listing = choose(listings, bound, entry->pc);
    listings->latest = NULL;
    *found = NULL;
    if (!listing)
        return true;
    if (!listing->instructions &&
        !decode(listing, isa, entry->flags & IS_THUMB, &listings->storage))
        return false;
    listing->is_unclaimed = false;
    *found = listing->count > 0 ? listing : NULL;
    return listing == bound || map_put_pointer(&listings->by_host, entry->address, listing);
}

void listings_free(struct listings *listings)
{
    buffer_free(&listings->lines);
    names_free(&listings->texts);
    free(listings->by_number.items);
    map_free(&listings->by_pc);
    map_free(&listings->by_host);
    arena_free(&listings->storage);
}
