"""Bytes or Python values to a `RawTable`, a module for each format. No column's type is guessed here."""
