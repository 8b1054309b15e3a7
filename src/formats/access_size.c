#include "formats/access_size.h"

#include "base/array.h"

static uint8_t size_among(const char letters[static 5], char letter)
{
    const char *found = memchr(letters, letter, 5);
    return found ? (uint8_t)(1 << (found - letters)) : 0;
}

// "lw", "c.fsdsp", "c_lwsp", "amoadd.w", "lr_d".
static uint8_t riscv_size(struct text mnemonic)
{
    (void)(text_take(&mnemonic, "c.") || text_take(&mnemonic, "c_"));
    if (text_starts_with(mnemonic, "amo") || text_take(&mnemonic, "lr") ||
        text_take(&mnemonic, "sc")) {
        while (mnemonic.length > 0 && mnemonic.start[0] != '.' && mnemonic.start[0] != '_')
            mnemonic = text_after(mnemonic, 1);
    } else {
        text_take(&mnemonic, "f");
        if (!text_starts_with(mnemonic, "l") && !text_starts_with(mnemonic, "s"))
            return 0;
    }
    return mnemonic.length > 1 ? size_among("bhwdq", mnemonic.start[1]) : 0;
}

// By the first letter of the first register, which may be in a list.
static uint8_t arm_register_size(enum isa isa, struct text operands)
{
    text_take_blanks(&operands);
    if (operands.length == 0)
        return 0;
    char letter = operands.start[0];
    if (isa == ISA_ARM)
        return letter == 'd' ? 8 : 4;
    return letter == 'w' ? 4 : letter == 'x' ? 8 : size_among("bhsdq", letter);
}

static uint8_t arm_size(enum isa isa, struct text mnemonic, struct text operands, size_t count)
{
    static const char *const singles[] = {
        "ldrex", "ldaex", "ldaxr", "ldapr", "ldxr", "ldar", "ldur", "ldtr", "ldr",  "lda",  "strex",
        "stlex", "stlxr", "stxr",  "stlr",  "stur", "sttr", "str",  "stl",  "vldr", "vstr",
    };
    static const char *const lists[] = {"push", "pop", "ldm", "stm", "tbb", "tbh"};
    for (size_t i = 0; isa == ISA_ARM && i < COUNT_OF(lists); i++) {
        if (text_starts_with(mnemonic, lists[i]))
            return lists[i][0] == 't' ? size_among("bhwdq", lists[i][2]) : 4;
    }
    uint8_t size = arm_register_size(isa, operands);
    struct text suffix;
    text_take_until(&mnemonic, '.', &suffix);
    // A pair is one access or two, depending on the simulator's version.
    if (text_is(suffix, "ldp") || text_is(suffix, "stp") || text_is(suffix, "ldnp") ||
        text_is(suffix, "stnp"))
        return (uint8_t)(2 * size / count);
    size_t stem = 0;
    while (stem < COUNT_OF(singles) && !text_take(&suffix, singles[stem]))
        stem++;
    if (stem == COUNT_OF(singles))
        return 0;
    // An exclusive store names its status register first.
    struct text status;
    if (singles[stem][0] == 's' && strchr(singles[stem], 'x') &&
        text_take_until(&operands, ',', &status))
        size = arm_register_size(isa, operands);
    // "h" is a size, "hi" a condition, "hhi" both, and "sh" a size with a sign.
    if (!text_take(&suffix, "s") && suffix.length % 2 == 0)
        return size;
    if (text_starts_with(suffix, "d"))
        return (uint8_t)(8 / count);
    if (text_starts_with(suffix, "t"))
        return size;
    return suffix.length % 2 ? size_among("bhwdq", suffix.start[0]) : 0;
}

uint8_t access_size_of(enum isa isa, struct text assembly, size_t count)
{
    struct text mnemonic;
    if (!text_take_word(&assembly, &mnemonic))
        return 0;
    if (isa_is_riscv(isa))
        return riscv_size(mnemonic);
    return isa == ISA_ARM || isa == ISA_AARCH64 ? arm_size(isa, mnemonic, assembly, count) : 0;
}
