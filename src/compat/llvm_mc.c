#include "compat/llvm_mc.h"

#include "base/process.h"

#include <stdlib.h>

static uint8_t lanes_of(struct text type)
{
    text_take(&type, "a"); // the alternative formats are as wide as the others
    return text_is(type, "s") ? 2 : text_is(type, "h") ? 4 : text_is(type, "b") ? 8 : 1;
}

// These rules give what the script's table has, with its gaps and slips.
struct mc_answer mc_answer_of(struct text assembly)
{
    struct mc_answer scalar = {assembly, 1, 1};
    struct text mnemonic, operation, first, last;
    if (!(text_starts_with(assembly, "vf") || text_starts_with(assembly, "fmulex") ||
          text_starts_with(assembly, "fmacex")) ||
        !text_take_word(&assembly, &mnemonic))
        return scalar;
    if (text_is(mnemonic, "vfclass.s") || text_find(mnemonic, ".x") ||
        !text_take_until(&mnemonic, '.', &operation) || text_is(operation, "vfcvtu") ||
        text_is(operation, "vfshuffle") || text_is(operation, "vfshuffle2"))
        return scalar;
    text_take(&mnemonic, "r.");
    if (!text_take_until(&mnemonic, '.', &first))
        return scalar;
    text_take(&mnemonic, "r.");
    last = mnemonic.length > 0 ? mnemonic : first;
    struct mc_answer packed = {scalar.assembly, lanes_of(last), lanes_of(first)};
    if (text_starts_with(operation, "vfcpk"))
        packed.source_lanes = 1;
    else if (text_ends_with(operation, "sum") && packed.source_lanes < 8)
        packed.destination_lanes = 1;
    else if (text_is(operation, "vfcvt") && packed.source_lanes == 8 && text_is(first, "s"))
        packed.destination_lanes = 4;
    return packed;
}

const struct mc_answer *llvm_mc_want(struct llvm_mc *mc, uint32_t word)
{
    struct mc_answer *answer = map_get_pointer(&mc->answers, word);
    if (answer)
        return answer;
    answer = arena_allocate(&mc->storage, sizeof *answer);
    return answer && map_put_pointer(&mc->answers, word, answer) && array_push(&mc->wanted, word)
               ? answer
               : NULL;
}

static bool keep_answer(struct llvm_mc *mc, uint32_t word, struct text line)
{
    line = text_trim(line);
    char *kept = arena_copy(&mc->storage, line.start, line.length);
    if (!kept)
        return false;
    for (char *tab = kept; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    kept[line.length] = ' ';
    struct mc_answer *answer = map_get_pointer(&mc->answers, word);
    *answer = mc_answer_of((struct text){kept, line.length + 1});
    return true;
}

struct exchange {
    struct buffer printed, complaints;
};

static bool run_for(struct llvm_mc *mc, const uint32_t *words, size_t count,
                    struct exchange *exchange, struct error *error)
{
    struct buffer input = {0};
    struct arena storage = {0};
    ARRAY(const char *) arguments = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&input, "0x%02x 0x%02x 0x%02x 0x%02x\n", words[i] & 0xff,
                      words[i] >> 8 & 0xff, words[i] >> 16 & 0xff, words[i] >> 24);
    bool done = !input.failed && array_push(&arguments, mc->path);
    for (struct text rest = text_of(mc->flags), flag; done && text_take_word(&rest, &flag);) {
        const char *copy = arena_copy(&storage, flag.start, flag.length);
        done = copy && array_push(&arguments, copy);
    }
    exchange->printed.length = exchange->complaints.length = 0;
    done = done && array_push(&arguments, NULL)
               ? process_filter(arguments.items, buffer_text(&input), &exchange->printed,
                                &exchange->complaints, error)
               : error_no_memory(error);
    struct text complaints = buffer_text(&exchange->complaints), first;
    if (!done && !error->is_no_memory && text_take_line(&complaints, &first))
        error_format(error, "%s: %.*s", error->message, TEXT_ARGUMENTS(first));
    buffer_free(&input);
    arena_free(&storage);
    free(arguments.items);
    return done;
}

// The script takes the last line, which for an invalid word is the header.
static bool ask_alone(struct llvm_mc *mc, uint32_t word, struct exchange *exchange,
                      struct error *error)
{
    if (!run_for(mc, &word, 1, exchange, error))
        return false;
    struct text last = text_of(".text");
    for (struct text rest = buffer_text(&exchange->printed), line; text_take_line(&rest, &line);)
        last = line;
    return keep_answer(mc, word, last) || error_no_memory(error);
}

// The number of the next line of the input that was refused, or 0.
static uint64_t next_refusal(struct text *complaints, uint64_t after)
{
    uint64_t number;
    for (struct text line; text_take_line(complaints, &line);) {
        if (text_take(&line, "<stdin>:") && text_take_decimal(&line, &number) && number > after &&
            text_find(line, "invalid"))
            return number;
    }
    return 0;
}

// Gives each word its line. False in `adds_up` if there are too few or too many.
static bool deal_out(struct llvm_mc *mc, const uint32_t *words, size_t count,
                     const struct exchange *exchange, bool *adds_up)
{
    struct text printed = buffer_text(&exchange->printed), line, header = text_of(".text");
    struct text complaints = buffer_text(&exchange->complaints);
    if (text_starts_with(text_trim(printed), "."))
        text_take_line(&printed, &header);
    uint64_t refused = next_refusal(&complaints, 0);
    *adds_up = false;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == refused) {
            line = header;
            refused = next_refusal(&complaints, refused);
        } else if (!text_take_line(&printed, &line)) {
            return true;
        }
        if (!keep_answer(mc, words[i], line))
            return false;
    }
    *adds_up = printed.length == 0;
    return true;
}

bool llvm_mc_ask(struct llvm_mc *mc, struct error *error)
{
    struct exchange exchange = {0};
    uint32_t *words = mc->wanted.items;
    size_t count = 0;
    bool done = true, adds_up = true;
    for (size_t i = 0; done && i < mc->wanted.count; i++) {
        if (llvm_mc_is_whole_word(words[i]))
            words[count++] = words[i];
        else
            done = ask_alone(mc, words[i], &exchange, error);
    }
    if (done && count > 0)
        done = run_for(mc, words, count, &exchange, error) &&
               (deal_out(mc, words, count, &exchange, &adds_up) || error_no_memory(error));
    for (size_t i = 0; done && !adds_up && i < count; i++)
        done = ask_alone(mc, words[i], &exchange, error);
    mc->wanted.count = 0;
    buffer_free(&exchange.printed);
    buffer_free(&exchange.complaints);
    return done;
}

void llvm_mc_free(struct llvm_mc *mc)
{
    map_free(&mc->answers);
    free(mc->wanted.items);
    arena_free(&mc->storage);
}
