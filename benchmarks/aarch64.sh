#!/usr/bin/env bash
# Runs the agent's aarch64 wheels under emulation on the IMS run, and compares the verdicts with
# this machine's. Needs Debian 12, qemu-user-static and `make install`; it changes no system file.
#
#   BEARINGWATCH_DATA=... benchmarks/aarch64.sh [WORK_FOLDER]
set -euo pipefail
cd "$(dirname "$0")/.."
work="$(realpath "${1:-$(mktemp -d)}")"
root="$work/root"
mkdir -p "$root/proc" "$work/apt/lists/partial" "$work/apt/cache/archives/partial"

echo "Fetching an arm64 Python and the aarch64 wheels into $work"
touch "$work/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=
    -o "Dir::State::lists=$work/apt/lists" -o "Dir::State::status=$work/apt/status"
    -o "Dir::Cache=$work/apt/cache" -o Debug::NoLocking=1)
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends python3.11 libstdc++6
for package in "$work"/apt/cache/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
.venv/bin/python -m pip install --quiet --upgrade --target "$work/site" --constraint constraints.txt \
    --python-version 3.11 --only-binary :all: --platform manylinux_2_28_aarch64 \
    --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
    ai-edge-litert click msgspec numpy soundfile

# LiteRT chooses its kernels from this file, and crashes on an x86 one. These are a Pi 4's figures.
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\n' "$core"
    printf 'CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n'
    printf 'CPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$root/proc/cpuinfo"

files=("$BEARINGWATCH_DATA"/ims2/*.flac)
read_options=(--scale 80 --channels 1)
.venv/bin/bearingwatch train "${files[@]:0:250}" "${read_options[@]}" --rpm 2000 \
    --orders 7.0921,8.9079,4.1975,0.44326 --out "$work/ims.bundle"
analyze=(-m agent analyze "${files[@]:250}" "${read_options[@]}" --model "$work/ims.bundle" --json)
.venv/bin/python "${analyze[@]}" >"$work/here.jsonl"
PYTHONPATH="$work/site" qemu-aarch64-static -cpu cortex-a72 -L "$root" \
    "$root/usr/bin/python3.11" -s "${analyze[@]}" >"$work/aarch64.jsonl"

.venv/bin/python - "$work/here.jsonl" "$work/aarch64.jsonl" <<'PYTHON'
import json
import sys

here, arm = ([json.loads(line) for line in open(path)] for path in sys.argv[1:])
pairs = list(zip(here, arm, strict=True))
verdict = ("level", "standing", "state", "fault", "sensor")
differing = sum(any(a[key] != b[key] for key in verdict) for a, b in pairs)
gap = max(abs((a["health"] or 0) - (b["health"] or 0)) for a, b in pairs)
print(f"{differing} of {len(pairs)} verdicts differ; health differs by at most {gap:.4f}")
sys.exit(bool(differing))
PYTHON
