"""Run every benchmark, each in a process of its own: `python -m benchmarks [NAME ...]`."""

import pkgutil
import subprocess
import sys

import benchmarks

# Not timings, or not benchmarks at all.
_OTHERS = {"__main__", "common", "circuits_paper"}

names = [
    each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name not in _OTHERS
]
failed = []
for name in sys.argv[1:] or names:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
