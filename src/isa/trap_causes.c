#include "isa/trap_causes.h"

#include "base/array.h"
#include "isa/accesses.h"
#include "isa/riscv_opcode.h"

enum {
    RISCV_FIRST_ECALL = 8,
    RISCV_LAST_ECALL = 11,
    X86_DEBUG = 1,
    X86_NO_DEVICE = 7, // kernels switch the FPU's state on it
    X86_PAGE_FAULT = 14,
    X86_FIRST_INTERRUPT = 32,
    BASE_MARK = 16,
};

struct phrase {
    const char *part, *words; // `part` is looked for in the cause's name
};

static bool is_x86(enum isa isa)
{
    return isa == ISA_X86 || isa == ISA_X86_64;
}

static bool mentions(struct text name, const char *part)
{
    for (size_t length = strlen(part); name.length >= length; name = text_after(name, 1)) {
        if (text_is_ignoring_case((struct text){name.start, length}, part))
            return true;
    }
    return false;
}

static const char *find_phrase(struct text name, const struct phrase *phrases)
{
    while (phrases->part && !mentions(name, phrases->part))
        phrases++;
    return phrases->words;
}

// A trace names a signal by its constant, or as strsignal does. Only faults have a meaning.
static const struct signal {
    const char *name, *description, *meaning;
} signals[] = {
    {"SIGSEGV", "Segmentation fault", "an access to memory that is not mapped, or not allowed"},
    {"SIGBUS", "Bus error", "an access that is misaligned, or past the end of a mapped file"},
    {"SIGILL", "Illegal instruction", "an illegal instruction"},
    {"SIGFPE", "Floating point exception", "an arithmetic error, such as a division by zero"},
    {"SIGABRT", "Aborted", "the program aborted"},
    {"SIGTRAP", "Trace/breakpoint trap", "a breakpoint or trap instruction"},
    {"SIGSYS", "Bad system call", "a system call that is not allowed"},
    {"SIGHUP", "Hangup"},
    {"SIGINT", "Interrupt"},
    {"SIGQUIT", "Quit"},
    {"SIGKILL", "Killed"},
    {"SIGPIPE", "Broken pipe"},
    {"SIGALRM", "Alarm clock"},
    {"SIGTERM", "Terminated"},
};

static const struct signal *find_signal(const struct stated_cause *cause)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (text_is(cause->name, signals[i].name) ||
            (cause->has_number && text_is(cause->name, signals[i].description)))
            return &signals[i];
    }
    return NULL;
}

const char *trap_signal(const struct stated_cause *cause)
{
    const struct signal *signal = find_signal(cause);
    return signal ? signal->name : NULL;
}

// Simulators number Arm's causes in their own ways, so the name decides.
static enum trap_class classify_by_name(const struct stated_cause *cause)
{
    static const struct {
        const char *part;
        enum trap_class class;
    } names[] = {
        {"fault", TRAP_FAULT},     {"abort", TRAP_FAULT},      {"undef", TRAP_FAULT},
        {"illegal", TRAP_FAULT},   {"misaligned", TRAP_FAULT}, {"MemManage", TRAP_FAULT},
        {"lockup", TRAP_FAULT},    {"SError", TRAP_FAULT},     {"breakpoint", TRAP_FAULT},
        {"PendSV", TRAP_SWITCH},   {"SVC", TRAP_SYSTEM_CALL},  {"SWI", TRAP_SYSTEM_CALL},
        {"HVC", TRAP_SYSTEM_CALL}, {"SMC", TRAP_SYSTEM_CALL},  {"call", TRAP_SYSTEM_CALL},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (mentions(cause->name, names[i].part))
            return names[i].class;
    }
    return cause->is_interrupt ? TRAP_INTERRUPT : TRAP_UNKNOWN;
}

enum trap_class trap_classify(enum isa isa, const struct stated_cause *cause)
{
    const struct signal *signal = find_signal(cause);
    if (signal || text_starts_with(cause->name, "SIG"))
        return signal && signal->meaning ? TRAP_FAULT : TRAP_INTERRUPT;
    if (!cause->has_number || !(isa_is_riscv(isa) || is_x86(isa)))
        return classify_by_name(cause);
    uint64_t number = cause->number;
    if (cause->is_interrupt)
        return TRAP_INTERRUPT;
    if (isa_is_riscv(isa))
        return number >= RISCV_FIRST_ECALL && number <= RISCV_LAST_ECALL ? TRAP_SYSTEM_CALL
                                                                         : TRAP_FAULT;
    if (number == X86_DEBUG || number == X86_NO_DEVICE)
        return TRAP_INTERRUPT;
    return number < X86_FIRST_INTERRUPT ? TRAP_FAULT : TRAP_SYSTEM_CALL;
}

// The names of the bits of Cortex-M's CFSR. "UNSTKERR" must come before the "STKERR" in it.
static const struct phrase cortex_m_phrases[] = {
    {"UNSTKERR", "registers could not be restored from the stack after a handler"},
    {"STKERR", "registers could not be saved on the stack for a handler"},
    {"IACCVIOL", "an instruction fetch from memory that is not executable"},
    {"DACCVIOL", "a load or store that the MPU forbids"},
    {"IBUSERR", "a bus error on an instruction fetch"},
    {"PRECISERR", "a bus error on a load or store"},
    {"UNDEF", "an undefined instruction"},
    {"INVSTATE", "a jump to an address without the Thumb bit"},
    {"NOCP", "a floating-point instruction while the FPU is off"},
    {"STKOF", "the stack passed its limit"},
    {"UNALIGNED", "a misaligned load or store"},
    {"DIVBYZERO", "a division by zero"},
    {"failed return", "a handler returned with a bad EXC_RETURN or stack frame"},
    {"(SVC", "an svc at a priority that does not allow it"},
    {"Prefetch", "an instruction could not be fetched"},
    {0},
};

// From ESR: the exception's class, and for an abort its status code and direction.
static const char *explain_syndrome(uint32_t syndrome)
{
    static const char *const aborts[][3] = {
        {"a load from an unmapped page", "a store to an unmapped page",
         "an instruction fetch from an unmapped page"},
        {"a load that the page's permissions forbid", "a store that the page's permissions forbid",
         "an instruction fetch that the page's permissions forbid"},
        {"a bus error on a load", "a bus error on a store", "a bus error on an instruction fetch"},
        {"a misaligned load", "a misaligned store", NULL},
    };
    unsigned class = syndrome >> 26, code = syndrome & 0x3f;
    bool is_fetch = class >> 1 == 0x10, is_data = class >> 1 == 0x12;
    if (!is_fetch && !is_data)
        return class == 0x07   ? "a floating-point instruction while the FPU is off"
               : class == 0x22 ? "a jump to a misaligned address"
               : class == 0x26 ? "a misaligned stack pointer"
                               : NULL;
    size_t column = is_fetch ? 2 : syndrome >> 6 & 1;
    return code >> 2 == 1   ? aborts[0][column]
           : code >> 2 == 3 ? aborts[1][column]
           : code == 0x10   ? aborts[2][column]
           : code == 0x21   ? aborts[3][column]
                            : NULL;
}

static const char *explain_page_fault(uint32_t code)
{
    bool is_present = code & 1, is_store = code & 2, is_fetch = code & 16;
    if (is_present)
        return is_fetch   ? "an instruction fetch that the page's permissions forbid"
               : is_store ? "a store that the page's permissions forbid"
                          : "a load that the page's permissions forbid";
    return is_store ? "a store to an unmapped page" : "a load or fetch from an unmapped page";
}

static const char *explain_riscv(uint64_t number)
{
    static const char *const meanings[] = {
        "a jump to a misaligned address",
        "an instruction fetch from where there is no memory, or PMP forbids it",
        "an opcode or CSR that this core or mode does not have",
        "an ebreak, or a trigger",
        "a misaligned load",
        "a load from where there is no memory, or PMP forbids it",
        "a misaligned store",
        "a store to where there is no memory, or PMP forbids it",
        [12] = "an instruction fetch that the page tables do not allow",
        [13] = "a load that the page tables do not allow",
        [15] = "a store that the page tables do not allow",
    };
    return number < COUNT_OF(meanings) ? meanings[number] : NULL;
}

const char *trap_explain(enum isa isa, const struct stated_cause *cause)
{
    const struct signal *signal = find_signal(cause);
    if (signal)
        return signal->meaning;
    if (isa_is_riscv(isa))
        return cause->has_number ? explain_riscv(cause->number) : NULL;
    if (isa == ISA_ARM)
        return find_phrase(cause->name, cortex_m_phrases);
    if (isa == ISA_AARCH64)
        return explain_syndrome(cause->status);
    if (is_x86(isa) && cause->has_number && cause->number == X86_PAGE_FAULT && cause->status)
        return explain_page_fault(cause->status);
    return NULL;
}

const char *vector_slot_name(size_t slot)
{
    static const char *const names[VECTOR_FIRST_IRQ] = {
        NULL, NULL, "NMI", "HardFault", "MemManage",    "BusFault", "UsageFault", "SecureFault",
        NULL, NULL, NULL,  "SVCall",    "DebugMonitor", NULL,       "PendSV",     "SysTick",
    };
    return slot < VECTOR_FIRST_IRQ ? names[slot] : NULL;
}

bool opcode_requests_service(enum isa isa, bool thumb, uint32_t word)
{
    if (isa_is_riscv(isa))
        return word == 0x73; // ecall
    if (isa == ISA_ARM)      // svc
        return thumb ? (word & 0xff00) == 0xdf00 : (word >> 24 & 15) == 15;
    if (isa == ISA_AARCH64) // svc, hvc, smc
        return (word & 0xffe0001c) == 0xd4000000;
    if (is_x86(isa)) // int, syscall, sysenter
        return (word & 0xff) == 0xcd || (word & 0xffff) == 0x050f || (word & 0xffff) == 0x340f;
    return true;
}

// As if the register `marked` held BASE_MARK, and every other one 0.
static struct accesses accesses_with(enum isa isa, bool thumb, uint32_t word, size_t marked)
{
    uint64_t registers[ACCESS_REGISTERS + 1] = {0};
    registers[marked] = BASE_MARK;
    struct accesses list = {.is_unknown = !isa_info(isa)->accesses};
    if (!list.is_unknown)
        isa_info(isa)->accesses->find(&(struct access_query){0, word, thumb, registers, registers},
                                      &list);
    return list;
}

bool opcode_may_access_memory(enum isa isa, bool thumb, uint32_t word)
{
    if (isa_is_riscv(isa)) {
        struct riscv_access access = riscv_access_of(word, isa_word_size(isa));
        return access.loads || access.stores;
    }
    struct accesses list = accesses_with(isa, thumb, word, ACCESS_REGISTERS);
    return list.is_unknown || list.count > 0;
}

// The common moves and arithmetic, with a ModRM byte that names one base register or none.
static bool x86_based_access(enum isa isa, uint32_t word, struct based_access *access)
{
    static const uint8_t opcodes[] = {0x01, 0x03, 0x29, 0x2b, 0x39, 0x3b, 0x63, 0x80, 0x81,
                                      0x83, 0x88, 0x89, 0x8a, 0x8b, 0xc6, 0xc7, 0xff};
    unsigned rex = isa == ISA_X86_64 && (word & 0xf0) == 0x40 ? word & 0xff : 0;
    word >>= rex ? 8 : 0;
    bool extends = (word & 0xf6ff) == 0xb60f; // movzx, movsx
    word >>= extends ? 8 : 0;
    unsigned mode = word >> 14 & 3, base = word >> 8 & 7;
    bool has_base = base != 4 && !(mode == 0 && base == 5);
    *access =
        (struct based_access){has_base ? (rex & 1) << 3 | base : ACCESS_NO_REGISTER,
                              (rex & 4) << 1 | (word >> 11 & 7), .is_load = (word & 0xff) == 0x8b};
    return mode != 3 && (extends || memchr(opcodes, (uint8_t)word, sizeof opcodes));
}

bool opcode_based_access(enum isa isa, bool thumb, uint32_t word, struct based_access *access)
{
    if (isa_is_riscv(isa)) {
        struct riscv_access own = riscv_access_of(word, isa_word_size(isa));
        unsigned data = own.loads ? riscv_destination(word, isa_word_size(isa)) : own.data;
        *access = (struct based_access){own.base, data, (uint64_t)own.offset, true, own.loads};
        return (own.loads || own.stores) && !own.is_multiple;
    }
    if (is_x86(isa))
        return x86_based_access(isa, word, access);
    struct accesses plain = accesses_with(isa, thumb, word, ACCESS_REGISTERS);
    const struct access *first = plain.items;
    *access = (struct based_access){0, first->data, first->address, true, !first->is_store};
    size_t bases = 0;
    for (unsigned i = 0; i < ACCESS_REGISTERS && plain.count > 0; i++) {
        if (accesses_with(isa, thumb, word, i).items[0].address != first->address) {
            access->base = i;
            bases++;
        }
    }
    return bases == 1;
}
