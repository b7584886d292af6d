#!/bin/sh
# Build the wheel, install it outside the checkout with no extras, and use it as a newcomer would.
# `make wheel-check` runs this from the repository's root.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

.venv/bin/python -m build --outdir "$scratch" . >"$scratch/build.log" 2>&1 ||
    { cat "$scratch/build.log" && exit 1; }
scripts/make_env.sh "$scratch/env" "$scratch"/*.whl
cp data/penguins.csv "$scratch"

cd "$scratch"
unset PYTHONPATH
env/bin/pymc-forest fit penguins.csv --target species --model tree --max-depth 3 --seed 1 --out fit.nc
env/bin/pymc-forest predict fit.nc penguins.csv --out predictions.csv
env/bin/pymc-forest report fit.nc --out report.html

test "$(wc -l <predictions.csv)" -eq "$(wc -l <penguins.csv)"
grep -q p_Gentoo predictions.csv
grep -q '</html>' report.html
test -f env/lib/python*/site-packages/pymc_forest/py.typed
echo "The wheel works."
