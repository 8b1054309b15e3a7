#include "formats/snitch/decoder.h"

#include <stdlib.h>

enum {
    MCYCLE = 0xb00
};

static bool await_result(struct awaited_results *results, uint64_t cycle, struct lane_format format)
{
    return array_push(&results->list, (struct awaited_result){cycle, format});
}

static bool take_result(struct awaited_results *results, struct awaited_result *oldest)
{
    if (results->list.count == 0)
        return false;
    *oldest = results->list.items[results->first++];
    size_t left = results->list.count - results->first;
    if (left <= results->first) {
        for (size_t i = 0; i < left; i++)
            results->list.items[i] = results->list.items[results->first + i];
        results->list.count = left;
        results->first = 0;
    }
    return true;
}

static struct snitch_section *current_section(struct dasm_decoder *decoder)
{
    return &decoder->sections.items[decoder->sections.count - 1];
}

// The section begins when the read of mcycle is over, two cycles after the value that it gives.
static bool begin_section(struct dasm_decoder *decoder, const struct dasm_record *marker)
{
    *snitch_counter(current_section(decoder), SNITCH_TEND) = marker->time;
    *snitch_counter(current_section(decoder), SNITCH_END) = marker->core.b;
    if (!array_push(&decoder->sections, (struct snitch_section){0}))
        return false;
    *snitch_counter(current_section(decoder), SNITCH_TSTART) = marker->time;
    *snitch_counter(current_section(decoder), SNITCH_START) = (uint64_t)marker->core.b + 2;
    return true;
}

static enum dasm_verdict decode_core(struct dasm_decoder *decoder, struct dasm_record *record)
{
    const struct dasm_core *core = &record->core;
    uint32_t flags = record->flags;
    enum dasm_verdict verdict = DASM_FITS;
    if (flags & DASM_READS_CSR && core->csr == MCYCLE && !begin_section(decoder, record))
        return DASM_NO_MEMORY;
    struct snitch_section *section = current_section(decoder);
    if (flags & DASM_LOADS) {
        ++*snitch_counter(section, SNITCH_LOADS);
        section->atomics += !!(flags & DASM_IS_ATOMIC);
        section->conditional_stores += !!(flags & DASM_IS_CONDITIONAL);
        if (core->rd &&
            !await_result(&decoder->integers[core->rd], record->cycle, (struct lane_format){0}))
            return DASM_NO_MEMORY;
    } else if (flags & DASM_STORES) {
        ++*snitch_counter(section, SNITCH_STORES);
    }
    if (flags & DASM_RETIRES_LOAD) {
        struct awaited_result load;
        if (take_result(&decoder->integers[core->loaded_register], &load))
            *snitch_counter(section, SNITCH_LOAD_LATENCY) += record->cycle - load.cycle;
        else
            verdict = DASM_STRAY_RESULT;
    }
    if (flags & DASM_OFFLOADS) {
        ++*snitch_counter(section, SNITCH_OFFLOADS);
        struct offload offload = {record->pc, record->word, (uint32_t)decoder->sections.count - 1};
        // Where the queue overflows, no FPU line comes to ask for it.
        sequencer_offload(&decoder->sequencer, offload, flags & DASM_OFFLOADS_FREP);
    } else if (flags & DASM_ISSUES) {
        ++*snitch_counter(section, SNITCH_ISSUES);
    }
    uint32_t shown = DASM_ISSUES | DASM_TRAPS | DASM_JUMPS | DASM_RETIRES_LOAD | DASM_RETIRES_ACC |
                     (decoder->style.shows_offloads ? DASM_OFFLOADS : 0);
    record->flags |= flags & shown ? 0 : DASM_IS_SILENT;
    return verdict;
}

static enum dasm_verdict issue_to_fpu(struct dasm_decoder *decoder, struct dasm_record *record)
{
    struct dasm_fpu *fpu = &record->fpu;
    struct offload offload;
    struct loop_round round = sequencer_next_round(&decoder->sequencer);
    record->has_pc = sequencer_issue(&decoder->sequencer, record->word, &offload);
    if (record->has_pc) {
        record->pc = offload.pc;
        fpu->round = round;
        struct snitch_section *section = &decoder->sections.items[offload.section];
        *snitch_counter(section, SNITCH_END_FPSS) = record->cycle;
        ++*snitch_counter(section, FPSS_ISSUES);
        // The script of 2026 forgets this, and so books accesses and latencies in section 0.
        if (!decoder->style.is_2026)
            decoder->fpu_section = offload.section;
    }
    struct snitch_section *section = &decoder->sections.items[decoder->fpu_section];
    if (record->flags & DASM_LOADS)
        *snitch_counter(section, FPSS_LOADS) += record->has_pc;
    if (record->flags & DASM_STORES)
        *snitch_counter(section, FPSS_STORES) += record->has_pc;
    struct lane_format computed = {fpu->destination_format, fpu->destination_lanes},
                       loaded = {dasm_format_of_size(fpu->size), 1};
    if ((record->flags & DASM_COMPUTES &&
         !await_result(&decoder->floats[fpu->destination], record->cycle, computed)) ||
        (record->flags & DASM_LOADS &&
         !await_result(&decoder->floats[fpu->rd], record->cycle, loaded)))
        return DASM_NO_MEMORY;
    return record->has_pc ? DASM_FITS : DASM_STRAY_ISSUE;
}

static enum dasm_verdict decode_fpu(struct dasm_decoder *decoder, struct dasm_record *record)
{
    struct dasm_fpu *fpu = &record->fpu;
    decoder->shows_fpu = true;
    if (decoder->style.is_2026)
        record->flags &= ~(uint32_t)DASM_WRITES_MOVED;
    uint32_t flags = record->flags;
    enum dasm_verdict verdict = flags & DASM_ISSUES ? issue_to_fpu(decoder, record) : DASM_FITS;
    if (flags & DASM_COMPLETES)
        ++*snitch_counter(current_section(decoder), FPSS_FPU_ISSUES);
    record->flags |= flags & (DASM_ISSUES | DASM_WRITES) ? 0 : DASM_IS_SILENT;
    fpu->result_format = (struct lane_format){.lanes = 1};
    if (!(flags & DASM_WRITES) || flags & DASM_WRITES_MOVED)
        return verdict;
    struct awaited_result result;
    if (!take_result(&decoder->floats[fpu->written], &result))
        return verdict == DASM_FITS ? DASM_STRAY_RESULT : verdict;
    fpu->result_format = result.format;
    *snitch_counter(&decoder->sections.items[decoder->fpu_section],
                    flags & DASM_WRITES_RESULT ? FPSS_FPU_LATENCY : FPSS_LOAD_LATENCY) +=
        record->cycle - result.cycle;
    return verdict;
}

static enum dasm_verdict decode_loop(struct dasm_decoder *decoder, struct dasm_record *record)
{
    struct offload frep;
    if (!(record->flags & DASM_ISSUES)) {
        record->flags |= DASM_IS_SILENT;
        return DASM_FITS;
    }
    decoder->shows_fpu = true;
    record->has_pc = sequencer_start_loop(&decoder->sequencer, record->loop.repetition, &frep);
    if (!record->has_pc)
        return DASM_STRAY_ISSUE;
    record->pc = frep.pc;
    decoder->sections.items[frep.section].loops++;
    return DASM_FITS;
}

static enum dasm_verdict decode_lent_fpu(struct dasm_decoder *decoder, struct dasm_record *record)
{
    struct dasm_fpu *fpu = &record->fpu;
    record->flags |= record->flags & (DASM_COMPUTES | DASM_WRITES) ? 0 : DASM_IS_SILENT;
    if (record->flags & DASM_COMPUTES) {
        ++*snitch_counter(current_section(decoder), DCA_FPU_ISSUES);
        bool is_integer = dasm_lent_operation(fpu)->gives_integer;
        if (!await_result(&decoder->lent, record->cycle,
                          dasm_lent_format(fpu, is_integer, fpu->destination_format)))
            return DASM_NO_MEMORY;
    }
    struct awaited_result result = {.format.lanes = 1};
    bool fits = !(record->flags & DASM_WRITES) || take_result(&decoder->lent, &result);
    fpu->result_format = result.format;
    return fits ? DASM_FITS : DASM_STRAY_RESULT;
}

static enum dasm_verdict decode_by_kind(struct dasm_decoder *decoder, struct dasm_record *record)
{
    switch (record->kind) {
    case DASM_CORE:
        return decode_core(decoder, record);
    case DASM_FPU:
        return decode_fpu(decoder, record);
    case DASM_SEQUENCER:
        return decode_loop(decoder, record);
    case DASM_LENT_FPU:
        return decode_lent_fpu(decoder, record);
    default:
        current_section(decoder)->plain_lines += record->has_pc;
        return DASM_FITS;
    }
}

enum dasm_verdict dasm_decode(struct dasm_decoder *decoder, struct dasm_record *record)
{
    if (decoder->sections.count == 0) {
        if (!array_push(&decoder->sections, (struct snitch_section){0}))
            return DASM_NO_MEMORY;
        snitch_counter(decoder->sections.items, SNITCH_START);
    }
    enum dasm_verdict verdict = decode_by_kind(decoder, record);
    if (record->flags & DASM_IS_SILENT)
        return verdict;
    if (!decoder->has_line) {
        *snitch_counter(decoder->sections.items, SNITCH_TSTART) = record->time;
        *snitch_counter(decoder->sections.items, SNITCH_START) = record->cycle;
    }
    if (!decoder->has_line || record->time != decoder->time || record->cycle != decoder->cycle)
        record->flags |= DASM_SHOWS_TIME;
    decoder->has_line = true;
    decoder->time = record->time;
    decoder->cycle = record->cycle;
    return verdict;
}

void dasm_decoder_finish(struct dasm_decoder *decoder)
{
    if (decoder->sections.count == 0)
        return;
    *snitch_counter(current_section(decoder), SNITCH_TEND) = decoder->time;
    *snitch_counter(current_section(decoder), SNITCH_END) = decoder->cycle;
}

bool dasm_decoder_is_busy(const struct dasm_decoder *decoder)
{
    bool is_busy = !sequencer_is_idle(&decoder->sequencer) || decoder->lent.list.count > 0;
    for (size_t i = 0; i < COUNT_OF(decoder->floats); i++)
        is_busy |= decoder->integers[i].list.count > 0 || decoder->floats[i].list.count > 0;
    return is_busy;
}

void dasm_decoder_free(struct dasm_decoder *decoder)
{
    for (size_t i = 0; i < COUNT_OF(decoder->floats); i++) {
        free(decoder->integers[i].list.items);
        free(decoder->floats[i].list.items);
    }
    free(decoder->lent.list.items);
    free(decoder->sections.items);
}
