# shellcheck shell=bash
# What the scripts share: the packages that each needs, and the build.

if [[ -n ${TRACEGLOSS_CORPUS:-} ]]; then
    TRACEGLOSS_CORPUS=$(realpath "$TRACEGLOSS_CORPUS")
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Installs what is missing of the named lists in scripts/packages/. Progress goes to standard
# error, so that a script's own output can be piped.
install_packages() {
    local list package wanted=() missing=() as_root=()
    for list in "$@"; do
        mapfile -t -O "${#wanted[@]}" wanted < <(awk '/^[a-z]/ { print $1 }' "scripts/packages/$list")
    done
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of: ${wanted[*]}" >&2
        return
    fi
    for package in "${wanted[@]}"; do
        if ! dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed'; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# build FOLDER [CMAKE OPTION]...
build() {
    cmake -B "$@" --log-level=WARNING >&2
    cmake --build "$1" --parallel "$(nproc)" >&2
}

# run_tests FOLDER [CTEST OPTION]...
run_tests() {
    ctest --test-dir "$@" --output-on-failure --no-tests=error --parallel "$(nproc)"
}
