"""Reproducing a report from real data: the sources that an operator registers, and the cuts made from them."""
