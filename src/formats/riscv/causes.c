#include "formats/riscv/causes.h"

#include "base/array.h"

static const struct cause {
    uint8_t number;
    bool is_interrupt;
    const char *name;         // CVA6's log has it too, with capitals
    const char *spellings[3]; // Spike's, the RVFI tracer's, and CVA6's where it differs
} causes[] = {
    {0,
     false,
     "instruction address misaligned",
     {"trap_instruction_address_misaligned", "INSTR_ADDR_MISALIGNED"}},
    {1, false, "instruction access fault", {"trap_instruction_access_fault", "INSTR_ACCESS_FAULT"}},
    {2,
     false,
     "illegal instruction",
     {"trap_illegal_instruction", "ILLEGAL_INSTR", "Illegal Instructions"}},
    {3, false, "breakpoint", {"trap_breakpoint"}},
    {4, false, "load address misaligned", {"trap_load_address_misaligned", "LD_ADDR_MISALIGNED"}},
    {5, false, "load access fault", {"trap_load_access_fault", "LD_ACCESS_FAULT"}},
    {6, false, "store address misaligned", {"trap_store_address_misaligned", "ST_ADDR_MISALIGNED"}},
    {7, false, "store access fault", {"trap_store_access_fault", "ST_ACCESS_FAULT"}},
    {8, false, "user ecall", {"trap_user_ecall", "ENV_CALL_UMODE", "Environment Call User Mode"}},
    {9,
     false,
     "supervisor ecall",
     {"trap_supervisor_ecall", "ENV_CALL_SMODE", "Environment Call Supervisor Mode"}},
    {10, false, "virtual supervisor ecall", {"trap_virtual_supervisor_ecall"}},
    {11,
     false,
     "machine ecall",
     {"trap_machine_ecall", "ENV_CALL_MMODE", "Environment Call Machine Mode"}},
    {12, false, "instruction page fault", {"trap_instruction_page_fault"}},
    {13, false, "load page fault", {"trap_load_page_fault"}},
    {15, false, "store page fault", {"trap_store_page_fault"}},
    {16, false, "double trap", {"trap_double_trap"}},
    {18, false, "software check", {"trap_software_check"}},
    {20, false, "instruction guest page fault", {"trap_instruction_guest_page_fault"}},
    {21, false, "load guest page fault", {"trap_load_guest_page_fault"}},
    {22, false, "virtual instruction", {"trap_virtual_instruction"}},
    {23, false, "store guest page fault", {"trap_store_guest_page_fault"}},
    {1, true, "supervisor software interrupt"},
    {3, true, "machine software interrupt"},
    {5, true, "supervisor timer interrupt"},
    {7, true, "machine timer interrupt"},
    {9, true, "supervisor external interrupt"},
    {11, true, "machine external interrupt"},
    {24, true, "debug request", {"Request Debug Mode"}}, // CVA6's number
};

struct event riscv_trap_numbered(uint64_t cause, bool is_interrupt)
{
    struct event trap = {
        .kind = EVENT_TRAP, .flags = HAS_VALUE | (is_interrupt ? IS_INTERRUPT : 0), .value = cause};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].number == cause && causes[i].is_interrupt == is_interrupt)
            event_set_text(&trap, text_of(causes[i].name));
    }
    return trap;
}

static bool is_named(const struct cause *cause, struct text words)
{
    for (size_t i = 0; i < COUNT_OF(cause->spellings) && cause->spellings[i]; i++) {
        if (text_is_ignoring_case(words, cause->spellings[i]))
            return true;
    }
    return text_is_ignoring_case(words, cause->name);
}

struct event riscv_trap_named(struct text words)
{
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (is_named(&causes[i], words))
            return riscv_trap_numbered(causes[i].number, causes[i].is_interrupt);
    }
    return (struct event){.kind = EVENT_TRAP,
                          .flags = text_find(words, "Interrupt") ? IS_INTERRUPT : 0};
}
