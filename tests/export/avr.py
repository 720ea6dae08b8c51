"""Builds a C export for an 8-bit AVR, measures it, and runs it in simavr."""

import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SMALLEST_CALLER = """
#define NNRUN_HEADER
#include "net.c"
int main(void)
{
#ifdef CALLS
    PREDICT(0, 0, 0, 0);
#endif
    return 0;
}
"""
# It prints each row's scores and predictions as their bits, and its first class. Then it prints how deep the stack got.
RUNNER = """
#define NNRUN_HEADER
#include "net.c"
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PAINT 0xA5
extern uint8_t __heap_start;
static const SCALAR rows[][NET_INPUTS] PROGMEM = {ROWS};
static SCALAR inputs[NET_INPUTS], answers[NET_SCORES + NET_TARGETS];
static const char *classes[NET_TARGETS];

static void put(char c)
{
    while (!(UCSR0A & 1 << UDRE0))
        ;
    UDR0 = c;
}

static void put_line(char kind, uint32_t number)
{
    char text[12];
    put(kind);
    put('=');
    for (char *c = ultoa(number, text, 10); *c; c++)
        put(*c);
    put('\\n');
}

int main(void)
{
    uint16_t deepest = 0;
    UCSR0A = 1 << U2X0;
    UCSR0B = 1 << TXEN0;
    for (unsigned row = 0; row < sizeof rows / sizeof rows[0]; row++) {
        uint8_t *top = (uint8_t *)SP, *place;
        memcpy_P(inputs, rows[row], sizeof inputs);
        for (place = &__heap_start; place <= top; place++)
            *(volatile uint8_t *)place = PAINT;
        PREDICT(inputs, answers + NET_SCORES, answers, classes);
        for (place = &__heap_start; *(volatile uint8_t *)place == PAINT; place++)
            ;
        if ((uint16_t)(top - place + 1) > deepest)
            deepest = top - place + 1;
        for (unsigned i = 0; i < NET_SCORES + NET_TARGETS; i++) {
            uint32_t bits;
            memcpy(&bits, &answers[i], 4);
            put_line('A', bits);
        }
        put_line('C', classes[0] ? pgm_read_byte(classes[0]) : 0);
    }
    put_line('S', deepest);
    cli();
    sleep_mode(); /* with interrupts off, this ends the simulation */
}
"""


@dataclass
class Result:
    scores: np.ndarray  # rows x scores, as the function gave them
    predictions: np.ndarray
    initials: list[str]  # of the first target's class in each row
    flash: int  # that calling the model adds to a program
    static_ram: int  # with one state, if the model has lags
    stack: int


def tool(*words):
    """What it prints. The test is skipped if it is not installed."""
    if not shutil.which(words[0]):
        pytest.skip(f"needs {words[0]}")
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def flash_and_ram(program):
    text, data, bss = map(int, tool("avr-size", program).splitlines()[1].split()[:3])
    return np.array([text + data, data + bss])


def run_on_avr(source, rows, folder, chip="atmega328p"):
    """`source` is an export named `net`. `rows` are its inputs: whole numbers for int16, else floats."""
    is_whole = rows.dtype.kind == "i"
    scalar = re.search(r"const (\w+) \*inputs", source)[1]
    literals = ",".join("{" + ",".join(map(repr, row)) + "}" for row in rows.tolist()).replace("nan", "NAN")
    (folder / "net.c").write_text(source, encoding="utf-8")
    call = "({ static struct net_state state; net_step(&state, __VA_ARGS__); })"
    predict = f"#define PREDICT(...) {call if 'net_state' in source else 'net_predict(__VA_ARGS__)'}"
    (folder / "caller.c").write_text(predict + SMALLEST_CALLER)
    (folder / "runner.c").write_text(predict + RUNNER.replace("SCALAR", scalar).replace("ROWS", literals))

    compiler = ["avr-gcc", f"-mmcu={chip}", "-Os", "-std=c99"]
    tool(*compiler, *WARNINGS, "-c", folder / "net.c", "-o", folder / "net.o")
    tool(*compiler, folder / "caller.c", "-o", folder / "empty.elf")
    tool(*compiler, "-DCALLS", folder / "caller.c", folder / "net.o", "-lm", "-o", folder / "caller.elf")
    tool(*compiler, folder / "runner.c", folder / "net.o", "-lm", "-o", folder / "runner.elf")
    flash, static_ram = flash_and_ram(folder / "caller.elf") - flash_and_ram(folder / "empty.elf")

    printed = tool("simavr", "--mcu", chip, "--freq", 16_000_000, folder / "runner.elf")
    bits, initials, (stack,) = (list(map(int, re.findall(rf"{kind}=(\d+)", printed))) for kind in "ACS")
    answers = np.array(bits, np.uint32).view(np.int32 if is_whole else np.float32).reshape(len(rows), -1)
    scores = int(re.search(r"NET_SCORES = (\d+)", source)[1])
    return Result(answers[:, :scores], answers[:, scores:], list(map(chr, initials)), flash, static_ram, stack)


def as_passed(file, rows, is_whole):
    """Rows in the training file's units as the export's inputs, by the units that it states."""
    passed = np.column_stack([column.unit.passed(values) for column, values in zip(file.inputs, rows.T, strict=True)])
    if not is_whole:
        return passed
    return np.where(np.isnan(passed), -(2**31), np.rint(passed).clip(1 - 2**31, 2**31 - 1)).astype(np.int64)
