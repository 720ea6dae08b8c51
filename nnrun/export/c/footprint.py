"""How much flash and RAM a C export takes. Its tables are counted; its code on an AVR is estimated from above."""

from dataclasses import dataclass

from nnrun.export.c.tables import ARM, AVR, Processor, Table

# What each part adds under avr-gcc 5.4 -Os and avr-libc 2.0, with the library routines that it brings. These were
# fitted to 80 builds so that no sum falls short. tests/export/test_chips.py holds sums against avr-size.
AVR_CODE_BYTES = {
    "frame": 150,
    "classes": 200,
    "balanced classes": 150,
    "average": 170,
    "check": 30,
    "numeric look-ups": 200,
    "state": 1000,
    "recode": 200,
    # In integers:
    "integers": 1930,
    "whole aggregate": 60,
    "waves": 700,
    # In floating point:
    "floats": 850,
    "float coding": 200,
    "group": 620,
    "nodes": 150,
    "convolve": 1300,
    "pool": 450,
    "look_up": 510,
    "add_residual": 330,
    "transfer": 60,
    "softmax": 460,
    "argument": 5,
    # Of libm. Those that call exp or log are counted with it.
    "exp": 900,
    "expm1": 20,
    "log": 250,
    "log1p": 20,
    "tanh": 260,
    "sin": 280,
    "cos": 20,
    "erf": 240,
    "fabs": 280,
}
AVR_FRAME_BYTES = {
    "frame": 135,
    "classes": 10,
    "convolve": 25,
    "pool": 25,
    "state": 15,
}  # of stack, beside the work space
AVR_LARGEST_TABLE = 2**15 - 1  # avr-gcc allows no larger object
AVR_READABLE_FLASH = 2**16 - 1024  # `memcpy_P` reaches 64 KB, which start with the interrupt vectors
SMALL_CHIP = "ATmega328P"
SMALL_CHIP_FLASH = 32 * 1024
SMALL_CHIP_RAM = 2 * 1024


@dataclass(frozen=True)
class Footprint:
    """In bytes."""

    constants: int  # on a 32-bit processor
    work_space: int
    state: int  # that the caller keeps for each series; 0 without lags
    avr_constants: int
    avr_flash: int  # constants and code
    avr_ram: int  # the work space and the rest of the stack
    avr_state: int
    suits_avr: bool  # whether any AVR can read its tables

    @classmethod
    def of(
        cls, tables: list[Table], parts: list[str], work_space: dict[Processor, int], state: dict[Processor, int]
    ) -> "Footprint":
        sizes = {processor: [table.size_on(processor) for table in tables] for processor in (ARM, AVR)}
        avr_constants = sum(sizes[AVR])
        return cls(
            constants=sum(sizes[ARM]),
            work_space=work_space[ARM],
            state=state[ARM],
            avr_state=state[AVR],
            avr_constants=avr_constants,
            avr_flash=avr_constants + sum(AVR_CODE_BYTES[part] for part in parts),
            avr_ram=work_space[AVR] + sum(AVR_FRAME_BYTES.get(part, 0) for part in set(parts)),
            suits_avr=max(sizes[AVR]) <= AVR_LARGEST_TABLE and avr_constants <= AVR_READABLE_FLASH,
        )

    @property
    def fits_small_chip(self) -> bool:
        return self.avr_flash <= SMALL_CHIP_FLASH and self.avr_ram + self.avr_state <= SMALL_CHIP_RAM

    def sentences(self) -> list[str]:
        general = (
            f"Memory on a 32-bit processor: {self.constants:,} bytes of constants, "
            f"and {self.work_space:,} bytes of work space."
        )
        if self.state:
            general += f" A state takes {self.state:,} bytes."
        if not self.suits_avr:
            return [general, "It is too large for an 8-bit AVR. `nnrun prune` makes a model smaller."]
        on_avr = (
            f"On an 8-bit AVR, with -Os: at most about {self.avr_flash:,} bytes of flash, of which "
            f"{self.avr_constants:,} are constants, and {self.avr_ram:,} bytes of RAM."
        )
        if self.state:
            on_avr += f" A state takes {self.avr_state:,} more."
        if self.fits_small_chip:
            return [general, on_avr]
        return [general, on_avr, f"That is too much for an {SMALL_CHIP}. `nnrun prune` makes a model smaller."]
