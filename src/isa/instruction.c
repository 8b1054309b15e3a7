#include "isa/backend.h"

struct instruction instruction_decode(enum isa isa, bool thumb, uint64_t address, struct text bytes)
{
    if (!isa_info(isa)->decode)
        return instruction_of_kind(INSTRUCTION_UNKNOWN);
    struct instruction instruction = isa_info(isa)->decode(bytes, address, thumb);
    instruction.target &= instruction_address_mask(isa);
    return instruction.length <= bytes.length ? instruction
                                              : instruction_of_kind(INSTRUCTION_UNKNOWN);
}

struct instruction instruction_of_opcode(enum isa isa, bool thumb, uint64_t address,
                                         uint32_t opcode, unsigned length)
{
    char bytes[INSTRUCTION_MAX_LENGTH] = {0};
    for (size_t i = 0; i < sizeof opcode; i++)
        bytes[i] = (char)(opcode >> 8 * i);
    struct instruction instruction =
        instruction_decode(isa, thumb, address, (struct text){bytes, sizeof bytes});
    // The start of a long instruction tells its kind, but not its target.
    if (length > sizeof opcode)
        instruction.length = (uint8_t)length;
    if (instruction.length > sizeof opcode)
        instruction.is_direct = false;
    return instruction;
}

static bool is_prefix(enum isa isa, struct text word)
{
    for (const char *const *each = isa_info(isa)->mnemonic_prefixes; each && *each; each++) {
        if (text_is(word, *each))
            return true;
    }
    return false;
}

struct text instruction_mnemonic(enum isa isa, struct text assembly)
{
    struct text word = text_of(""), next;
    text_take_word(&assembly, &word);
    bool has_prefix = is_prefix(isa, word);
    for (enum isa each = ISA_UNKNOWN; isa == ISA_UNKNOWN && each < ISA_COUNT; each++)
        has_prefix |= is_prefix(each, word);
    return has_prefix && text_take_word(&assembly, &next) ? text_between(word.start, text_end(next))
                                                          : word;
}
