#include "analysis/mem/variables.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_SIZE = 64,
    PAGE_BYTES = 4096
};

// Two variables may share a name, and a struct shares its address with its first field, so the key
// is both: the name, a NUL, and the address.
static struct account *open_account(struct variables *variables, const struct variable *variable,
                                    uint64_t address)
{
    bool is_field = variable->name && variables->by_field && variable->field[0];
    uint64_t start = !variable->name ? address / PAGE_BYTES
                     : is_field      ? variable->field_start
                                     : variable->start;
    struct buffer *key = &variables->key;
    key->length = 0;
    if (variable->name)
        buffer_add(key, program_display_name(variables->program, variable->name));
    if (is_field)
        buffer_add(key, variable->field);
    buffer_add_char(key, '\0');
    buffer_add_bytes(key, &start, sizeof start);
    size_t number;
    if (key->failed || !names_add(&variables->keys, buffer_text(key), &number))
        return NULL;
    if (number < variables->accounts.count)
        return variables->accounts.items[number];

    struct account fresh = {.first = UINT64_MAX};
    if (variable->name) {
        fresh.name = variables->keys.list.items[number].start;
        fresh.first = start;
        fresh.last = start + MAX(is_field ? variable->field_size : variable->size, 1) - 1;
    }
    struct account *account = arena_copy(&variables->storage, &fresh, sizeof fresh);
    return account && array_push(&variables->accounts, account) ? account : NULL;
}

static bool is_same_holder(const struct variable *a, const struct variable *b)
{
    if (!a->name || !b->name)
        return a->name == b->name;
    return a->name == b->name && a->start == b->start && a->field_start == b->field_start &&
           a->field_size == b->field_size;
}

static struct account **survey_chunk(struct variables *variables, uint64_t number,
                                     struct error *error)
{
    struct account *accounts[CHUNK_SIZE];
    struct variable previous = {0};
    bool is_uniform = true;
    for (size_t i = 0; i < CHUNK_SIZE; i++) {
        uint64_t address = number * CHUNK_SIZE + i;
        struct variable variable = {0};
        if (variables->program &&
            !program_variable_at(variables->program, address, &variable, error))
            return NULL;
        accounts[i] = i > 0 && is_same_holder(&variable, &previous)
                          ? accounts[i - 1]
                          : open_account(variables, &variable, address);
        if (!accounts[i]) {
            error_no_memory(error);
            return NULL;
        }
        is_uniform &= accounts[i] == accounts[0];
        previous = variable;
    }
    struct account **chunk = is_uniform ? accounts[0]->whole_chunk : NULL;
    if (!chunk)
        chunk = arena_copy(&variables->storage, accounts, sizeof accounts);
    if (is_uniform)
        accounts[0]->whole_chunk = chunk;
    if (chunk && map_put_pointer(&variables->chunks, number, chunk))
        return chunk;
    error_no_memory(error);
    return NULL;
}

struct account *variables_account(struct variables *variables, uint64_t address, uint64_t *size,
                                  struct error *error)
{
    struct account *account = NULL;
    uint64_t taken = 0;
    size_t i;
    do {
        uint64_t number = (address + taken) / CHUNK_SIZE;
        struct account **chunk = map_get_pointer(&variables->chunks, number);
        if (!chunk && !(chunk = survey_chunk(variables, number, error)))
            return NULL;
        i = (address + taken) % CHUNK_SIZE;
        account = account ? account : chunk[i];
        for (; i < CHUNK_SIZE && taken < *size && chunk[i] == account; i++)
            taken++;
    } while (i == CHUNK_SIZE && taken < *size);
    *size = taken;
    account->is_touched = true;
    if (!account->name) {
        account->first = MIN(account->first, address);
        account->last = MAX(account->last, address + taken - 1);
    }
    return account;
}

static int compare_accounts(const void *left, const void *right)
{
    const struct account *a = *(struct account *const *)left, *b = *(struct account *const *)right;
    if (a->first != b->first)
        return COMPARE(a->first, b->first);
    if (a->last != b->last)
        return COMPARE(b->last, a->last);
    return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void absorb(struct account *account, const struct account *next)
{
    account->last = next->last;
    account->exposure.weight += next->exposure.weight;
    account->exposure.injections += next->exposure.injections;
    account->traffic.loads += next->traffic.loads;
    account->traffic.stores += next->traffic.stores;
}

void variables_close(struct variables *variables)
{
    array_sort(&variables->accounts, compare_accounts);
    struct account **accounts = variables->accounts.items;
    size_t kept = 0;
    for (size_t i = 0; i < variables->accounts.count; i++) {
        struct account *account = accounts[i], *before = kept > 0 ? accounts[kept - 1] : NULL;
        if (!account->is_touched)
            continue;
        if (before && !before->name && !account->name &&
            before->last / PAGE_BYTES + 1 == account->first / PAGE_BYTES)
            absorb(before, account);
        else
            accounts[kept++] = account;
    }
    variables->accounts.count = kept;
}

void variables_free(struct variables *variables)
{
    free(variables->accounts.items);
    names_free(&variables->keys);
    map_free(&variables->chunks);
    arena_free(&variables->storage);
    buffer_free(&variables->key);
}
