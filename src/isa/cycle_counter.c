// On RISC-V, each CSR instruction that names mcycle counts, as it does for Snitch's gen_trace.py.
#include "isa/cycle_counter.h"

#include "isa/riscv_opcode.h"

const char *isa_cycle_counter_name(enum isa isa)
{
    return isa_is_riscv(isa) ? "mcycle" : NULL;
}

bool isa_opcode_reads_cycle_counter(enum isa isa, uint32_t opcode)
{
    return (opcode & 0xfff0007f) == 0xb0000073 && (opcode & 0x3000) && isa_is_riscv(isa);
}

bool isa_code_reads_cycle_counter(enum isa isa, struct text bytes)
{
    struct cursor code = cursor_over(bytes.start, bytes.length, false);
    return isa_opcode_reads_cycle_counter(isa, cursor_u32(&code));
}

bool isa_assembly_reads_cycle_counter(enum isa isa, struct text assembly)
{
    struct text mnemonic, operand;
    if (!isa_is_riscv(isa) || !text_take_word(&assembly, &mnemonic) ||
        !starts_in_any_case(mnemonic, "csr"))
        return false;
    while (text_take_until(&assembly, ',', &operand)) {
        operand = text_trim(operand);
        if (text_is_ignoring_case(operand, "mcycle") || text_is_ignoring_case(operand, "0xb00"))
            return true;
    }
    return false;
}
