#include "isa/linkage.h"

#include "base/array.h"
#include "isa/instruction.h"
#include "isa/registers.h"

enum {
    REGISTER_COUNT = 32
};

static uint32_t word_at(struct text bytes, size_t offset)
{
    struct cursor cursor = cursor_over(bytes.start + offset, bytes.length - offset, false);
    return cursor_u32(&cursor);
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

// Each of these gives 0 if the instruction completes no address. `upper` holds the first halves.

static uint64_t taken_on_x86(struct text bytes, uint64_t address)
{
    const uint8_t *byte = (const uint8_t *)bytes.start;
    if (bytes.length == 7 && (byte[0] & 0xf8) == 0x48 && byte[1] == 0x8d && (byte[2] & 0xc7) == 5)
        return address + 7 + sign_extend(word_at(bytes, 3), 32);                  // lea
    return bytes.length == 5 && (byte[0] & 0xf8) == 0xb8 ? word_at(bytes, 1) : 0; // mov
}

static uint64_t taken_on_aarch64(uint32_t word, uint64_t address, uint64_t upper[REGISTER_COUNT])
{
    uint64_t offset = sign_extend((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    if ((word & 0x9f000000) == 0x10000000) // adr
        return address + offset;
    if ((word & 0x9f000000) == 0x90000000) // adrp
        upper[word & 31] = (address & ~UINT64_C(0xfff)) + (offset << 12);
    uint64_t base = upper[word >> 5 & 31];
    return (word & 0xffc00000) == 0x91000000 && base ? base + (word >> 10 & 0xfff) : 0; // add
}

static uint64_t taken_on_riscv(uint32_t word, uint64_t address, uint64_t upper[REGISTER_COUNT])
{
    if ((word & 0x5f) == 0x17) // auipc or lui
        upper[word >> 7 & 31] = (word & 0x20 ? 0 : address) + sign_extend(word & 0xfffff000, 32);
    uint64_t base = upper[word >> 15 & 31];
    return (word & 0x707f) == 0x13 && base ? base + sign_extend(word >> 20, 12) : 0; // addi
}

void isa_each_address_taken(enum isa isa, uint64_t address, struct text code,
                            void (*visit)(void *context, uint64_t taken), void *context)
{
    uint64_t upper[REGISTER_COUNT] = {0};
    for (size_t length;
         code.start && (length = instruction_decode(isa, false, address, code).length);) {
        struct text bytes = {code.start, length};
        uint32_t word = word_at(bytes, 0);
        uint64_t taken = isa == ISA_X86_64    ? taken_on_x86(bytes, address)
                         : isa == ISA_AARCH64 ? taken_on_aarch64(word, address, upper)
                         : isa_is_riscv(isa)  ? taken_on_riscv(word, address, upper)
                                              : 0;
        if (taken)
            visit(context, taken);
        code = text_after(code, length);
        address += length;
    }
}

bool isa_address_space_register(enum isa isa, uint32_t *id)
{
    static const char *const names[] = {"satp", "ttbr0", "cr3"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (register_named(isa, text_of(names[i]), id))
            return true;
    }
    return false;
}
