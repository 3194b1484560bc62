"""The integer C on a Cortex-M0: a thermistor, and `budget = bytes(1024)` beside LightGBM.

It needs `arm-none-eabi-gcc`. Each model is compiled at -Os and linked with no library, and every
prediction comes from that machine code in the Unicorn emulator.

`python -m benchmarks.microcontroller sensor [CSV]` runs the first alone, on a table of `adc` and
`temp` if one is given. `tables [NAME ...]` runs the second, on the numeric tables of `suite`.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from unicorn import UC_ARCH_ARM, UC_HOOK_CODE, UC_MODE_MCLASS, UC_MODE_THUMB, Uc
from unicorn import arm_const as arm

import qkanc
from benchmarks.common import print_table
from benchmarks.suite import TABLES, fit_lightgbm, load, measure

ROUTES = (
    "layer * -> 1 { curve = bspline(64, degree = 1); scale = minmax }",
    "budget = bytes(64)",
    "",
)
BUDGET = 1024
FLASH, RAM, SPACE = 0x0800_0000, 0x2000_0000, 1 << 20
COUNTED_ROWS = 20


def tool(name, *arguments):
    command = [f"arm-none-eabi-{name}", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Chip:
    """A model's integer C, in the flash of an emulated Cortex-M0."""

    def __init__(self, model):
        self.export = model.to_integer_c("m")
        with tempfile.TemporaryDirectory() as folder:
            source, linked, image = (Path(folder, name) for name in ("m.c", "m.elf", "m.bin"))
            source.write_text(self.export.source)
            options = "-mcpu=cortex-m0", "-mthumb", "-Os", "-nostdlib", "-e", "m_predict"
            tool("gcc", *options, f"-Ttext={FLASH:#x}", source, "-o", linked)
            tool("objcopy", "-O", "binary", "-j", ".text", "-j", ".rodata", linked, image)
            sections = (line.split() for line in tool("size", "-A", linked).splitlines())
            sizes = {own[0]: int(own[1]) for own in sections if own and own[0][0] == "."}
            symbols = {own[2]: own[0] for own in map(str.split, tool("nm", linked).splitlines())}
            self.core = Uc(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS)
            self.core.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M0)
            for start in FLASH, RAM:
                self.core.mem_map(start, SPACE)
            self.core.mem_write(FLASH, image.read_bytes())
        self.entry, self.code = int(symbols["m_predict"], 16), sizes[".text"]
        self.tables = sum(sizes.get(name, 0) for name in (".rodata", ".data", ".bss"))

    def run(self, cells):
        out, end = RAM + cells.nbytes, FLASH + SPACE - 2
        self.core.mem_write(RAM, cells.tobytes())
        registers = arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR
        for register, value in zip(registers, (RAM, out, RAM + SPACE, end | 1), strict=True):
            self.core.reg_write(register, value)
        self.core.emu_start(self.entry | 1, end)
        return int.from_bytes(self.core.mem_read(out, 4), "little", signed=True)

    def predict(self, rows):
        (output,) = self.export.outputs.values()
        return np.array(list(map(self.run, self.export.encode(rows)))) / output.scale

    def instructions(self, rows):
        """The most that one of these rows takes."""
        counts = []

        def count(*_):
            counts[-1] += 1

        hook = self.core.hook_add(UC_HOOK_CODE, count)
        self.core.ctl_flush_tb()  # code that is already translated would skip the hook
        for cells in self.export.encode(rows):
            counts.append(0)
            self.run(cells)
        self.core.hook_del(hook)
        return max(counts)


def rmse(found, wanted):
    return float(np.sqrt(np.mean((found - wanted) ** 2)))


def thermistor(count=400):
    """10 kΩ with β = 3950, under 10 kΩ on a 12-bit converter. The reference errs by 0.03 °C."""
    random = np.random.default_rng(0)
    celsius = random.uniform(-20, 100, count)
    ratio = np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
    adc = np.rint(4095 * ratio / (1 + ratio))
    return pd.DataFrame({"adc": adc, "temp": celsius + random.normal(0, 0.03, count)})


def sensor(path=None):
    """Every fifth row is a test row. Instructions are the most for any reading, or for none."""
    rows = pd.read_csv(path) if path else thermistor()
    is_test = np.arange(len(rows)) % 5 == 4
    # A test row outside the training rows' range would be clamped, whatever the export did.
    is_test[[rows.adc.argmin(), rows.adc.argmax()]] = False
    readings = {"adc": np.append(np.arange(4096.0), np.nan)}

    def measured(body):
        source = f"model {{ outputs temp; {body} }}"
        model = qkanc.compile(source=source, train=rows[~is_test]).solve()
        chip = Chip(model)
        worst = np.abs(chip.predict(readings) - model.predict(readings)).max()
        error = rmse(chip.predict(rows[is_test]), rows.temp[is_test])
        sizes = chip.code, chip.tables, chip.code + chip.tables, chip.instructions(readings)
        return (
            f"`{body}`" if body else "defaults",
            error,
            *sizes,
            chip.export.outputs["temp"].error,
            worst,
        )

    header = "test RMSE", "code", "tables", "bytes", "instructions", "stated error", "worst error"
    print_table(["model", *header], map(measured, ROUTES))


def tables(*names):
    ratios = []

    def measured(name):
        x, y, test_x, test_y = load(name)
        began, source = time.process_time(), f"model {{ outputs y; budget = bytes({BUDGET}) }}"
        model = qkanc.compile(source=source, train=x.assign(y=y), threads=1).solve()
        seconds, chip = time.process_time() - began, Chip(model)
        assert chip.tables <= chip.export.table_bytes <= BUDGET
        error = rmse(chip.predict(test_x), test_y)
        peer, _, predict = measure(fit_lightgbm, x, y, test_x, test_y, False)
        ratios.append(error / peer)
        trees = predict.__self__.booster_.dump_model()["tree_info"]
        nodes = sum(2 * tree["num_leaves"] - 1 for tree in trees)
        sizes = chip.tables, chip.code, chip.instructions(test_x[:COUNTED_ROWS])
        return name, error, peer, ratios[-1], len(model.fitted.curves), *sizes, nodes, seconds

    numeric = [name for name, (_, is_class, _) in TABLES.items() if not is_class]
    header = "qkanc", "LightGBM", "ratio", "curves", "tables", "code", "instructions", "its nodes"
    with threadpool_limits(1):
        print_table(["test RMSE", *header, "seconds"], map(measured, names or numeric))
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"sensor": sensor, "tables": tables}
    for part in sys.argv[1:2] or parts:
        parts[part](*sys.argv[2:])
