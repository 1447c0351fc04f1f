# Sourced by the other scripts. It moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Each kind of build has a folder and its CMake options. Warnings stop only the checks' builds, so
# that a newer compiler's opinions never keep a user from running crier.
declare -A build_options=(
    [build]="-DCRIER_TESTS=OFF -DCRIER_WERROR=${CI:-OFF}"
    [build/sanitize]="-DCRIER_SANITIZE=address,undefined"
    [build/newer]="-DCRIER_SANITIZE=address,undefined"
    [build/threads]="-DCRIER_SANITIZE=thread"
)

# compile FOLDER [TARGET...] builds, saying nothing if all is up to date. Output goes to stderr.
compile() {
    local folder=$1 options
    shift
    read -ra options <<<"${build_options[$folder]}"
    mkdir -p "$folder"
    {
        flock 9
        if [[ ! -f $folder/build.ninja ]]; then
            echo "building in $folder"
            cmake -G Ninja -S . -B "$folder" "${options[@]}" >/dev/null
        fi
        ninja -C "$folder" --quiet "$@" | { grep -vE '^ninja: (no work|Entering)' || true; }
    } >&2 9>"$folder/.lock"
}
