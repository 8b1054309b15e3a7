// The text of a listing, as a range of instructions.
#include "formats/qemu/listings.h"

#include "base/cursor.h"
#include "isa/instruction.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_INSTRUCTIONS = 512,
    MAX_CODE = MAX_INSTRUCTIONS * INSTRUCTION_MAX_LENGTH, // bytes; each may have a line
    LONGEST_STEP = 32, // between two lines; host code, from `out_asm`, is much farther away
    RISCV_WFI = 0x10500073,
};

struct instruction_list {
    struct range_instruction items[MAX_CODE];
    struct text lines[MAX_CODE];
    size_t count;
};

// A listing while it is decoded.
struct block {
    enum isa isa;
    bool is_big_endian;
    uint64_t pc;
    char privilege;
    struct instruction_list listed, split;
    char code[MAX_CODE];
    size_t code_size;
    bool has_raw_bytes; // the disassembler did not know them, or there is none
};

static void add_instruction(struct instruction_list *list, struct range_instruction instruction,
                            struct text line)
{
    list->items[list->count] = instruction;
    list->lines[list->count++] = line;
}

static void add_byte(struct block *block, uint8_t byte)
{
    if (block->code_size < sizeof block->code)
        block->code[block->code_size++] = (char)byte;
}

// Adds the bytes at the front to the instruction: a word, halfwords or single bytes, all alike.
// The disassemblers of MIPS and Xtensa print none, and one mnemonic looks like a halfword.
static void take_bytes(struct text *line, struct range_instruction *instruction,
                       struct block *block)
{
    struct text rest = *line, word;
    uint64_t value;
    if (text_starts_with(text_trim(rest), "dadd\t") && block->isa != ISA_ARM)
        return;
    for (size_t width = 0; text_take_word(&rest, &word); *line = rest) {
        width = width ? width : word.length;
        if (word.length != width || (width != 2 && width != 4 && width != 8) ||
            !text_take_hex(&word, &value) || word.length > 0 ||
            instruction->size >= INSTRUCTION_MAX_LENGTH)
            return;
        bool is_second_half = instruction->size == 2 && !block->is_big_endian;
        if (width == 4 && (block->isa == ISA_ARM || (block->isa == ISA_UNKNOWN && is_second_half)))
            instruction->flags |= IS_THUMB;
        instruction->flags |= HAS_OPCODE;
        for (size_t i = 0, size = width / 2; i < size; i++, instruction->size++) {
            uint8_t byte = (uint8_t)(value >> 8 * (block->is_big_endian ? size - 1 - i : i));
            if (instruction->size < sizeof instruction->opcode)
                instruction->opcode |= (uint32_t)byte << 8 * instruction->size;
            add_byte(block, byte);
        }
    }
}

// A QEMU without a disassembler lists a block's bytes alone, in lines of "OBJD-T: 97020000...".
static void add_raw_bytes(struct block *block, struct text digits)
{
    block->has_raw_bytes = true;
    for (; digits.length >= 2; digits = text_after(digits, 2)) {
        uint64_t byte = 0;
        text_take_hex(&(struct text){digits.start, 2}, &byte);
        add_byte(block, (uint8_t)byte);
    }
}

static char privilege_of(struct text level)
{
    level = text_trim(level);
    return text_take(&level, "0") ? 'U' : text_take(&level, "1") ? 'S' : 'M';
}

static void read_lines(struct block *block, struct text lines)
{
    struct instruction_list *list = &block->listed;
    uint64_t next = block->pc, address;
    for (struct text line; list->count < MAX_CODE && text_take_line(&lines, &line);) {
        struct text rest = text_trim(line);
        if (text_take(&rest, "Priv:"))
            block->privilege = privilege_of(rest);
        if (text_take(&rest, "OBJD-T:"))
            add_raw_bytes(block, text_trim(rest));
        if (!listing_take_address(&rest, &address) || address - next > LONGEST_STEP)
            continue;
        struct range_instruction *last = list->count ? &list->items[list->count - 1] : NULL;
        struct range_instruction instruction = {.pc = address};
        if (last && last->size == 0)
            last->size = (uint8_t)(address - last->pc);
        take_bytes(&rest, &instruction, block);
        text_take_blanks(&rest);
        if (rest.length > 0) {
            instruction.assembly = rest;
            add_instruction(list, instruction, line);
            block->has_raw_bytes |= instruction.size > 0 && text_starts_with(rest, ".byte");
        } else if (last && address == next) {
            last->size += instruction.size; // x86 has eight bytes on a line
        }
        next = address + MAX(instruction.size, rest.length > 0);
    }
}

// Finds the instructions by their lengths. After bytes that it does not know, QEMU's disassembler
// goes on in mid-instruction, so a line is kept only where it agrees. False if they make no sense.
static bool split_code(struct block *block, bool is_thumb)
{
    const struct instruction_list *listed = &block->listed;
    is_thumb |= listed->count > 0 && (listed->items[0].flags & IS_THUMB);
    struct text bytes = {block->code, block->code_size};
    size_t i = 0;
    for (uint64_t pc = block->pc; bytes.length > 0 && block->split.count < MAX_INSTRUCTIONS;) {
        uint8_t size = instruction_decode(block->isa, is_thumb, pc, bytes).length;
        if (size == 0 || size > bytes.length)
            return false;
        while (i < listed->count && listed->items[i].pc < pc)
            i++;
        struct cursor opcode = cursor_over(bytes.start, size, false);
        struct range_instruction unlisted = {
            .pc = pc,
            .opcode = (uint32_t)cursor_unsigned(&opcode, MIN(size, sizeof(uint32_t))),
            .flags = HAS_OPCODE | (is_thumb ? IS_THUMB : 0),
            .size = size,
        };
        if (i < listed->count && listed->items[i].pc == pc && listed->items[i].size == size)
            add_instruction(&block->split, listed->items[i], listed->lines[i]);
        else
            add_instruction(&block->split, unlisted, (struct text){0});
        pc += size;
        bytes = text_after(bytes, size);
    }
    return block->split.count > 0;
}

// RISC-V's translator goes on past a wfi, but the CPU always leaves the block there.
static size_t count_reachable(const struct instruction_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].opcode == RISCV_WFI && text_starts_with(list->items[i].assembly, "wfi"))
            return i + 1;
    }
    return list->count;
}

static enum ending mips_ending(struct text branch)
{
    if (!text_starts_with(branch, "b") || text_is(branch, "bc") || text_is(branch, "balc"))
        return ENDING_USUAL;
    if (text_ends_with(branch, "c"))
        return ENDING_FORBIDDEN_SLOT;
    bool is_likely = text_ends_with(branch, "l") && !text_ends_with(branch, "al");
    return is_likely ? ENDING_LIKELY_SLOT : ENDING_USUAL;
}

// False when memory runs out.
static bool find_ending(struct listing *listing, struct listings *listings, enum isa isa)
{
    enum {
        XTENSA_CALL_SIZE = 3
    };
    const struct range_instruction *last = &listing->range->instructions[listing->count - 1];
    bool is_mips = isa == ISA_MIPS || isa == ISA_MIPSEL || isa == ISA_MIPS64 || isa == ISA_MIPS64EL;
    if (is_mips && listing->count > 1)
        listing->ending = mips_ending(instruction_mnemonic(isa, last[-1].assembly));
    if (isa != ISA_XTENSA)
        return true;
    bool is_return = text_starts_with(last->assembly, "retw");
    if (!is_return)
        listing->ending = ENDING_WINDOW_OVERFLOW;
    else if (!map_get(&listings->return_addresses, last->pc)) // else it may return to itself
        listing->ending = ENDING_WINDOW_UNDERFLOW;
    return !text_starts_with(last->assembly, "call") ||
           map_put(&listings->return_addresses, last->pc + XTENSA_CALL_SIZE, 1);
}

// A listing shows each word as a number, and an opcode has the first byte lowest. Arm's and
// RISC-V's code is little-endian even where their data is not.
static bool has_big_endian_code(const struct reader *reader)
{
    enum isa isa = reader->isa;
    if (isa == ISA_ARM || isa == ISA_AARCH64 || isa_is_riscv(isa))
        return false;
    return isa_info(isa)->byte_order == ISA_BIG_ENDIAN ||
           (reader->program && program_image(reader->program, 0)->big_endian);
}

bool listing_decode(struct listing *listing, struct listings *listings, const struct reader *reader,
                    bool is_thumb)
{
    if (!listings->scratch && !(listings->scratch = malloc(sizeof *listings->scratch)))
        return false;
    struct block *block = listings->scratch;
    block->isa = reader->isa;
    block->is_big_endian = has_big_endian_code(reader);
    block->pc = listing->pc;
    block->privilege = 0;
    block->listed.count = block->split.count = block->code_size = 0;
    block->has_raw_bytes = false;
    read_lines(block, listing->text);
    const struct instruction_list *list =
        block->has_raw_bytes && split_code(block, is_thumb) ? &block->split : &block->listed;
    listing->is_decoded = true;
    listing->privilege = block->privilege;
    listing->count = (uint16_t)count_reachable(list);
    if (listing->count == 0)
        return true;
    listing->range = range_intern(reader->ranges, list->items, listing->count);
    if (!listing->range || !find_ending(listing, listings, reader->isa))
        return false;
    listing->is_plain = listing->ending == ENDING_USUAL && list->items[0].pc == listing->pc;
    if (!(reader->needs & CONTENT_TEXT))
        return true;
    listing->lines =
        arena_copy(&listings->storage, list->lines, listing->count * sizeof *list->lines);
    return listing->lines != NULL;
}
