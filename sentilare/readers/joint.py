"""`read_labelled`, for the modules that import it from here."""

from sentilare.readers.labelled import read_labelled

__all__ = ["read_labelled"]
