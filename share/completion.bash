# Bash completion for tracegloss. The program says what may come next: see src/cli/completion.c.
# shellcheck shell=bash

_tracegloss() {
    local word offer offers words=() typed=$2
    # Bash makes three words of --option=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    [[ $typed == = ]] && typed=

    COMPREPLY=()
    if ! offers=$("${1/#\~\//$HOME/}" __complete -- "${words[@]}" "$typed" 2>/dev/null); then
        compopt -o default
        return 0
    fi
    while IFS=: read -r offer _; do
        if [[ -n $offer && $offer == "$typed"* ]]; then
            COMPREPLY+=("$offer")
        fi
    done <<<"$offers"
}

complete -F _tracegloss tracegloss
