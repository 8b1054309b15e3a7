#include "formats/tgt/switches.h"

#include "isa/computation.h"
#include "program/symbols.h"

#include <sys/param.h>

// Distances in bytes from the access of the special register.
enum {
    SAVE_REACH = 128,
    RESTORE_REACH = 64,
    LATE_RESTORE_REACH = 16,
};

enum {
    THUMB_FRAME_POINTER = 7,
    RISCV_FRAME_POINTER = 8,
};

// A switch reads a special register and then stores; later it loads, and writes that register.
// Each function is given the four bytes at an address.
struct idiom {
    size_t alignment;
    // The general register that the instruction copies the special one to or from, or -1.
    int (*reads_special)(uint32_t word);
    int (*writes_special)(uint32_t word);
    bool (*saves)(uint32_t word, int number);
    bool (*restores)(uint32_t word, int number);
    bool (*restores_late)(uint32_t word); // after the write; optional
    // The save may stand once on each of several paths, as in FreeRTOS for RISC-V.
    bool save_may_repeat;
    size_t (*length)(uint32_t word);
};

static int field(uint32_t word, unsigned high, unsigned low)
{
    return (int)(word >> low & ((2U << (high - low)) - 1));
}

// Cortex-M: psp, and the place of r4 in a multiple transfer of the callee-saved registers.

static int thumb_reads_psp(uint32_t word)
{
    return (word & 0xf0ffffff) == 0x8009f3ef ? field(word, 27, 24) : -1;
}

static int thumb_writes_psp(uint32_t word)
{
    return (word & 0xfffffff0) == 0x8809f380 ? field(word, 3, 0) : -1;
}

// stm or ldm, upwards or downwards, of r4 to r11 at least, and not through sp.
static bool thumb_is_wide_transfer(uint32_t word, uint32_t load_bit)
{
    uint32_t form = (word ^ load_bit) & 0x0ff0ffd0;
    return (form == 0x0ff0e880 || form == 0x0ff0e900) && field(word, 3, 0) != 13;
}

static bool thumb_saves(uint32_t word, int number)
{
    (void)number;
    return thumb_is_wide_transfer(word, 0) || (word & 0xf8f0) == 0xc0f0;
}

// Armv6-M transfers only r4 to r7 at once. It saves them first, and restores them last.
static bool thumb_restores_narrow(uint32_t word)
{
    return (word & 0xf8f0) == 0xc8f0;
}

static bool thumb_restores(uint32_t word, int number)
{
    (void)number;
    return thumb_is_wide_transfer(word, 0x10) || thumb_restores_narrow(word);
}

static size_t thumb_length(uint32_t word)
{
    return field(word, 15, 11) > 0x1c ? 4 : 2;
}

// RISC-V: the place of mepc or sepc.

static bool riscv_names_epc(uint32_t word)
{
    return field(word, 31, 20) == 0x341 || field(word, 31, 20) == 0x141;
}

static int riscv_reads_epc(uint32_t word)
{
    return riscv_names_epc(word) && (word & 0xff07f) == 0x2073 ? field(word, 11, 7) : -1;
}

static int riscv_writes_epc(uint32_t word)
{
    return riscv_names_epc(word) && (word & 0x7fff) == 0x1073 ? field(word, 19, 15) : -1;
}

// sw or sd; the same relative to sp, compressed; and relative to another register, compressed.
static bool riscv_saves(uint32_t word, int number)
{
    return ((word & 0x607f) == 0x2023 && field(word, 24, 20) == number) ||
           ((word & 0xc003) == 0xc002 && field(word, 6, 2) == number) ||
           ((word & 0xc003) == 0xc000 && 8 + field(word, 4, 2) == number);
}

static bool riscv_restores(uint32_t word, int number)
{
    return (((word & 0x607f) == 0x2003 || (word & 0xc003) == 0x4002) &&
            field(word, 11, 7) == number) ||
           ((word & 0xc003) == 0x4000 && 8 + field(word, 4, 2) == number);
}

static size_t riscv_length(uint32_t word)
{
    return (word & 3) == 3 ? 4 : 2;
}

// AArch64: the place of ELR_EL1, ELR_EL2 or ELR_EL3.

static int aarch64_reads_elr(uint32_t word)
{
    return (word & 0xfff9ffe0) == 0xd5384020 ? field(word, 4, 0) : -1;
}

static int aarch64_writes_elr(uint32_t word)
{
    return (word & 0xfff9ffe0) == 0xd5184020 ? field(word, 4, 0) : -1;
}

// stp or str. Bit 22 makes loads of them.
static bool aarch64_saves(uint32_t word, int number)
{
    bool is_pair = (word & 0xfe400000) == 0xa8000000;
    return (is_pair && field(word, 14, 10) == number) ||
           ((is_pair || (word & 0xfec00000) == 0xf8000000) && field(word, 4, 0) == number);
}

static bool aarch64_restores(uint32_t word, int number)
{
    return aarch64_saves(word ^ 1U << 22, number);
}

static size_t aarch64_length(uint32_t word)
{
    return sizeof word;
}

static const struct idiom *idiom_of(enum isa isa)
{
    static const struct idiom thumb = {2,           thumb_reads_psp, thumb_writes_psp,
                                       thumb_saves, thumb_restores,  thumb_restores_narrow,
                                       false,       thumb_length};
    static const struct idiom riscv = {2,           riscv_reads_epc, riscv_writes_epc,
                                       riscv_saves, riscv_restores,  NULL,
                                       true,        riscv_length};
    static const struct idiom aarch64 = {
        4,     aarch64_reads_elr, aarch64_writes_elr, aarch64_saves, aarch64_restores, NULL,
        false, aarch64_length};
    if (isa_is_riscv(isa))
        return &riscv;
    return isa == ISA_ARM ? &thumb : isa == ISA_AARCH64 ? &aarch64 : NULL;
}

struct scan {
    const struct idiom *idiom;
    const struct elf_segment *segment;
    struct tgt_switches *found;
};

// Zeros stand in for what lies past the end.
static uint32_t word_at(const struct scan *scan, size_t offset)
{
    struct text code = scan->segment->contents;
    uint32_t word = 0;
    if (offset < code.length)
        memcpy(&word, code.start + offset, MIN(sizeof word, code.length - offset));
    return le32toh(word);
}

static void add(const struct scan *scan, size_t offset, bool is_restore)
{
    struct tgt_switches *found = scan->found;
    if (found->count < COUNT_OF(found->items))
        found->items[found->count++] =
            (struct tgt_switch){scan->segment->address + offset, is_restore};
}

static void find_saves(const struct scan *scan, size_t start, int number)
{
    const struct idiom *idiom = scan->idiom;
    uint32_t first = 0;
    for (size_t at = start; at < start + SAVE_REACH; at += idiom->length(word_at(scan, at))) {
        uint32_t word =
            word_at(scan, at) & UINT32_MAX >> (32 - 8 * idiom->length(word_at(scan, at)));
        if (idiom->restores(word, number))
            return;
        if (first ? word != first : !idiom->saves(word, number))
            continue;
        add(scan, at, false);
        first = word;
        if (!idiom->save_may_repeat)
            return;
    }
}

// Code cannot be decoded backwards, so all candidates are taken. The one that runs last counts.
static void find_restores(const struct scan *scan, size_t write, int number)
{
    const struct idiom *idiom = scan->idiom;
    for (size_t at = write - MIN(write, RESTORE_REACH); at < write; at += idiom->alignment) {
        if (idiom->restores(word_at(scan, at), number))
            add(scan, at, true);
    }
    for (size_t at = write; idiom->restores_late && at < write + LATE_RESTORE_REACH;
         at += idiom->length(word_at(scan, at))) {
        if (idiom->restores_late(word_at(scan, at)))
            add(scan, at, true);
    }
}

// A frame's own variables are reached through the stack pointer, or the frame pointer.
static bool stores_through_pointer(const struct elf *elf, uint32_t word)
{
    struct computed_access access = computation_of(elf->isa, true, 0, word).access;
    return access.is_known && !access.is_load && access.base != isa_info(elf->isa)->stack_pointer &&
           access.base != (elf->isa == ISA_ARM ? THUMB_FRAME_POINTER : RISCV_FRAME_POINTER);
}

// The first store of the context that FreeRTOS or ThreadX forges for a new task.
static void find_forgeries(const struct elf *elf, const struct idiom *idiom,
                           struct tgt_switches *found)
{
    struct symbols symbols = {0};
    bool has_symbols = symbols_read(&symbols, elf, SYMBOLS_OF_CODE, &(struct error){0});
    for (size_t i = 0; has_symbols && i < symbols.list.count; i++) {
        const struct elf_symbol *symbol = &symbols.list.items[i];
        if (strcmp(symbol->name, "pxPortInitialiseStack") != 0 &&
            strcmp(symbol->name, "_tx_thread_stack_build") != 0)
            continue;
        struct elf_segment code = {symbol->start, .contents = elf_bytes_at(elf, symbol->start)};
        const struct scan scan = {idiom, &code, found};
        size_t at = 0;
        while (at < SAVE_REACH && !stores_through_pointer(elf, word_at(&scan, at)))
            at += idiom->length(word_at(&scan, at));
        if (at < SAVE_REACH)
            add(&scan, at, false);
    }
    symbols_free(&symbols);
}

void tgt_find_switches(const struct elf *elf, struct tgt_switches *found)
{
    const struct idiom *idiom = idiom_of(elf->isa);
    if (idiom)
        find_forgeries(elf, idiom, found);
    for (size_t i = 0; idiom && i < elf->segments.count; i++) {
        const struct scan scan = {idiom, &elf->segments.items[i], found};
        size_t size = scan.segment->executable ? scan.segment->contents.length : 0;
        for (size_t at = 0; at < size; at += idiom->alignment) {
            uint32_t word = word_at(&scan, at);
            int number;
            if ((number = idiom->reads_special(word)) >= 0)
                find_saves(&scan, at, number);
            else if ((number = idiom->writes_special(word)) >= 0)
                find_restores(&scan, at, number);
        }
    }
}
