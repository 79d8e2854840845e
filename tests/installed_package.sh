#!/usr/bin/env bash
set -euo pipefail
export TENFUSE_CACHE=off
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$1" --prefix "$scratch/prefix"
cp -r "$(dirname "$0")/../examples" "$scratch/project"
cmake -S "$scratch/project" -B "$scratch/build" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build "$scratch/build"
"$scratch/build/softmax"
"$scratch/build/transformer"
