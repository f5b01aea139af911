"""How the table spells times and sizes."""


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def megabytes(size):
    return f"{size / 1e6:.3g} MB"
