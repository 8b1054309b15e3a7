#include "formats/tgt/targets.h"

#include <elf.h>

enum {
    MACHINE_LOONGARCH = 258, // which older C libraries lack
    MACHINE_OFFSET = 18,     // in an ELF header of either class
};

static const struct target {
    const char *name;
    struct tgt_header header;
    const char *system_package; // NULL for the one that has the rest
} targets[] = {
    {"x86_64", {EM_X86_64, 8}, "qemu-system-x86"},
    {"i386", {EM_386, 4}, "qemu-system-x86"},
    {"aarch64", {EM_AARCH64, 8}, "qemu-system-arm"},
    {"aarch64_be", {EM_AARCH64, 8, true}},
    {"arm", {EM_ARM, 4}, "qemu-system-arm"},
    {"armeb", {EM_ARM, 4, true}},
    {"riscv32", {EM_RISCV, 4}},
    {"riscv64", {EM_RISCV, 8}},
    {"ppc", {EM_PPC, 4, true}, "qemu-system-ppc"},
    {"ppc64", {EM_PPC64, 8, true}, "qemu-system-ppc"},
    {"ppc64le", {EM_PPC64, 8}, "qemu-system-ppc"},
    {"s390x", {EM_S390, 8, true}},
    {"mips", {EM_MIPS, 4, true}, "qemu-system-mips"},
    {"mipsel", {EM_MIPS, 4}, "qemu-system-mips"},
    {"mips64", {EM_MIPS, 8, true}, "qemu-system-mips"},
    {"mips64el", {EM_MIPS, 8}, "qemu-system-mips"},
    {"loongarch64", {MACHINE_LOONGARCH, 8}},
    {"sparc", {EM_SPARC, 4, true}, "qemu-system-sparc"},
    {"sparc64", {EM_SPARCV9, 8, true}, "qemu-system-sparc"},
    {"m68k", {EM_68K, 4, true}},
    {"xtensa", {EM_XTENSA, 4}},
    {"avr", {EM_AVR, 4}},
};

struct tgt_header tgt_header_of_elf(const struct elf *elf)
{
    struct cursor fields = elf_cursor(elf, text_after(elf->bytes, MACHINE_OFFSET));
    return (struct tgt_header){cursor_u16(&fields), (uint8_t)elf->word_size, elf->big_endian};
}

// The target is any word of the name, as in "qemu-arm-static".
static const struct target *target_of_qemu(struct text name)
{
    for (struct text word; text_take_until(&name, '-', &word);) {
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            if (text_equals(word, text_of(targets[i].name)))
                return &targets[i];
        }
    }
    return NULL;
}

struct tgt_header tgt_header_of_qemu(struct text name)
{
    const struct target *target = target_of_qemu(name);
    return target ? target->header : (struct tgt_header){0};
}

const char *tgt_target_name(const struct tgt_header *header)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const struct tgt_header *each = &targets[i].header;
        if (each->machine == header->machine && each->word_size == header->word_size &&
            each->is_big_endian == header->is_big_endian)
            return targets[i].name;
    }
    return NULL;
}

const char *tgt_package_of_qemu(struct text name)
{
    if (!text_find(name, "-system-"))
        return "qemu-user";
    const struct target *target = target_of_qemu(name);
    return target && target->system_package ? target->system_package : "qemu-system-misc";
}

bool tgt_starts_in_thumb(const struct elf *elf)
{
    return elf->entry != elf_code_address(elf, elf->entry);
}
