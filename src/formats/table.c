#include "trace/format.h"

#include "base/suggestion.h"

// Each is defined by its reader as NAME_format.
// clang-format off
#define EACH_FORMAT(apply) \
    apply(snitch) \
    apply(snitch_dasm) \
    apply(banshee) \
    apply(spike) \
    apply(ibex) \
    apply(cva6) \
    apply(rocket) \
    apply(whisper) \
    apply(whisper_csv) \
    apply(veer) \
    apply(sail) \
    apply(ovpsim) \
    apply(nemu) \
    apply(renode) \
    apply(renode_binary) \
    apply(qemu) \
    apply(tgt) \
    apply(ntrace) \
    apply(etrace) \
    apply(execlog) \
    apply(tarmac) \
    apply(gem5) \
    apply(lackey) \
    apply(lines) \
    apply(vcd) \
    apply(fst) \
    apply(etm) \
    apply(fail) \
    apply(cyg) \
    apply(perf) \
    apply(swo) \
    apply(pcs) \
    apply(pc_sp) \
    apply(samples) \
    apply(addr_count) \
    apply(count_addr) \
    apply(dr_pcsamples) \
    apply(dr_profile)
// clang-format on

#define DECLARE(name) extern const struct format name##_format;
#define LIST(name) &name##_format,

EACH_FORMAT(DECLARE)

const struct format *const formats[] = {EACH_FORMAT(LIST) NULL};

const struct format *format_named(const char *name, struct error *error)
{
    struct suggestion suggestion = {text_of(name)};
    for (const struct format *const *format = formats; *format; format++) {
        if (text_is_ignoring_case(text_of(name), (*format)->name))
            return *format;
        suggestion_consider(&suggestion, text_of((*format)->name));
    }
    error_format(error, "unknown trace format '%s'", name);
    if (suggestion_append(&suggestion, error))
        return NULL;
    error_format(error, "%s; the formats are", error->message);
    for (const struct format *const *format = formats; *format; format++)
        error_format(error, "%s %s%s", error->message, (*format)->name, format[1] ? "," : "");
    return NULL;
}

const char *formats_advice_for(unsigned content)
{
    if (content & CONTENT_MEMORY)
        return "memory accesses; 'tracegloss run --memory' records them, Spike with "
               "--log-commits, QEMU with its execlog "
               "plugin or, for RISC-V, with single steps and -d in_asm,exec,nochain,cpu";
    if (content & CONTENT_CALLS)
        return "order of execution; record an instruction trace, or use 'tracegloss record'";
    return "instructions; Spike records them with -l, QEMU with -d in_asm,exec,nochain";
}
