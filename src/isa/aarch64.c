// A64.
#include "isa/decoders.h"

// br, blr, ret and eret, each also in its forms that authenticate the pointer.
static enum instruction_kind kind_through_register(uint32_t word)
{
    switch (bits(word, 23, 21)) {
    case 0:
        return INSTRUCTION_JUMP;
    case 1:
        return INSTRUCTION_CALL;
    case 2:
        return INSTRUCTION_RETURN;
    default:
        return INSTRUCTION_TRAP_RETURN;
    }
}

static struct instruction classify(uint32_t word, uint64_t address)
{
    if (bits(word, 30, 26) == 0x05) // b, bl
        return direct(bits(word, 31, 31) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                      address + sign_extend(bits(word, 25, 0) << 2, 28));
    if (bits(word, 31, 24) == 0x54 || bits(word, 30, 25) == 0x1a) // b.cond, cbz, cbnz
        return branch(address + sign_extend(bits(word, 23, 5) << 2, 21));
    if (bits(word, 30, 25) == 0x1b) // tbz, tbnz
        return branch(address + sign_extend(bits(word, 18, 5) << 2, 16));
    if (bits(word, 31, 25) == 0x6b)
        return of_kind(kind_through_register(word));
    if (bits(word, 31, 24) == 0xd4 || bits(word, 31, 16) == 0) // svc and its kin, udf
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    return of_kind(INSTRUCTION_PLAIN);
}

struct instruction decode_aarch64(uint32_t word, uint64_t address)
{
    struct instruction instruction = classify(word, address);
    instruction.length = 4;
    return instruction;
}
