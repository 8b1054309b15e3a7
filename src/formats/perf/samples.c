#include "formats/perf/samples.h"

enum {
    MAX_FRAMES = 8192 // outer ones are dropped; the kernel's own limit starts at 127
};

void perf_sample_open(struct perf_sample *sample, struct batch *batch,
                      const struct perf_record *record, uint64_t count)
{
    sample->is_open = true;
    sample->has_chain = !record->has_place;
    sample->event = (struct event){.kind = EVENT_SAMPLE,
                                   .flags = HAS_VALUE | (record->has_time ? HAS_TIME : 0),
                                   .hart = record->thread,
                                   .time = record->time,
                                   .value = count};
    sample->frames.count = sample->kept_count = 0;
    arena_free(&sample->kept);
    batch->out_of_memory |= record->has_place && !array_push(&sample->frames, record->place);
}

// Each call that was inlined has a frame at the same address, as has each level of a recursion.
// With -F +srcline, it has no file in place of "(inlined)".
static bool is_inlined_in(const struct perf_place *inner, const struct perf_place *outer)
{
    bool has_no_file = inner->is_inlined || !inner->has_file_column;
    bool outer_has_file = outer->has_file_column && !outer->is_inlined;
    return has_no_file && inner->address == outer->address &&
           (outer_has_file || !text_equals(inner->symbol, outer->symbol));
}

void perf_sample_add_frame(struct perf_sample *sample, struct batch *batch,
                           const struct perf_place *frame)
{
    if (!sample->is_open || !sample->has_chain)
        return;
    // The symbolizer finds the inlined calls again.
    size_t count = sample->frames.count;
    if (count > 0 && is_inlined_in(&sample->frames.items[count - 1], frame)) {
        sample->frames.count--;
        sample->kept_count -= sample->kept_count == count;
    }
    batch->out_of_memory |=
        sample->frames.count < MAX_FRAMES && !array_push(&sample->frames, *frame);
}

// As flame graphs have it, code without a symbol goes by its file: "[libc.so.6]".
static struct text name_of(struct perf_sample *sample, struct batch *batch,
                           const struct perf_place *frame, const struct perf_file *file)
{
    struct text name = frame->symbol;
    if (name.length == 0 && file && text_starts_with(file->path, "/")) {
        sample->label.length = 0;
        buffer_printf(&sample->label, "[%s]", basename(file->path.start));
        batch->out_of_memory |= sample->label.failed;
        return batch_keep_text(batch, buffer_text(&sample->label));
    }
    if (name.length == 0)
        return file && file->path.length > 0 ? file->path : text_of("[unknown]");
    return sample->kept_count > 0 ? batch_keep_text(batch, name) : name;
}

static struct event place_frame(struct perf_sample *sample, struct perf_regions *regions,
                                struct batch *batch, struct perf_thread *thread, size_t index)
{
    const struct perf_place *frame = &sample->frames.items[index];
    struct perf_spot spot =
        (sample->has_chain ? perf_find_frame : perf_find_address)(regions, batch, thread, frame);
    struct event event = sample->event;
    if (index > 0)
        event = (struct event){.kind = EVENT_CALLER, .hart = event.hart};
    event.flags |= HAS_PC | (index == 0 ? IS_EXACT_PC : 0);
    if (regions->reader->program && !spot.is_outside &&
        (spot.region || spot.file == &regions->any || (spot.file && spot.file->given)))
        event.flags |= IS_INFERRED;
    if (index == 0)
        perf_compare_place(spot, frame);
    // A caller's frame has the return address, or already the byte before it.
    event.pc = spot.pc - (index > 0 && spot.pc > 0 && frame->offset != 0);
    event_set_text(&event, name_of(sample, batch, frame, spot.file));
    return event;
}

// Code without frame pointers leads the kernel's unwinder into data, which is no caller.
static bool is_in_no_file(const struct perf_place *frame)
{
    return frame->has_file_column && !frame->is_inlined && frame->file.length == 0 &&
           frame->symbol.length == 0;
}

void perf_sample_close(struct perf_sample *sample, struct perf_regions *regions,
                       struct batch *batch)
{
    if (!sample->is_open)
        return;
    sample->is_open = false;
    struct perf_thread *thread = perf_thread_of(regions, batch, sample->event.hart);
    size_t count = sample->frames.count;
    while (count > 1 && is_in_no_file(&sample->frames.items[count - 1]))
        count--;
    sample->placed.count = 0;
    if (!thread || (batch->out_of_memory |= !array_reserve(&sample->placed, count)))
        return;
    thread->is_in_gap = false;
    if (count == 0)
        event_set_text(batch_add(batch, sample->event), text_of("[unknown]"));
    for (size_t i = 0; sample->has_chain && i < count; i++)
        perf_study_frame(regions, batch, &sample->frames.items[i]);
    // The mappings of all frames come first, so that nothing parts the chain.
    for (size_t i = 0; i < count; i++)
        sample->placed.items[i] = place_frame(sample, regions, batch, thread, i);
    for (size_t i = 0; i < count && (i == 0 || (regions->reader->needs & CONTENT_CALLERS)); i++)
        batch_add(batch, sample->placed.items[i]);
}

static void keep_text(struct perf_sample *sample, struct batch *batch, struct text *text)
{
    const char *copy = text->length > 0 ? arena_copy(&sample->kept, text->start, text->length) : "";
    batch->out_of_memory |= !copy;
    *text = copy ? (struct text){copy, text->length} : text_of("");
}

void perf_sample_keep(struct perf_sample *sample, struct batch *batch)
{
    for (; sample->is_open && sample->kept_count < sample->frames.count; sample->kept_count++) {
        keep_text(sample, batch, &sample->frames.items[sample->kept_count].symbol);
        keep_text(sample, batch, &sample->frames.items[sample->kept_count].file);
    }
}

void perf_sample_free(struct perf_sample *sample)
{
    free(sample->frames.items);
    free(sample->placed.items);
    arena_free(&sample->kept);
    buffer_free(&sample->label);
}
