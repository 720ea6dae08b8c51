"""The maths, each piece declared once: transfer functions, losses, optimizers and input codings."""
