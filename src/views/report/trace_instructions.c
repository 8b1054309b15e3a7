// The page for a trace: the instructions that ran.
#include "views/report/trace_page.h"

#include <stdlib.h>

struct inlined_place {
    uint32_t file, line;
    uint32_t call; // the place that it was inlined at, or 0
};

// Instructions share their texts and their places, which keeps the page of a large program small.
struct instruction_lister {
    struct trace_page *page;
    site_sums sums;
    uint32_t *text_of_sum; // a number in `texts`, whose first is empty
    struct names texts;
    ARRAY(uint64_t) untold; // the addresses that the trace has no text for
    ARRAY(size_t) untold_sums;
    ARRAY(struct inlined_place) places; // they count from 1
    struct names place_keys;
};

// 0 if the instruction has no line.
static bool number_place(struct instruction_lister *lister, const struct location *location,
                         uint32_t *number)
{
    *number = 0;
    for (size_t level = location->depth, file, known; level-- > 0;) {
        const struct frame *frame = &location->frames[level];
        if (!frame->path || frame->line == 0)
            continue;
        if (!names_add(&lister->page->files, text_of(frame->path), &file))
            return false;
        struct inlined_place place = {(uint32_t)file, frame->line, *number};
        if (!names_add(&lister->place_keys, (struct text){(const char *)&place, sizeof place},
                       &known) ||
            (known == lister->places.count && !array_push(&lister->places, place)))
            return false;
        *number = (uint32_t)known + 1;
    }
    return true;
}

static bool set_text(struct instruction_lister *lister, size_t sum, struct text assembly)
{
    size_t number = 0;
    bool done = names_add(&lister->texts, assembly, &number);
    lister->text_of_sum[sum] = (uint32_t)number;
    return done;
}

static bool take_listed(void *context, size_t index, struct text assembly)
{
    struct instruction_lister *lister = context;
    return set_text(lister, lister->untold_sums.items[index], assembly);
}

// An instruction's text is the trace's own, or else objdump's.
static bool find_texts(struct instruction_lister *lister)
{
    const struct report_run *run = lister->page->run;
    bool done = (lister->text_of_sum = calloc(lister->sums.count + 1, sizeof(uint32_t))) &&
                set_text(lister, 0, text_of(""));
    for (size_t i = 0; done && i < lister->sums.count; i++) {
        const struct site *site = lister->sums.items[i].site;
        if (site->assembly)
            done = set_text(lister, i, text_of(site->assembly));
        else if (run->disassembly && site->address.image && !site->stated)
            done = array_push(&lister->untold, site->pc) && array_push(&lister->untold_sums, i);
    }
    struct instruction_list list = {lister->untold.items, lister->untold.count, lister,
                                    take_listed};
    return done ? disassembly_list(run->disassembly, &list, run->jobs, lister->page->page.error)
                : error_no_memory(lister->page->page.error);
}

static bool add_instruction(struct instruction_lister *lister, size_t index)
{
    struct trace_page *page = lister->page;
    struct json *json = &page->page.json;
    const struct site_sum *sum = &lister->sums.items[index];
    struct location location;
    uint32_t place;
    if (!code_locate(page->profile->code, sum->site, &location, page->page.error))
        return false;
    if (!number_place(lister, &location, &place))
        return error_no_memory(page->page.error);
    json_address_or_null(json, NULL, !sum->site->lacks_pc, site_shown_address(sum->site));
    json_unsigned(json, NULL, lister->text_of_sum[index]);
    json_unsigned(json, NULL, place);
    trace_page_add_cost(page, sum->cost);
    return trace_page_add_function(page, sum->function) && page_drain(&page->page);
}

static bool add_texts_and_places(struct instruction_lister *lister)
{
    struct page *page = &lister->page->page;
    bool done = true;
    json_open_array(&page->json, "assembly");
    for (size_t i = 0; done && i < lister->texts.list.count; i++) {
        json_text(&page->json, NULL, lister->texts.list.items[i]);
        done = page_drain(page);
    }
    json_close_array(&page->json);
    json_open_array(&page->json, "places");
    for (size_t i = 0; done && i < lister->places.count; i++) {
        json_unsigned(&page->json, NULL, lister->places.items[i].file);
        json_unsigned(&page->json, NULL, lister->places.items[i].line);
        json_unsigned(&page->json, NULL, lister->places.items[i].call);
        done = page_drain(page);
    }
    json_close_array(&page->json);
    return done;
}

bool trace_page_add_instructions(struct trace_page *page)
{
    struct instruction_lister lister = {page};
    bool done =
        (profile_costs_by_site(page->profile, &lister.sums) || error_no_memory(page->page.error)) &&
        find_texts(&lister);
    json_open_array(&page->page.json, "instructions");
    for (size_t i = 0; done && i < lister.sums.count; i++)
        done = add_instruction(&lister, i);
    json_close_array(&page->page.json);
    done = done && add_texts_and_places(&lister);
    free(lister.sums.items);
    free(lister.text_of_sum);
    free(lister.untold.items);
    free(lister.untold_sums.items);
    names_free(&lister.texts);
    free(lister.places.items);
    names_free(&lister.place_keys);
    return done;
}
