// Prints each register that a trace writes, as a double, in the user's locale.
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <tracegloss.h>

int main(int count, char **words)
{
    setlocale(LC_NUMERIC, "");
    struct tracegloss_trace *trace = tracegloss_trace_open(words[count - 1], NULL, NULL);
    struct tracegloss_event event;
    while (trace && tracegloss_trace_next(trace, &event, sizeof event, NULL) == TRACEGLOSS_OK) {
        double value;
        memcpy(&value, &event.value, sizeof value);
        if (event.kind == TRACEGLOSS_REGISTER_WRITE)
            printf("%.*s %g\n", (int)event.text_length, event.text, value);
    }
    tracegloss_trace_close(trace);
}
