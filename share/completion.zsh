#compdef tracegloss
# Zsh completion for tracegloss. The program says what may come next: see src/cli/completion.c.

local answer
local -a before offers
before=("${(@Q)words[2,CURRENT-1]}")
if [[ $PREFIX == --*=* ]]; then
    before+=("${PREFIX%%=*}")
    compset -P 1 '*='
fi

if answer=$(${~words[1]} __complete -- "${before[@]}" "$PREFIX" 2>/dev/null); then
    offers=(${(f)answer})
    _describe argument offers
else
    _files
fi
