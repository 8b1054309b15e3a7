// One small table in each form, against output that is written out here.
#include "unit.h"

#include "views/table.h"

static void check_form(enum table_form form, bool color, const char *expected)
{
    static const struct table_column columns[] = {
        {"name", "function", TABLE_LEFT, STYLE_FUNCTION},
        {"calls", "n"},
        {NULL, "%"},
        {"address"},
        {NULL, "remark", TABLE_LEFT},
    };
    static const char *const names[] = {"größe", "=f(a,\tb)", NULL};
    struct output output = {.buffer.color = color};
    struct table table = table_for(&output, form);
    struct error error;
    table_add_columns(&table, columns, COUNT_OF(columns));
    table_begin(&table, NULL);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        table_string(&table, names[i]);
        table_number_if(&table, i != 1, 50 * i);
        table_share(&table, i, 2);
        if (i == 0)
            table_address(&table, 0x1f);
        else
            table_unknown(&table);
        table_unknown(&table);
        assert_true(table_end_row(&table, &error));
    }
    assert_true(table_end(&table, &error));

    struct buffer plain = {0};
    for (const char *at = buffer_string(&output.buffer); *at; at++) {
        if (*at == '\033')
            at = strchr(at, 'm');
        else
            buffer_add_char(&plain, *at);
    }
    assert_string_equal(buffer_string(&plain), expected);
    assert_int_equal(plain.length < output.buffer.length, color && form == TABLE_TEXT);
    buffer_free(&plain);
    buffer_free(&output.buffer);
    table_free(&table);
}

static void text_has_figures_first_and_no_empty_column(void **state)
{
    (void)state;
    for (int color = 0; color < 2; color++)
        check_form(TABLE_TEXT, color,
                   "  n       %  function\n"
                   "  0    0.0%  größe\n"
                   "      50.0%  =f(a,\tb)\n"
                   "100  100.0%\n");
}

static void spreadsheets_get_no_formula(void **state)
{
    (void)state;
    check_form(TABLE_CSV, true, "name,calls,address\ngröße,0,0x1f\n\"'=f(a,\tb)\",,\n,100,\n");
    check_form(TABLE_TSV, true, "name\tcalls\taddress\ngröße\t0\t0x1f\n'=f(a, b)\t\t\n\t100\t\n");
}

static void json_has_null_for_the_unknown(void **state)
{
    (void)state;
    check_form(TABLE_JSON, true,
               "[\n"
               "  {\"name\": \"größe\",\"calls\": 0,\"address\": \"0x1f\"},\n"
               "  {\"name\": \"=f(a,\\tb)\",\"calls\": null,\"address\": null},\n"
               "  {\"name\": null,\"calls\": 100,\"address\": null}\n"
               "]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_has_figures_first_and_no_empty_column),
        cmocka_unit_test(spreadsheets_get_no_formula),
        cmocka_unit_test(json_has_null_for_the_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
