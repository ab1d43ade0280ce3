"""Parakeet TDT, a transducer that transcribes 25 European languages while they are spoken."""
