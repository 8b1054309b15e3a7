// The lines of `-d int`, as records.
#include "formats/qemu/traps.h"

enum {
    RISCV_FIRST_ECALL = 8,
    RISCV_LAST_ECALL = 11,
    X86_NMI = 2,
    X86_FIRST_INTERRUPT = 32,
    X86_WITH_ERROR_CODE = 1 << 8 | 0x1f << 10 | 1 << 17 | 1 << 21,
};

// Eight or sixteen hex digits, after any "0x".
static bool take_word(struct text *text, uint64_t *value)
{
    text_take(text, "0x");
    size_t left = text->length;
    return text_take_hex(text, value) && (left - text->length == 8 || left - text->length == 16);
}

// hart:0, async:0, cause:0000000b, epc:0x8000015a, tval:0x00000000, desc=machine_ecall
static bool parse_riscv(struct text rest, struct event *record)
{
    uint64_t hart, is_async, tval;
    if (!qemu_take_phrase(&rest, "hart:") || !text_take_decimal(&rest, &hart) ||
        hart >= CPU_UNNAMED || !qemu_take_phrase(&rest, ", async:") ||
        !text_take_decimal(&rest, &is_async) || !qemu_take_phrase(&rest, ", cause:") ||
        !take_word(&rest, &record->value) || !qemu_take_phrase(&rest, ", epc:") ||
        !take_word(&rest, &record->pc) || !qemu_take_phrase(&rest, ", tval:") ||
        !take_word(&rest, &tval) || !text_take(&rest, ","))
        return false;
    record->size = DIALECT_RISCV;
    record->hart = (uint32_t)hart;
    record->flags = HAS_PC | HAS_VALUE | (is_async ? IS_INTERRUPT : 0);
    if (!is_async && (record->value < RISCV_FIRST_ECALL || record->value > RISCV_LAST_ECALL)) {
        record->flags |= HAS_ADDRESS;
        record->address = tval;
    }
    return true;
}

// 2 [SVC] on CPU 0. Releases before 7.0 name no CPU.
static bool parse_arm(struct text rest, struct event *record)
{
    const char *name_end = text_find(rest, "]");
    if (!name_end || !text_take_decimal(&rest, &record->value) || !qemu_take_phrase(&rest, " ["))
        return false;
    rest = text_between(name_end + 1, text_end(rest));
    uint64_t cpu = CPU_UNNAMED;
    if (rest.length > 0 && (!qemu_take_phrase(&rest, " on CPU") ||
                            !text_take_decimal(&rest, &cpu) || cpu > UINT32_MAX || rest.length > 0))
        return false;
    record->size = DIALECT_ARM;
    record->hart = (uint32_t)cpu;
    return true;
}

// 12: v=0e e=0002 i=0 cpl=3 IP=0033:00401000 pc=00401000 SP=002b:00007000 CR2=00000010
static bool parse_x86(struct text rest, bool is_cut, struct event *record)
{
    uint64_t code, is_software, unused;
    struct text word;
    if (!text_take_decimal(&rest, &unused) || !qemu_take_phrase(&rest, ": v=") ||
        !text_take_hex(&rest, &record->value) || record->value > UINT8_MAX ||
        !qemu_take_phrase(&rest, " e=") || !text_take_hex(&rest, &code) ||
        !qemu_take_phrase(&rest, " i=") || !text_take_decimal(&rest, &is_software) ||
        !qemu_take_phrase(&rest, " cpl=") || !text_take_decimal(&rest, &unused) ||
        !text_take_word(&rest, &word) || !qemu_take_phrase(&rest, " pc=") ||
        !take_word(&rest, &record->pc) || !text_take_blanks(&rest))
        return false;
    bool is_exception = !is_software && record->value < X86_FIRST_INTERRUPT;
    bool is_from_instruction = is_software || (is_exception && record->value != X86_NMI);
    record->size = DIALECT_X86;
    record->hart = CPU_UNNAMED;
    record->flags = HAS_PC | HAS_VALUE | (is_from_instruction ? 0 : IS_INTERRUPT);
    if (is_exception && X86_WITH_ERROR_CODE >> record->value & 1) {
        record->flags |= HAS_STATUS;
        record->status = (uint32_t)code;
    }
    if (!is_cut && text_take_word(&rest, &word) && qemu_take_phrase(&rest, " CR2=") &&
        take_word(&rest, &unused)) {
        record->flags |= HAS_ADDRESS;
        record->address = unused;
    }
    return true;
}

// SIGSEGV {si_signo=SIGSEGV, si_code=1, si_addr=0x00000010} ---
static bool parse_signal(struct text rest, struct event *record)
{
    const char *address = text_find(rest, "si_addr=");
    record->size = DIALECT_SIGNAL;
    record->hart = CPU_UNNAMED;
    record->flags = address ? HAS_ADDRESS : IS_INTERRUPT;
    struct text digits = text_between(address ? address : rest.start, text_end(rest));
    return text_ends_with(rest, "---") &&
           (!text_take(&digits, "si_addr=") || text_take(&digits, "NULL") ||
            take_word(&digits, &record->address));
}

bool trap_parse(struct text line, bool is_cut, struct event *record)
{
    bool is_trap;
    if (qemu_take_phrase(&line, "riscv_cpu_do_interrupt:"))
        is_trap = parse_riscv(line, record);
    else if (qemu_take_phrase(&line, "Taking exception"))
        is_trap = !is_cut && parse_arm(line, record);
    else if (qemu_take_phrase(&line, "--- SIG"))
        is_trap = parse_signal(line, record);
    else
        is_trap = parse_x86(line, is_cut, record);
    if (is_trap)
        record->kind = RECORD_TRAP;
    return is_trap;
}

static bool take_last_number(struct text rest, uint64_t *value)
{
    return text_take_number(&rest, value) && rest.length == 0;
}

static bool take_address(struct text rest, struct event *record)
{
    record->flags |= HAS_ADDRESS;
    return take_last_number(rest, &record->address);
}

// "0x25/0x96000010", or "0x8 DFAR 0xf0000000".
static bool take_status(struct text rest, struct event *record)
{
    uint64_t status;
    if (!text_take_prefixed_hex(&rest, &status) ||
        (text_take(&rest, "/") && !text_take_prefixed_hex(&rest, &status)))
        return false;
    record->flags |= HAS_STATUS;
    record->status = (uint32_t)status;
    return rest.length == 0 ||
           ((qemu_take_phrase(&rest, " DFAR") || qemu_take_phrase(&rest, " IFAR")) &&
            take_address(rest, record));
}

// "with CFSR.PRECISERR and BFAR 0xf0000000", "BusFault with BFSR.STKERR"
static bool take_fault_bit(struct text rest, struct event *record)
{
    const char *dot = text_find(rest, "FSR."), *address = text_find(rest, "FAR 0x");
    struct text name = text_between(dot ? dot + strlen("FSR.") : text_end(rest), text_end(rest));
    for (unsigned bit = 0; bit < 32 && !text_find(rest, "SFSR."); bit++) {
        if (trap_fault_bits[bit] && text_starts_with(name, trap_fault_bits[bit])) {
            record->flags |= HAS_STATUS;
            record->status = 1U << bit;
        }
    }
    return !address || take_address(text_between(address + strlen("FAR "), text_end(rest)), record);
}

static bool set_detail(struct event *record, enum trap_detail detail)
{
    record->size = (uint8_t)detail;
    return true;
}

bool trap_parse_detail(struct text line, struct event *record)
{
    struct text word;
    record->kind = RECORD_TRAP_DETAIL;
    if (qemu_take_phrase(&line, "from EL"))
        return set_detail(record, DETAIL_LEVELS);
    if (qemu_take_phrase(&line, "with ELR"))
        return take_last_number(line, &record->pc) && set_detail(record, DETAIL_LINK);
    if (qemu_take_phrase(&line, "handled as PSCI") || qemu_take_phrase(&line, "really an SG"))
        return set_detail(record, DETAIL_SERVED);
    if (qemu_take_phrase(&line, "tailchaining"))
        return set_detail(record, DETAIL_TAIL_CHAIN);
    if (qemu_take_phrase(&line, "taking pending"))
        return text_take_word(&line, &word) && qemu_take_phrase(&line, " exception") &&
               take_last_number(line, &record->value) && set_detail(record, DETAIL_EXCEPTION);
    if (qemu_take_phrase(&line, "loaded new PC"))
        return take_last_number(line, &record->pc) && set_detail(record, DETAIL_HANDLER);
    if (qemu_take_phrase(&line, "at fault address") || qemu_take_phrase(&line, "with FAR"))
        return take_address(line, record);
    if (qemu_take_phrase(&line, "with ESR") || qemu_take_phrase(&line, "with DFSR") ||
        qemu_take_phrase(&line, "with IFSR"))
        return take_status(line, record);
    return take_fault_bit(line, record);
}
